"""The batch API on inputs of awkward shapes, against Spark SQL and DuckDB."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench, Results
from benchmarks.rows import shapes
from benchmarks.rows.jobs import JOBS, batch

_WORD_COUNT = ("example", "wordcount")


def lengths(source: Path) -> shapes.Table:
    sums: Counter[bytes] = Counter()
    for key, value in shapes.pairs(source):
        sums[key.encode()] += len(value)
    return dict(sums)


def _row(shape: shapes.Shape, job: Sequence[object], bench: Bench) -> Results:
    work = shape.work(bench)
    seconds = work.time(bench.howdah, ["howdah", *job])
    yield batch(f"{shape.label}, batch API", work, seconds, must=None)


_JOBS: dict[str, tuple[shapes.Shape, Sequence[object]]] = {
    "real-text": (shapes.REAL_TEXT._replace(megabytes=64, peer_job="real_words"), _WORD_COUNT),
    "hot-key": (shapes.HOT_KEY._replace(title="one hot key"), ("run", JOBS / "batch/hot_key.py")),
    "distinct-keys": (shapes.DISTINCT_KEYS, _WORD_COUNT),
    "long-values": (
        shapes.LONG_VALUES._replace(model=lengths, peer_job="lengths"),
        ("run", JOBS / "batch/lengths.py"),
    ),
    "gzip": (shapes.GZIP, _WORD_COUNT),
    "many-inputs": (shapes.MANY_INPUTS._replace(peer_job="wordcount"), _WORD_COUNT),
    "many-reducers": (shapes.MANY_REDUCERS, (*_WORD_COUNT, "--reducers", 200)),
}
ROWS: dict[str, Callable[[Bench], Results]] = {
    f"{name}-batch": partial(_row, shape, job) for name, (shape, job) in _JOBS.items()
}
