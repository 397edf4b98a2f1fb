"""Parquet, and a database."""

import shlex
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median, medians_in_turn
from benchmarks.postgres import postgres, program
from benchmarks.rows.jobs import JOBS, Work

_MEGABYTES = 256
_ROWS = 5_000_000
_FILL = f"""
create table orders as select n::bigint id, 'customer' || n * 7 % 100000 customer, n % 100 quantity,
    (n % 99991 / 100.0)::numeric(12, 2) price, timestamptz '2020-01-01Z' + n * interval '7s' placed
from generate_series(1, {_ROWS}) n;
alter table orders add primary key (id)"""


def parquet(bench: Bench) -> Results:
    text = inputs.make(bench.inputs, inputs.marks, _MEGABYTES)
    source = text.with_name(f"{text.name}.parquet")
    if not source.exists():
        table = csv.read_csv(text, csv.ReadOptions(column_names=["key", "mark"]))
        pq.write_table(table, unfinished := bench.inputs / "partial")
        unfinished.replace(source)
    work = Work(
        bench, "parquet", source, lambda _, out: inputs.check_table(inputs.averages, text, out)
    )
    spark, warm = work.on_spark("spark-sql")
    command = ["howdah", "run", JOBS / "parquet_average.py"]
    seconds = median(lambda: work.time(bench.howdah, command), 3)
    yield Comparison("average by key, from Parquet", seconds, spark, 2, warm)


def database_import(bench: Bench) -> Results:
    yield _import(bench, "import 5,000,000 rows from PostgreSQL, as Parquet", tls=False, must=1)
    yield _import(bench, "import from PostgreSQL, both sides over TLS", tls=True, must=None)


def _import(bench: Bench, title: str, *, tls: bool, must: float | None) -> Comparison:
    howdah = bench.howdah
    with postgres(tls=tls) as url, bench.scratch() as scratch:
        psql = [str(program("psql")), "--no-psqlrc", url, "--command"]
        for statement in (_FILL, "vacuum freeze analyze orders", "checkpoint"):
            howdah.command(*psql, statement)

        copy = shlex.join([*psql, r"\copy orders to stdout csv header"])
        piped, imported = howdah.new_path(), howdah.new_path()
        pipeline = ["bash", "-o", "pipefail", "-c", f"{copy} | hdfs dfs -put -f - {piped}"]
        command = ["howdah", "import", url, "--table", "orders", imported, "--overwrite"]
        sides = [partial(howdah.time, *side) for side in (pipeline, command)]
        peer_s, seconds = medians_in_turn(sides, 5)
        _check_same(howdah.take(imported, scratch / "ours"), howdah.take(piped, scratch / "theirs"))
    return Comparison(title, seconds, {r"psql \copy into hdfs dfs -put": peer_s}, must)


def _check_same(imported: Path, piped: Path) -> None:
    ours = pq.read_table(imported)
    theirs = csv.read_csv(piped, convert_options=csv.ConvertOptions(column_types=ours.schema))
    if len(ours) != _ROWS or not ours.sort_by("id").equals(theirs.sort_by("id")):
        raise inputs.WrongOutput(f"{imported} does not hold the table's rows")
