"""High availability: how long a failover takes, and what the journal in etcd costs."""

import time
from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench, Comparison, Figure, Results
from benchmarks.inputs import WrongOutput
from howdah.client import FileSystem
from howdah.client.hdfs.base import checked
from howdah.testing.cluster import LocalCluster

_FAILOVERS = 3
_FAILOVER_S_MAX = 5
_SINGLE_PATHS = 1000
_BULK_PATHS = 50_000


def failover(bench: Bench) -> Results:
    """The worst of a few, from `kill -9` until a whole piece of work is done."""
    with (
        bench.scratch() as home,
        LocalCluster(home, nodes=3, ha=True) as cluster,
        cluster.filesystem() as files,
    ):
        files.write_bytes("/words", b"a b a\n")

        def copy_a_file(number: int) -> None:
            files.write_bytes(f"/copy{number}", files.read_bytes("/words"))
            if files.read_bytes(f"/copy{number}") != b"a b a\n":
                raise WrongOutput("the copy differs")

        def run_a_job(number: int) -> None:
            cluster.run("howdah", "example", "wordcount", "/words", f"/counts{number}")
            parts = files.glob(f"/counts{number}/part-*")
            lines = b"".join(files.read_bytes(part.path) for part in parts).splitlines()
            if sorted(lines) != [b"a\t2", b"b\t1"]:
                raise WrongOutput("the counts are wrong")

        def after_a_kill(role: str, work: Callable[[], None]) -> float:
            cluster.start()
            active = cluster.active(role)
            return _seconds(active.kill) + _seconds(work)

        for title, role, work in [
            ("NameNode killed, until a file is read and written", "namenode", copy_a_file),
            ("ResourceManager killed, until a new job has run", "resourcemanager", run_a_job),
        ]:
            worst_s = max(after_a_kill(role, partial(work, n)) for n in range(_FAILOVERS))
            yield Figure(title, worst_s, "s", at_most=_FAILOVER_S_MAX)


def etcd_journal(bench: Bench) -> Results:
    seconds = {}
    for ha in (False, True):
        with (
            bench.scratch() as home,
            LocalCluster(home, ha=ha) as cluster,
            cluster.filesystem() as files,
        ):
            seconds[ha] = _metadata_seconds(files)
    for work, with_etcd_s in seconds[True].items():
        local = {"local journal": seconds[False][work]}
        yield Comparison(f"{work}, journal in etcd", with_etcd_s, {}, also=local)


def _metadata_seconds(files: FileSystem) -> dict[str, float]:
    singles = [f"/single/{number}" for number in range(_SINGLE_PATHS)]
    many = [(f"/bulk/{number // 1000}/{number}", b"") for number in range(_BULK_PATHS)]
    works: dict[str, Callable[[], object]] = {
        f"mkdir {_SINGLE_PATHS:,} times": lambda: [files.mkdirs(path) for path in singles],
        f"stat {_SINGLE_PATHS:,} times": lambda: [files.stat(path) for path in singles],
        f"create {_BULK_PATHS:,} files, in bulk": lambda: checked(files.write_many(many)),
    }
    seconds = {title: _seconds(work) for title, work in works.items()}
    counts = len(files.listdir("/single")), files.content_summary("/bulk").files
    if counts != (_SINGLE_PATHS, _BULK_PATHS):
        raise WrongOutput("the wrong number of files")
    return seconds


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
