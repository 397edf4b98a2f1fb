"""What a cluster keeps after many jobs, and what it costs while nobody uses it.

The bounds are those under "What is kept" in docs/operations.md.
"""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.bench import Bench, Figure, Results
from howdah.deploy.process import DaemonProcess
from howdah.examples.wordcount import WordCount
from howdah.mapreduce import submit
from howdah.testing.cluster import LocalCluster, wait_until

JOBS, WARM_UP_JOBS = 1000, 50
IDLE_S = 20
_SUBMITTERS = 3
_REMEMBERING_ROLES = ("namenode", "resourcemanager")
_KB, _MB = 1000, 1000**2


class Footprint(NamedTuple):
    """Of a daemon together with its descendants."""

    memory_bytes: int
    descriptors: int
    threads: int
    processes: int
    disk_bytes: int


def soak(bench: Bench) -> Results:
    with bench.scratch() as scratch, LocalCluster(scratch / "home", nodes=3) as cluster:
        yield from growth(cluster, WARM_UP_JOBS, JOBS)


def idle(bench: Bench) -> Results:
    with bench.scratch() as scratch, LocalCluster(scratch / "home", nodes=3) as cluster:
        run_jobs(cluster, _SUBMITTERS)  # So that every connection and thread has come to be.
        processes = [process for daemon in cluster.daemons() for process in _family(daemon)]
        before_s = _cpu_seconds(processes)
        time.sleep(IDLE_S)
        percent = (_cpu_seconds(processes) - before_s) / IDLE_S * 100
    work = f"an idle cluster of three nodes, all {len(processes)} processes"
    yield Figure(work, percent, "% of a core", at_most=2)


def growth(cluster: LocalCluster, warm_up_jobs: int, jobs: int) -> Results:
    run_jobs(cluster, warm_up_jobs)
    before, entries_before = footprints(cluster), count_entries(cluster)
    run_jobs(cluster, jobs)
    after, entries = footprints(cluster), count_entries(cluster) - entries_before

    def gains(field: str, daemons: Iterable[DaemonProcess] = before) -> list[int]:
        return [max(getattr(after[it], field) - getattr(before[it], field), 0) for it in daemons]

    def figure(what: str, value: float, unit: str, at_most: float) -> Figure:
        return Figure(f"growth over {jobs:,} jobs: {what}", value, unit, at_most=at_most)

    masters = cluster.daemons(*_REMEMBERING_ROLES)
    for master, gain in zip(masters, gains("memory_bytes", masters), strict=True):
        yield figure(f"memory of the {master}", gain / jobs / _KB, "kB a job", 25)
    others = gains("memory_bytes", before.keys() - masters)
    yield figure("memory of any other daemon", max(others) / _MB, "MB", 4)
    # Pools grow and shrink by a few. A leak of one for each hundred jobs would pass these.
    for field in ("descriptors", "threads"):
        yield figure(f"{field} of any daemon", max(gains(field)), field, 8)
    yield figure("disk of all daemons", sum(gains("disk_bytes")) / jobs / _KB, "kB a job", 50)
    yield figure("files and folders in HDFS", entries / jobs, "a job", 6)
    children = sum(footprint.processes - 1 for footprint in after.values())
    warm_parents = len(cluster.daemons("nodemanager"))
    yield Figure(f"after {jobs:,} jobs: daemons' children", children, "processes", warm_parents)


def run_jobs(cluster: LocalCluster, count: int) -> None:
    """Checks and deletes each output, and returns once the nodes have let go of every job."""
    with cluster.filesystem() as filesystem:
        filesystem.write_bytes("/soak.txt", b"to be or not to be\n" * 50)

        def run(number: int) -> None:
            output = f"/soak-{number}"
            with submit(WordCount, "/soak.txt", output, config=cluster.config) as job:
                job.wait()
            counts = filesystem.read_bytes(f"{output}/part-r-00000")
            if counts != b"be\t100\nnot\t50\nor\t50\nto\t100\n":
                raise RuntimeError(f"{job.id} gave {counts!r}")
            filesystem.delete(output, recursive=True)

        with ThreadPoolExecutor(_SUBMITTERS) as submitters:
            list(submitters.map(run, range(count)))
    logs = [daemon.folder / "userlogs" for daemon in cluster.daemons("nodemanager")]
    wait_until(lambda: not any(any(folder.iterdir()) for folder in logs), "logs to be gathered")


def footprints(cluster: LocalCluster) -> dict[DaemonProcess, Footprint]:
    return {daemon: _footprint(daemon) for daemon in cluster.daemons()}


def count_entries(cluster: LocalCluster) -> int:
    with cluster.filesystem() as filesystem:
        return sum(1 for _ in filesystem.walk("/"))


def _footprint(daemon: DaemonProcess) -> Footprint:
    family = _family(daemon)
    return Footprint(
        memory_bytes=sum(process.memory_info().rss for process in family),
        descriptors=sum(process.num_fds() for process in family),
        threads=sum(process.num_threads() for process in family),
        processes=len(family),
        disk_bytes=sum(map(_size_bytes, daemon.folder.rglob("*"))),
    )


def _family(daemon: DaemonProcess) -> list[psutil.Process]:
    if not daemon.pid:
        raise RuntimeError(f"the {daemon} has stopped; see {daemon.log}")
    process = psutil.Process(daemon.pid)
    return [process, *process.children(recursive=True)]


def _size_bytes(path: Path) -> int:
    with suppress(FileNotFoundError):  # A replica of a deleted output may be on its way out.
        return path.lstat().st_size
    return 0


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    """From each one's own clock, since /proc rounds to hundredths of a second."""
    return sum(time.clock_gettime(_cpu_clock(process.pid)) for process in processes)


def _cpu_clock(pid: int) -> int:
    """What C's `clock_getcpuclockid` gives on Linux. Python has no binding for it."""
    return ~pid << 3 | 2
