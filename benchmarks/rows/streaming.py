"""Streaming on a running cluster, against the same scripts in a shell's pipeline."""

from __future__ import annotations

from pathlib import Path

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.rows.jobs import CORES, JOBS

_MAPPER, _REDUCER = JOBS / "streaming/mapper.py", JOBS / "streaming/reducer.py"
_STREAMING = (
    *("mapred", "streaming", "-files", f"{_MAPPER},{_REDUCER}", "-numReduceTasks", CORES),
    *("-mapper", "python3 mapper.py", "-reducer", "python3 reducer.py"),
)
_LOCAL = ("-fs", "file:///")
_PEER = "a shell's pipeline"
# In the C locale, `sort` is at its fastest, and orders as Streaming does.
_PIPELINE = 'python3 "$1" <"$3" | LC_ALL=C sort | python3 "$2" >"$4"'


def streaming(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.text, 64)
    peers = {_PEER: median(lambda: _in_a_pipeline(bench, source), 3)}
    seconds = median(lambda: _on_howdah(bench, source), 3)
    yield Comparison("Streaming word count, 64 MB, Python scripts", seconds, peers, must=1.3)


def real_text_streaming(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.real_text, 24)
    peers = {_PEER: _in_a_pipeline(bench, source)}
    also = {"`-fs file:///`": _locally(bench, source)}
    yield Comparison("Streaming, real text, 24 MB", _on_howdah(bench, source), peers, also=also)


def small_local_streaming(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.text, 0.001)
    peers = {_PEER: median(lambda: _in_a_pipeline(bench, source), 3)}
    seconds = median(lambda: _locally(bench, source), 3)
    yield Comparison("Streaming on 1 kB, `-fs file:///`", seconds, peers)


def _locally(bench: Bench, source: Path) -> float:
    with bench.scratch() as scratch:
        output = scratch / "output"
        seconds = bench.howdah.time(*_STREAMING, "-input", source, "-output", output, *_LOCAL)
        inputs.check_table(inputs.word_counts, source, output)
    return seconds


def _on_howdah(bench: Bench, source: Path) -> float:
    howdah = bench.howdah
    output = howdah.new_path()
    seconds = howdah.time(*_STREAMING, "-input", howdah.stored(source), "-output", output)
    with bench.scratch() as scratch:
        inputs.check_table(inputs.word_counts, source, howdah.take(output, scratch / "output"))
    return seconds


def _in_a_pipeline(bench: Bench, source: Path) -> float:
    with bench.scratch() as scratch:
        output = scratch / "output"
        seconds = bench.howdah.time("sh", "-c", _PIPELINE, "sh", _MAPPER, _REDUCER, source, output)
        inputs.check_table(inputs.word_counts, source, output)
    return seconds
