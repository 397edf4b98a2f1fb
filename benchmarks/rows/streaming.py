"""Streaming on a running cluster, against the same scripts in a shell's pipeline."""

from __future__ import annotations

from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.rows.jobs import CORES, JOBS

_MAPPER, _REDUCER = JOBS / "streaming/mapper.py", JOBS / "streaming/reducer.py"
# In the C locale, `sort` is at its fastest, and orders as Streaming does.
_PIPELINE = 'python3 "$1" <"$3" | LC_ALL=C sort | python3 "$2" >"$4"'


def streaming(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.text, 64)
    peers = {"a shell's pipeline": median(lambda: _in_a_pipeline(bench, source), 3)}
    seconds = median(lambda: _on_howdah(bench, source), 3)
    yield Comparison("Streaming word count, 64 MB, Python scripts", seconds, peers, must=1.3)


def _on_howdah(bench: Bench, source: Path) -> float:
    howdah = bench.howdah
    output = howdah.new_path()
    seconds = howdah.time(
        *("mapred", "streaming", "-files", f"{_MAPPER},{_REDUCER}", "-numReduceTasks", CORES),
        *("-mapper", "python3 mapper.py", "-reducer", "python3 reducer.py"),
        *("-input", howdah.stored(source), "-output", output),
    )
    with bench.scratch() as scratch:
        inputs.check_table(inputs.word_counts, source, howdah.take(output, scratch / "output"))
    return seconds


def _in_a_pipeline(bench: Bench, source: Path) -> float:
    with bench.scratch() as scratch:
        output = scratch / "output"
        seconds = bench.howdah.time("sh", "-c", _PIPELINE, "sh", _MAPPER, _REDUCER, source, output)
        inputs.check_table(inputs.word_counts, source, output)
    return seconds
