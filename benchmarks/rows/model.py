"""Per-record jobs whose keys and values are more than a word and a number, against Spark RDD."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results
from benchmarks.rows.jobs import Work

Table = dict[bytes, float]


def tuple_keys(bench: Bench) -> Results:
    yield _compare(bench, "count by tuple keys", "tuple_keys", 64, histograms)


def object_values(bench: Bench) -> Results:
    yield _compare(bench, "median of object values", "object_values", 24, medians)


def secondary_sort(bench: Bench) -> Results:
    yield _compare(bench, "secondary sort", "secondary_sort", 48, rank_weighted)


def histograms(source: Path) -> Table:
    groups = _marks_by_ending(source, 3).items()
    return dict(Counter(b"%s,%d" % (group, mark) for group, marks in groups for mark in marks))


def medians(source: Path) -> Table:
    return {group: statistics.median(marks) for group, marks in _marks_by_ending(source, 4).items()}


def rank_weighted(source: Path) -> Table:
    return {
        group: sum(rank * mark for rank, mark in enumerate(sorted(marks)))
        for group, marks in _marks_by_ending(source, 4).items()
    }


def _marks_by_ending(source: Path, letters: int) -> dict[bytes, list[int]]:
    groups = defaultdict(list)
    with source.open("rb") as file:
        for line in file:
            user, mark = line.split(b",")
            groups[user[-letters:]].append(int(mark))
    return groups


def _compare(
    bench: Bench, title: str, job: str, megabytes: float, model: Callable[[Path], Table]
) -> Comparison:
    source = inputs.make(bench.inputs, inputs.marks, megabytes)
    work = Work(bench, job, source, partial(inputs.check_table, model))
    spark, warm = work.on_spark("spark-rdd")
    return Comparison(f"{title}, {megabytes} MB", work.per_record(), spark, 1, warm)
