"""How time and memory grow when the work is ten times the size."""

import sys
from collections.abc import Callable

from benchmarks import inputs
from benchmarks.bench import Bench, Figure, Results
from benchmarks.rows.shapes import DISTINCT_KEYS, FEWER_INPUTS, MANY_INPUTS, Shape

# A child's peak starts at its parent's size, so a small process has to start the command.
_PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def growth(bench: Bench) -> Results:
    keys = [DISTINCT_KEYS._replace(megabytes=megabytes) for megabytes in (4, 40)]
    files = [FEWER_INPUTS, MANY_INPUTS]
    yield from _figures(bench, "all keys distinct", ["4 MB", "40 MB"], _job, keys)
    yield from _figures(bench, "small inputs", ["1,000 files", "10,000 files"], _job, files)
    yield from _figures(bench, "`-put`", ["1,000 files", "10,000 files"], _put, files)


def _figures(
    bench: Bench,
    title: str,
    sizes: list[str],
    measure: Callable[[Bench, Shape], tuple[float, float]],
    shapes: list[Shape],
) -> Results:
    (small, large), peaks = zip(*(measure(bench, shape) for shape in shapes), strict=True)
    yield Figure(f"{title}, {sizes[1]} against {sizes[0]}", large / small, "times", at_most=13)
    for size, peak in zip(sizes, peaks, strict=True):
        yield Figure(f"{title}, {size}: the command's largest process", peak, "MiB")


def _job(bench: Bench, shape: Shape) -> tuple[float, float]:
    """The time is the cluster's. The memory is that of `--local`, whose tasks are its children."""
    with bench.scratch() as scratch:
        peak = _peak_mib(bench, *shape.command, shape.source(bench), scratch / "output", "--local")
    return shape.work(bench).time(bench.howdah, shape.command), peak


def _put(bench: Bench, shape: Shape) -> tuple[float, float]:
    howdah, source = bench.howdah, shape.source(bench)
    path = howdah.new_path()
    peak = _peak_mib(bench, "hdfs", "dfs", "-put", source, howdah.new_path())
    seconds = howdah.time_dfs("-put", source, path)
    with bench.scratch() as scratch:
        inputs.check_same(source, howdah.take(path, scratch / "copy"))
    return seconds, peak


def _peak_mib(bench: Bench, *command: object) -> float:
    return int(bench.howdah.command(sys.executable, "-c", _PRINT_PEAK_KIB, *command)) / 1024
