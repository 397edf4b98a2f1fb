"""Streaming on a running cluster, against the same scripts in a shell's pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.rows import shapes
from benchmarks.rows.jobs import JOBS

_SCRIPTS = JOBS / "streaming"
_PEER = "a shell's pipeline"
# In the C locale, `sort` is at its fastest, and orders as Streaming does.
_PIPELINE = 'find "$1" -type f -exec $2 {} + | python3 "$3" | LC_ALL=C sort | python3 "$4" >"$5"'
_ONE_MAPPER_FOR_MANY_FILES = (
    *("-inputformat", "CombineTextInputFormat"),
    *("-D", "stream.map.input.ignoreKey=true"),
)


class Streamed(NamedTuple):
    """A shape's job as two scripts of benchmarks/jobs/streaming."""

    shape: shapes.Shape
    mapper: str = "mapper.py"
    reducer: str = "reducer.py"
    options: tuple[str, ...] = ()
    reader: str = "cat"  # What gives the pipeline its lines.

    def row(self, bench: Bench) -> Results:
        yield self.compared(bench)

    def compared(self, bench: Bench) -> Comparison:
        peers = {_PEER: self.in_a_pipeline(bench)}
        return Comparison(f"Streaming, {self.shape.label}", self.on_howdah(bench), peers)

    def on_howdah(self, bench: Bench) -> float:
        howdah = bench.howdah
        output = howdah.new_path()
        seconds = howdah.time(*self._command(howdah.stored(self.shape.source(bench)), output))
        with bench.scratch() as scratch:
            self.shape.check(bench, howdah.take(output, scratch / "output"))
        return seconds

    def locally(self, bench: Bench) -> float:
        source = self.shape.source(bench)
        return self._checked(bench, lambda to: [*self._command(source, to), "-fs", "file:///"])

    def in_a_pipeline(self, bench: Bench) -> float:
        words = self.shape.source(bench), self.reader, *self._scripts()
        return self._checked(bench, lambda to: ["sh", "-c", _PIPELINE, "sh", *words, to])

    def _checked(self, bench: Bench, command: Callable[[Path], list[object]]) -> float:
        with bench.scratch() as scratch:
            seconds = bench.howdah.time(*command(scratch / "output"))
            self.shape.check(bench, scratch / "output")
        return seconds

    def _command(self, source: object, output: object) -> list[object]:
        return [
            *("mapred", "streaming", "-files", ",".join(self._scripts()), *self.options),
            *("-mapper", f"python3 {self.mapper}", "-reducer", f"python3 {self.reducer}"),
            *("-numReduceTasks", self.shape.reducers, "-input", source, "-output", output),
        ]

    def _scripts(self) -> list[str]:
        return [str(_SCRIPTS / name) for name in (self.mapper, self.reducer)]


def streaming(bench: Bench) -> Results:
    job = Streamed(shapes.Shape("", inputs.text, 64))
    peers = {_PEER: median(lambda: job.in_a_pipeline(bench), 3)}
    seconds = median(lambda: job.on_howdah(bench), 3)
    yield Comparison("Streaming word count, 64 MB, Python scripts", seconds, peers, must=1.3)


def real_text_streaming(bench: Bench) -> Results:
    job = Streamed(shapes.REAL_TEXT)
    yield job.compared(bench)._replace(also={"`-fs file:///`": job.locally(bench)})


def small_local_streaming(bench: Bench) -> Results:
    job = Streamed(shapes.Shape("", inputs.text, 0.001))
    peers = {_PEER: median(lambda: job.in_a_pipeline(bench), 3)}
    seconds = median(lambda: job.locally(bench), 3)
    yield Comparison("Streaming on 1 kB, `-fs file:///`", seconds, peers)


ROWS: dict[str, Callable[[Bench], Results]] = {
    "hot-key-streaming": Streamed(shapes.HOT_KEY, "hot_key.py").row,
    "distinct-keys-streaming": Streamed(shapes.DISTINCT_KEYS).row,
    "long-values-streaming": Streamed(shapes.LONG_VALUES, "pairs.py", "checksums.py").row,
    "gzip-streaming": Streamed(shapes.GZIP, reader="gunzip -c").row,
    "many-inputs-streaming": Streamed(
        shapes.MANY_INPUTS._replace(title="10,000 small inputs, `CombineTextInputFormat`"),
        options=_ONE_MAPPER_FOR_MANY_FILES,
    ).row,
    "mapper-each-streaming": Streamed(
        shapes.FEWER_INPUTS._replace(title="1,000 small inputs, a mapper for each")
    ).row,
    "many-reducers-streaming": Streamed(shapes.MANY_REDUCERS).row,
}
