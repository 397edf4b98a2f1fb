"""Jobs, each timed as a whole command on a running three-node cluster."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Figure, Results, median
from benchmarks.systems import PEER_SCRIPT, System

JOBS = Path(__file__).parent.parent / "jobs"
CORES = len(os.sched_getaffinity(0))
_PEER_NAMES = {
    "spark-rdd": "Spark RDD",
    "spark-sql": "Spark SQL",
    "dask": "Dask",
    "duckdb": "DuckDB",
}
_ONE_REPLICA = ["-D", "dfs.replication=1"]


class Work:
    """One job on one input, for any system to run. `job` is its name in benchmarks/peers."""

    def __init__(
        self, bench: Bench, job: str, source: Path, check: Callable[[Path, Path], None]
    ) -> None:
        self._bench = bench
        self._job = job
        self._source = source
        self._check = partial(check, source)

    def time(
        self, system: System, command: Sequence[object], options: Sequence[object] = ()
    ) -> float:
        output = system.new_path()
        seconds = system.time(*command, system.stored(self._source), output, *options)
        with self._bench.scratch() as scratch:
            self._check(system.take(output, scratch / "output"))
        return seconds

    def time_locally(self, command: Sequence[object], options: Sequence[object] = ()) -> float:
        with self._bench.scratch() as scratch:
            output = scratch / "output"
            seconds = self._bench.howdah.time(*command, self._source, output, "--local", *options)
            self._check(output)
        return seconds

    def per_record(self, runs: int = 3) -> float:
        command = ["howdah", "run", JOBS / f"{self._job}.py"]
        return median(lambda: self.time(self._bench.howdah, command, ["--reducers", CORES]), runs)

    def example(self, name: str, system: System, options: Sequence[object] = ()) -> float:
        return median(lambda: self.time(system, ["howdah", "example", name], options), 3)

    def on_hadoop(self, runs: int = 1) -> dict[str, float]:
        command = [PEER_SCRIPT, "job", self._job]
        return self._bench.on_hadoop(lambda hadoop: self.time(hadoop, command), runs)

    def on_spark(self, peer: str) -> tuple[dict[str, float], dict[str, float]]:
        """Its first job after start-up, and its second. It reads and writes Hadoop's HDFS."""
        if "spark" not in self._bench.peers:
            return {}, {}
        hadoop = self._bench.hadoop
        root, runs = hadoop.new_path(), ("first", "warm")
        paths = [hadoop.stored(self._source), *(f"{root}/{run}" for run in runs)]
        first, warm = hadoop.other(peer, self._job, *map(hadoop.uri, paths))
        with self._bench.scratch() as scratch:
            outputs = scratch / "outputs"
            if self._job == "sort":
                hadoop.other(peer, "unpickle", hadoop.uri(root), *(outputs / run for run in runs))
                hadoop.dfs("-rm", "-r", root)
            else:
                hadoop.take(root, outputs)
            for run in runs:
                self._check(outputs / run)
        return {_PEER_NAMES[peer]: first}, {f"{_PEER_NAMES[peer]}, warm": warm}

    def on_local_files(self, peer: str) -> dict[str, float]:
        if peer not in self._bench.peers:
            return {}
        with self._bench.scratch() as scratch:
            [seconds] = self._bench.hadoop.other(peer, self._job, self._source, scratch / "output")
            self._check(scratch / "output")
        return {_PEER_NAMES[peer]: seconds}


def small_job(bench: Bench) -> Results:
    work = words(bench, 0.001)
    yield Comparison("a job on 1 kB", work.per_record(runs=5), work.on_hadoop(runs=5), must=3)


def wordcount(bench: Bench) -> Results:
    yield _per_record("word count, 512 MB, per-record Python", words(bench, 512))


def average(bench: Bench) -> Results:
    yield _per_record("average by key, 256 MB, per-record Python", marks(bench, 256))


def wordcount_batch(bench: Bench) -> Results:
    work = words(bench, 512)
    yield batch("word count, batch API", work, work.example("wordcount", bench.howdah), must=3)


def average_batch(bench: Bench) -> Results:
    work = marks(bench, 256)
    yield batch("average by key, batch API", work, work.example("average", bench.howdah), must=3)


def sort(bench: Bench) -> Results:
    work = _records(bench, 1000)
    spark, warm = work.on_spark("spark-rdd")
    peers = work.on_hadoop() | spark
    seconds = work.example("terasort", bench.howdah, _ONE_REPLICA)
    yield Comparison("sort 1 GB, one output replica", seconds, peers, 3, warm)
    seconds = work.example("terasort", bench.howdah_tls, _ONE_REPLICA)
    yield Comparison("sort 1 GB, Howdah over TLS", seconds, peers, 2)


def tenfold(bench: Bench) -> Results:
    small, large = (
        _records(bench, megabytes).time(
            bench.howdah, ["howdah", "example", "terasort"], _ONE_REPLICA
        )
        for megabytes in (500, 5000)
    )
    yield Figure("sort 5 GB against 0.5 GB, in 1 GB containers", large / small, "times", at_most=13)


def words(bench: Bench, megabytes: float) -> Work:
    source = inputs.make(bench.inputs, inputs.text, megabytes)
    return Work(bench, "wordcount", source, partial(inputs.check_table, inputs.word_counts))


def marks(bench: Bench, megabytes: float) -> Work:
    source = inputs.make(bench.inputs, inputs.marks, megabytes)
    return Work(bench, "average", source, partial(inputs.check_table, inputs.averages))


def _records(bench: Bench, megabytes: float) -> Work:
    source = inputs.make(bench.inputs, inputs.records, megabytes)
    return Work(bench, "sort", source, inputs.check_sorted)


def _per_record(title: str, work: Work) -> Comparison:
    spark, warm = work.on_spark("spark-rdd")
    peers = work.on_hadoop() | spark | work.on_local_files("dask")
    return Comparison(title, work.per_record(), peers, 2, warm)


def batch(title: str, work: Work, seconds: float, must: float | None) -> Comparison:
    spark, warm = work.on_spark("spark-sql")
    also = warm | work.on_local_files("duckdb")
    return Comparison(title, seconds, spark, must, also)
