"""The recipes of docs/interop.md, as they are printed."""

import csv
import io
import json
import random
import subprocess
import sys
from collections import Counter

import pyarrow
import pyarrow.parquet
import pytest

from benchmarks.systems import PEER_SCRIPT, Hadoop
from howdah.testing.cluster import LocalCluster
from tests.interop.clients import MIB, environment, recipe

pytestmark = pytest.mark.interop

_random = random.Random(3)
SALES = [(_random.choice(["north", "south", "west"]), _random.randrange(100)) for _ in range(5000)]
TOTALS = {region: sum(n for r, n in SALES if r == region) for region, _ in SALES[:50]}
_PRINT_TOTALS = "\nimport json; print(json.dumps({k: int(v) for k, v in dict(totals).items()}))"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its own, since the recipes choose their paths."""
    with LocalCluster(tmp_path_factory.mktemp("cluster"), nodes=2) as own:
        rows = "".join(f"{region},{amount}\n" for region, amount in SALES)
        with own.filesystem() as fs:
            fs.write_bytes("/sales.csv", f"region,amount\n{rows}".encode())
        yield own


@pytest.fixture(scope="module")
def fs(cluster):
    with cluster.filesystem() as files:
        yield files


@pytest.fixture(scope="module")
def spark_totals(cluster, fs, tmp_path_factory):
    """One run of Spark, which also leaves /sales for the others."""
    ours = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"n": range(1000)}), ours)
    fs.write_bytes("/ours/kind=a/part.parquet", ours.getvalue())
    read_ours = """
rows = spark.read.parquet("hdfs:///ours").collect()
assert sorted(map(tuple, rows)) == [(n, "a") for n in range(1000)]
"""
    variables = environment(cluster) | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false "
        "--conf spark.sql.shuffle.partitions=2 "
        "--driver-java-options -XX:TieredStopAtLevel=1 pyspark-shell",
    }
    program = recipe("Spark") + recipe("Spark SQL") + read_ours + _PRINT_TOTALS
    folder = tmp_path_factory.mktemp("spark")
    done = cluster.run(PEER_SCRIPT, "python", "-c", program, env=variables, cwd=folder)
    return json.loads(done.stdout)


def totals_of(cluster, heading):
    return json.loads(cluster.run(sys.executable, "-c", recipe(heading) + _PRINT_TOTALS).stdout)


def parquet_rows(fs, pattern):
    tables = (
        pyarrow.parquet.read_table(io.BytesIO(fs.read_bytes(f.path))) for f in fs.glob(pattern)
    )
    return [row for table in tables for row in table.to_pylist()]


def test_spark_writes_partitioned_parquet_and_runs_sql(fs, spark_totals):
    assert spark_totals == TOTALS
    stored = [
        (region, row["amount"])
        for region in TOTALS
        for row in parquet_rows(fs, f"/sales/region={region}/*.parquet")
    ]
    assert Counter(stored) == Counter(SALES)


def test_duckdb(cluster, spark_totals):
    assert totals_of(cluster, "DuckDB") == TOTALS


def test_pandas(cluster, fs, spark_totals):
    assert totals_of(cluster, "pandas") == TOTALS
    rows = csv.DictReader(fs.read_bytes("/totals.csv").decode().splitlines())
    assert {row["region"]: int(row["amount"]) for row in rows} == TOTALS


def test_dask(cluster, fs):
    assert totals_of(cluster, "Dask") == TOTALS
    stored = [(row["region"], row["amount"]) for row in parquet_rows(fs, "/large-sales/*.parquet")]
    assert stored == [sale for sale in SALES if sale[1] > 90]


def test_copying_from_hdfs(cluster, fs, tmp_path):
    data = random.Random(4).randbytes(3 * MIB + 1)
    (tmp_path / "warehouse").mkdir()
    (tmp_path / "warehouse/part").write_bytes(data)
    hadoop = Hadoop()
    try:
        hadoop.command(PEER_SCRIPT, "start", 1)
        hadoop.dfs("-put", tmp_path / "warehouse", "/")
        real_shell = f'hadoop() {{ "{PEER_SCRIPT}" dfs "${{@:2}}"; }}\n'
        variables = environment(cluster) | {"OLD": hadoop.uri("")}
        script = real_shell + recipe("Copying from HDFS")
        printed = subprocess.check_output(["bash", "-ec", script], env=variables, text=True)
    finally:
        hadoop.stop()
    assert fs.read_bytes("/warehouse/part") == data
    old, new = (line.split()[1:] for line in printed.splitlines())
    assert old == new
