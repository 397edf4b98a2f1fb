"""Files through the Python client, fsspec, WebHDFS and the shell, against Hadoop's own clients.

Hadoop's shell is timed as a whole command. Every other client is timed once it has started.
"""

import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import fsspec
import urllib3

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Results
from benchmarks.inputs import WrongOutput
from benchmarks.rows.shapes import MANY_INPUTS
from benchmarks.systems import PEER_SCRIPT, Hadoop, HadoopOnHowdah, Howdah, System
from howdah.common.security.credentials import current_token
from howdah.deploy.console import console_url

_LARGE_MB = 500
_LINES_MB = 64
_PAGE_BYTES = 4096
_READS = 1000
_THREADS = 16
_SMALL_FILES = {1: 200, _THREADS: 1000}  # By the number of threads.
_COUNT_LINES = "import sys; sys.exit(sum(1 for line in sys.stdin) != int(sys.argv[1]))"


class _WebHdfs:
    """It keeps its connections and follows redirects, and has the calls of fsspec's that we use."""

    def __init__(self, howdah: Howdah) -> None:
        headers = {"Authorization": f"Bearer {current_token(howdah.cluster.config)}"}
        self._pool = urllib3.PoolManager(maxsize=_THREADS, headers=headers)
        self._root = f"{console_url(howdah.cluster.config)}/webhdfs/v1"

    def cat_file(self, path: str) -> bytes:
        return self._call("GET", f"{path}?op=OPEN")

    def pipe_file(self, path: str, content: bytes) -> None:
        self._call("PUT", f"{path}?op=CREATE", content)

    def cat(self, paths: list[str]) -> dict[str, bytes]:
        with ThreadPoolExecutor(_THREADS) as pool:
            return dict(zip(paths, pool.map(self.cat_file, paths), strict=True))

    def pipe(self, files: dict[str, bytes]) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(self.pipe_file, files, files.values()))

    def read_page(self, path: str, offset: int) -> bytes:
        return self._call("GET", f"{path}?op=OPEN&offset={offset}&length={_PAGE_BYTES}")

    def _call(self, method: str, target: str, body: bytes | None = None) -> bytes:
        response = self._pool.request(method, self._root + target, body=body)
        if response.status >= 300:
            raise RuntimeError(f"{method} {target} failed: {response.data!r}")
        return response.data


def random_reads(bench: Bench) -> Results:
    source, rng = inputs.make(bench.inputs, inputs.records, _LARGE_MB), random.Random(1)
    path, title = bench.howdah.stored(source), f"{_READS:,} random reads of 4 KiB"
    offsets = [rng.randrange(source.stat().st_size - _PAGE_BYTES) for _ in range(_READS)]

    def seek_and_read(open_file: Callable[..., Any], path: object = path) -> list[bytes]:
        pages = []
        with open_file(path, "rb") as file:
            for offset in offsets:
                file.seek(offset)
                pages.append(file.read(_PAGE_BYTES))
        return pages

    def java(system: Hadoop, path: str) -> float:
        return system.client_seconds("random", path, _READS, source)["read"]

    expected, web = seek_and_read(open, source), _WebHdfs(bench.howdah)
    peers = bench.on_hadoop(lambda hadoop: java(hadoop, hadoop.stored(source)))
    with _clients(bench) as clients:
        ways = {name: partial(seek_and_read, client.open) for name, client in clients.items()}
        ways["WebHDFS"] = partial(lambda: [web.read_page(path, offset) for offset in offsets])
        for name, read in ways.items():
            yield Comparison(f"{name}, {title}", _seconds(read, expected), peers)
    yield Comparison(f"Java client, {title}", java(HadoopOnHowdah(bench.howdah), path), peers)


def large_file(bench: Bench) -> Results:
    source = inputs.make(bench.inputs, inputs.records, _LARGE_MB)
    content, paths = source.read_bytes(), {}

    def put(hadoop: Hadoop) -> float:
        paths[hadoop] = hadoop.new_path()
        return hadoop.time_dfs("-put", source, paths[hadoop])

    def cat(hadoop: Hadoop) -> float:
        seconds = hadoop.time_dfs("-cat", paths[hadoop])
        with bench.scratch() as scratch:
            inputs.check_same(source, hadoop.take(paths[hadoop], scratch / "copy"))
        return seconds

    def write(client: Any, path: str) -> None:
        with client.open(path, "wb") as file:
            for start in range(0, len(content), 2**20):
                file.write(memoryview(content)[start : start + 2**20])

    def read(client: Any, path: str) -> bool:
        """Comparing as it goes costs less than keeping the pieces would."""
        with client.open(path, "rb") as file:
            starts = range(0, len(content), 2**20)
            same = all(content.startswith(file.read(2**20), start) for start in starts)
            return same and file.tell() == len(content) and not file.read()

    writing, reading = bench.on_hadoop(put), bench.on_hadoop(cat)
    with _clients(bench) as clients:
        for name, client in clients.items():
            path, size = bench.howdah.new_path(), f"{_LARGE_MB} MB, a MiB at a time"
            seconds = _seconds(partial(write, client, path), None)
            yield Comparison(f"{name}, write {size}", seconds, writing)
            seconds = _seconds(partial(read, client, path), True)
            yield Comparison(f"{name}, read {size}", seconds, reading)
            bench.howdah.dfs("-rm", "-skipTrash", path)


def lines(bench: Bench) -> Results:
    """The peer is the same loop, fed by Hadoop's shell."""
    source = inputs.make(bench.inputs, inputs.real_text, _LINES_MB)
    path, expected = bench.howdah.stored(source), source.read_bytes().count(b"\n")

    def count(open_file: Callable[..., Any], path: str | Path) -> int:
        with open_file(path, "r", encoding="utf-8") as file:
            return sum(1 for line in file)

    def piped(hadoop: Hadoop) -> float:
        script = '"$0" dfs -cat "$1" | "$2" -c "$3" "$4"'
        loop = sys.executable, _COUNT_LINES, expected
        return hadoop.time("sh", "-c", script, PEER_SCRIPT, hadoop.stored(source), *loop)

    peers = bench.on_hadoop(piped)
    also = {"a local file": _seconds(partial(count, open, source), expected)}
    with _clients(bench) as clients:
        for name, client in clients.items():
            seconds = _seconds(partial(count, client.open, path), expected)
            yield Comparison(f"{name}, the lines of {_LINES_MB} MB", seconds, peers, also=also)


def small_transfers(bench: Bench) -> Results:
    """In bulk, fsspec makes one call, and WebHDFS and the Java client use 16 threads."""
    clients = {"fsspec": _fsspec(bench.howdah), "WebHDFS": _WebHdfs(bench.howdah)}
    for threads, count in _SMALL_FILES.items():
        theirs = {}
        if "hadoop" in bench.peers:
            theirs = bench.hadoop.client_seconds("small", bench.hadoop.new_path(), count, threads)
        title = f"{count:,} files of 4 KiB, {'one at a time' if threads == 1 else 'in bulk'}"
        for name, client in clients.items():
            root, rng = bench.howdah.new_path(), random.Random(1)
            files = {f"{root}/{number}": rng.randbytes(_PAGE_BYTES) for number in range(count)}
            ours = (_singly if threads == 1 else _in_bulk)(client, files)
            for step, seconds in ours.items():
                peers = {Hadoop.name: theirs[step]} if theirs else {}
                yield Comparison(f"{name}, {step} {title}", seconds, peers)


def tree(bench: Bench) -> Results:
    source = MANY_INPUTS.source(bench)
    sizes = {path.name.encode(): path.stat().st_size for path in source.iterdir()}

    def listing(system: System, *command: str, size_column: int) -> float:
        path = system.stored(source)
        rows = map(bytes.split, system.dfs(*command, path).splitlines())
        if {os.path.basename(row[-1]): int(row[size_column]) for row in rows} != sizes:
            raise WrongOutput(f"{system.name} lists other files or sizes in {path}")
        return system.time_dfs(*command, path)

    def copy(system: System) -> float:
        path = system.new_path()
        seconds = system.time_dfs("-cp", *system.in_parallel, system.stored(source), path)
        with bench.scratch() as scratch:
            inputs.check_same(source, system.take(path, scratch / "copy"))
        return seconds

    measures: dict[str, Callable[[System], float]] = {
        "-ls -R": lambda system: listing(system, "-ls", "-R", size_column=4),
        "-du": lambda system: listing(system, "-du", size_column=0),
        "-cp": copy,
    }
    for command, measure in measures.items():
        yield bench.compare(f"`{command}` {len(sizes):,} files", measure, must=None, runs=1)


def _singly(client: Any, files: dict[str, bytes]) -> dict[str, float]:
    def write() -> None:
        for path, content in files.items():
            client.pipe_file(path, content)

    return {
        "write": _seconds(write, None),
        "read": _seconds(lambda: {path: client.cat_file(path) for path in files}, files),
    }


def _in_bulk(client: Any, files: dict[str, bytes]) -> dict[str, float]:
    return {
        "write": _seconds(lambda: client.pipe(files), None),
        "read": _seconds(lambda: client.cat(list(files)), files),
    }


@contextmanager
def _clients(bench: Bench) -> Iterator[dict[str, Any]]:
    with bench.howdah.cluster.filesystem() as files:
        clients: dict[str, Any] = {"Python client": files, "fsspec": _fsspec(bench.howdah)}
        for client in clients.values():
            client.exists("/")  # Connects.
        yield clients


def _fsspec(howdah: Howdah) -> Any:
    return fsspec.filesystem("howdah", home=str(howdah.cluster.home))


def _seconds[T](work: Callable[[], T], expected: T) -> float:
    os.sync()
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    if result != expected:
        raise WrongOutput(f"{work} returned something else than it should")
    return seconds
