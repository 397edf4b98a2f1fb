"""Per-record jobs on inputs of awkward shapes, on a cluster and locally, against Spark RDD."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.rows.jobs import CORES, JOBS, Work, words

Table = dict[bytes, float]


def hot_sums(source: Path) -> Table:
    sums: Counter[bytes] = Counter()
    for user, mark in pairs(source):
        sums[b"hot" if int(mark) < 90 else user[-3:].encode()] += int(mark)
    return dict(sums)


def checksums(source: Path) -> Table:
    sums: Counter[bytes] = Counter()
    for key, value in pairs(source):
        sums[key.encode()] += crc32(value.encode())
    return dict(sums)


def repr_lengths(source: Path) -> Table:
    sums: Counter[bytes] = Counter()
    for user, text in pairs(source):
        mark = int(text)
        key = (f"group {user[-3:]}", mark, (user[-3:], mark % 2))[mark % 3]
        sums[str(key).encode()] += len(repr((mark, mark / 4, user, None, [mark, user])[mark % 5]))
    return dict(sums)


def pairs(source: Path) -> Iterator[list[str]]:
    return (line.split(",") for line in source.read_text().splitlines())


class Shape(NamedTuple):
    """A word count, unless `script` names another of benchmarks/jobs."""

    title: str
    kind: Callable[[np.random.Generator], Iterator[bytes]]
    megabytes: float
    script: str = "wordcount"
    model: Callable[[Path], Table] = inputs.word_counts
    peer_job: str = ""  # If it is not the script's namesake.
    arrange: Callable[[Path], Path] = Path
    reducers: int = CORES

    @property
    def label(self) -> str:
        return f"{self.title}, {self.megabytes} MB"

    @property
    def command(self) -> list[object]:
        return ["howdah", "run", JOBS / f"{self.script}.py", "--reducers", self.reducers]

    def source(self, bench: Bench) -> Path:
        return self.arrange(inputs.make(bench.inputs, self.kind, self.megabytes))

    def check(self, bench: Bench, output: Path) -> None:
        inputs.check_table(self.model, inputs.make(bench.inputs, self.kind, self.megabytes), output)

    def work(self, bench: Bench) -> Work:
        job = self.peer_job or self.script
        return Work(bench, job, self.source(bench), lambda _, output: self.check(bench, output))

    def row(self, bench: Bench) -> Results:
        yield _compare(bench, self.label, self.work(bench), self.command)


def twenty_jobs(bench: Bench) -> Results:
    """Howdah's are twenty commands. Spark's are twenty threads of one running driver."""

    def check(source: Path, output: Path) -> None:
        for number in range(1, 21):
            inputs.check_table(inputs.word_counts, source, output / str(number))

    script = 'seq 20 | xargs -P 20 -I {} howdah run "$0" "$1" "$2/{}" --reducers "$(nproc)" $3'
    work = Work(bench, "twenty_jobs", inputs.make(bench.inputs, inputs.text, 0.001), check)
    command = ["sh", "-c", script, JOBS / "wordcount.py"]
    yield _compare(bench, "twenty jobs on 1 kB at once", work, command)


def small_local_job(bench: Bench) -> Results:
    work, command = words(bench, 0.001), ["howdah", "run", JOBS / "wordcount.py"]
    seconds = median(lambda: work.time_locally(command, ["--reducers", CORES]), 5)
    yield Comparison("a job on 1 kB, `--local`", seconds, work.on_hadoop())


def _compare(bench: Bench, title: str, work: Work, command: list[object]) -> Comparison:
    spark, warm = work.on_spark("spark-rdd")
    also = warm | {"`--local`": work.time_locally(command)}
    return Comparison(title, work.time(bench.howdah, command), spark, also=also)


REAL_TEXT = Shape("real text", inputs.real_text, 24)
HOT_KEY = Shape("one hot key, no combiner", inputs.marks, 24, "hot_key", hot_sums)
DISTINCT_KEYS = Shape("all keys distinct", inputs.distinct_words, 16)
LONG_VALUES = Shape("megabyte values", inputs.long_values, 64, "long_values", checksums)
GZIP = Shape(
    "8 gzip inputs", inputs.text, 16, arrange=partial(inputs.scatter, count=8, gzipped=True)
)
MANY_INPUTS = Shape(
    "10,000 small inputs",
    inputs.text,
    16,
    peer_job="many_inputs",
    arrange=partial(inputs.scatter, count=10_000),
)
FEWER_INPUTS = Shape(
    "1,000 small inputs", inputs.text, 1.6, arrange=partial(inputs.scatter, count=1000)
)
MANY_REDUCERS = Shape("200 reducers", inputs.text, 16, peer_job="many_reducers", reducers=200)
_SHAPES = {
    "real-text": REAL_TEXT,
    "hot-key": HOT_KEY,
    "distinct-keys": DISTINCT_KEYS,
    "long-values": LONG_VALUES,
    "mixed-types": Shape("mixed types", inputs.marks, 16, "mixed_types", repr_lengths),
    "gzip": GZIP,
    "many-inputs": MANY_INPUTS,
    "many-reducers": MANY_REDUCERS,
}
ROWS: dict[str, Callable[[Bench], Results]] = {
    **{name: shape.row for name, shape in _SHAPES.items()},
    "twenty-jobs": twenty_jobs,
}
