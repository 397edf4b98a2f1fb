"""What a fault costs a job, on default settings: a lost node, and a straggler."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count

import psutil

from benchmarks.bench import Bench, Comparison, Figure, Results
from benchmarks.inputs import WrongOutput
from howdah.client.jobs.status import application_of
from howdah.client.yarn.client import YarnClient
from howdah.deploy.process import DaemonProcess
from howdah.mapreduce import Job, submit
from howdah.mapreduce.job import Pairs
from howdah.mapreduce.run.handle import JobHandle
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import LocalCluster, wait_until

_MAPS, _LINES_PER_MAP = 6, 20
_LINE_S = 0.05
_SLOWDOWN = 20
_DELAY_S_MAX = 30
_names = count()


class Paced(Job):
    """Counts lines at a set pace, so that its tasks do not compete for the machine's cores."""

    aggregate = "count"

    def map(self, offset: int, line: str) -> Pairs:
        is_slow = self.attempt.id.endswith(self.params.get("slow-attempt", "none"))
        time.sleep(_LINE_S * (_SLOWDOWN if is_slow else 1))
        yield line, 1


def lost_node(bench: Bench) -> Results:
    """It holds a map's output and runs another. A frozen one is like one that has lost power."""
    with _cluster(bench) as cluster:
        usual_s = _seconds(cluster)
    for title, fault, with_master in [
        ("a node killed", _kill, False),
        ("its ApplicationMaster's node killed", _kill, True),
        ("a node frozen", _freeze, False),
    ]:
        with _cluster(bench) as cluster, ExitStack() as undo:
            strike = partial(_strike, cluster, partial(fault, undo=undo), with_master)
            delay_s = _seconds(cluster, meanwhile=strike) - usual_s
        yield Figure(f"a job's delay from {title}", delay_s, "s", at_most=_DELAY_S_MAX)


def straggler(bench: Bench) -> Results:
    slow = {"slow-attempt": "_m_000000_0"}
    with _cluster(bench) as cluster:
        with_s = _seconds(cluster, slow)
        without_s = _seconds(cluster, slow | {"mapreduce.map.speculative": "false"})
    work = f"a job with one attempt {_SLOWDOWN} times slower"
    yield Comparison(work, with_s, {"without speculation": without_s}, must=2)


@contextmanager
def _cluster(bench: Bench) -> Iterator[LocalCluster]:
    text = "".join(f"{line}\n" for line in range(_LINES_PER_MAP)).encode()
    with bench.scratch() as home, LocalCluster(home, nodes=3) as cluster:
        with cluster.filesystem() as files:
            for number in range(_MAPS):
                files.write_bytes(f"/in/{number}", text)
        yield cluster


def _seconds(
    cluster: LocalCluster,
    params: Mapping[str, str] | None = None,
    meanwhile: Callable[[JobHandle], None] | None = None,
) -> float:
    output = f"/out{next(_names)}"
    params = {"mapreduce.input.fileinputformat.split.maxsize": "16k", **(params or {})}
    began = time.perf_counter()
    with submit(Paced, "/in", output, params=params, config=cluster.config) as job:
        if meanwhile:
            meanwhile(job)
        status = job.wait()
    seconds = time.perf_counter() - began
    with cluster.filesystem() as files:
        lines = files.read_bytes(f"{output}/part-r-00000").decode().splitlines()
    expected = sorted(f"{line}\t{_MAPS}" for line in range(_LINES_PER_MAP))
    if lines != expected or status.maps.tasks != _MAPS:
        raise WrongOutput("the counts are wrong")
    return seconds


def _kill(daemon: DaemonProcess, undo: ExitStack) -> None:
    daemon.kill()


def _freeze(daemon: DaemonProcess, undo: ExitStack) -> None:
    top = psutil.Process(daemon.pid)
    for process in [top, *top.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.suspend()
            undo.callback(process.resume)


def _strike(
    cluster: LocalCluster, fault: Callable[[DaemonProcess], None], with_master: bool, job: JobHandle
) -> None:
    node = _victim(cluster, job, with_master)
    for role in ("nodemanager", "datanode"):
        fault(cluster.daemon(role, node))


def _victim(cluster: LocalCluster, job: JobHandle, with_master: bool) -> str:
    """Waits for a node that has finished one of the job's maps, and runs another."""
    with YarnClient(cluster.config) as yarn:
        wait_until(lambda: job.status().maps.done, "a map to finish")
        master = yarn.application(application_of(job.id)).attempts[-1].container.node.name

    def busy_nodes() -> list[str]:
        maps = [task for task in job.status(with_tasks=True).tasks if task.is_map]
        seen = {(attempt.node, attempt.state) for task in maps for attempt in task.attempts}
        busy = [node for node, state in seen if state == pb.RUNNING]
        return [it for it in busy if (it, pb.SUCCEEDED) in seen and (it == master) == with_master]

    return wait_until(busy_nodes, "a node in the middle of the job")[0]
