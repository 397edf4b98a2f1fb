"""The file system, through the shell and the Python client."""

import random
import time
from collections.abc import Callable

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results, median
from benchmarks.inputs import WrongOutput
from benchmarks.systems import Hadoop, System
from howdah.client import FileSystem
from howdah.client.hdfs.base import checked

_SMALL_FILES = 2000
_BULK_PATHS = 50_000
_SINGLE_PATHS = 5000


def ls(bench: Bench) -> Results:
    def measure(system: System) -> float:
        path = system.stored(inputs.make(bench.inputs, inputs.text, 0.001))
        if path.encode() not in system.dfs("-ls", "/"):
            raise WrongOutput(f"{system.name} does not list {path}")
        return system.time_dfs("-ls", "/")

    yield bench.compare("`dfs -ls /`", measure, must=5, runs=5)


def put(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.records, 1000)

    def measure(system: System) -> float:
        path = system.new_path()
        seconds = system.time_dfs("-put", source, path)
        with bench.scratch() as scratch:
            inputs.check_same(source, system.take(path, scratch / "copy"))
        return seconds

    def three_dds() -> float:
        script = 'for n in 1 2 3; do dd if="$0" of="$1/$n" bs=1M conv=fsync & done; wait'
        with bench.scratch() as scratch:
            return System().time("sh", "-c", script, source, scratch)

    result = bench.compare("`-put` 1 GB, 3 replicas, synced", measure, must=2, runs=3)
    yield result._replace(also={"three `dd conv=fsync`": median(three_dds, 3)})


def cat(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.records, 1000)

    def measure(system: System) -> float:
        path = system.stored(source)
        if system.dfs("-cat", path) != source.read_bytes():
            raise WrongOutput(f"{system.name} returned other bytes")
        return median(lambda: system.time_dfs("-cat", path), 5)

    result = bench.compare("`-cat` 1 GB", measure, must=3, runs=1)
    yield result
    yield Comparison("`-cat` 1 GB, Howdah over TLS", measure(bench.howdah_tls), result.peers, 1)


def small_files(bench: Bench) -> Results:
    with bench.scratch() as source:
        rng = random.Random(1)
        for number in range(_SMALL_FILES):
            (source / f"{number}.bin").write_bytes(rng.randbytes(4096))
        paths: dict[System, str] = {}

        def upload(system: System) -> float:
            paths[system] = system.new_path()
            return system.time_dfs("-put", *system.in_parallel, source, paths[system])

        def download(system: System) -> float:
            with bench.scratch() as scratch:
                copy = scratch / "copy"
                seconds = system.time_dfs("-get", *system.in_parallel, paths[system], copy)
                inputs.check_same(source, copy)
            return seconds

        yield bench.compare("`-put` 2,000 files of 4 KiB", upload, must=3, runs=3)
        yield bench.compare("`-get` 2,000 files of 4 KiB", download, must=3, runs=3)


def metadata(bench: Bench) -> Results:
    with bench.howdah.cluster.filesystem() as files:
        modes = [
            (f"{_BULK_PATHS:,} files, in bulk", _in_bulk(files), _BULK_PATHS, 16, 2),
            (
                f"{_SINGLE_PATHS:,} files, one call at a time",
                _singly(files),
                _SINGLE_PATHS,
                1,
                None,
            ),
        ]
        for title, operations, count, threads, must in modes:
            root = bench.howdah.new_path()
            paths = [f"{root}/{number // 1000}/{number}" for number in range(count)]
            theirs = _hadoop_seconds(bench, count, threads)
            for name, operation in operations.items():
                began = time.perf_counter()
                operation(paths)
                seconds = time.perf_counter() - began
                if files.content_summary(root).files != (0 if name == "delete" else count):
                    raise WrongOutput(f"the wrong number of files after {name}")
                peers = {Hadoop.name: theirs[name]} if theirs else {}
                yield Comparison(f"{name} {title}", seconds, peers, must)


_Operations = dict[str, Callable[[list[str]], object]]


def _in_bulk(files: FileSystem) -> _Operations:
    return {
        "create": lambda paths: checked(files.write_many((path, b"") for path in paths)),
        "stat": lambda paths: checked(files.stat_many(paths)),
        "rename": lambda paths: checked(files.rename_many((path, path + "x") for path in paths)),
        "delete": lambda paths: checked(files.delete_many(path + "x" for path in paths)),
    }


def _singly(files: FileSystem) -> _Operations:
    return {
        "create": lambda paths: [files.write_bytes(path, b"") for path in paths],
        "stat": lambda paths: [files.stat(path) for path in paths],
        "rename": lambda paths: [files.rename(path, path + "x") for path in paths],
        "delete": lambda paths: [files.delete(path + "x") for path in paths],
    }


def _hadoop_seconds(bench: Bench, count: int, threads: int) -> dict[str, float]:
    if "hadoop" not in bench.peers:
        return {}
    return bench.hadoop.client_seconds("metadata", bench.hadoop.new_path(), count, threads)
