"""The core's state as status messages, and back again after a restart."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from howdah.client.jobs.status import JOB_COUNTERS
from howdah.mapreduce.master.core.job import JobCore
from howdah.mapreduce.master.core.model import Attempt, Kind, Locality, Node, State, Task
from howdah.mapreduce.master.core.phase import Phase
from howdah.mapreduce.run.wire import pack_counters, unpack_counters
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto import yarn_pb2

_RECENT_FAILURES = 4
_SECRET = re.compile(
    "password|passwd|secret|token|credential|(access|account|api|private).?key|connection.?string",
    re.I,
)
_PASSWORD_IN_URL = re.compile(r"(?<=://)([^/:@\s]*):[^/@\s]*@")
_MASK = "******"
_LOCALITY_COUNTERS = {
    Locality.NODE_LOCAL: "Data-local map tasks",
    Locality.RACK_LOCAL: "Rack-local map tasks",
    Locality.OFF_RACK: "Other local map tasks",
}


def task_id(job: str, task: Task) -> str:
    return f"task_{job.removeprefix('job_')}_{task.kind.value}_{task.index:06}"


def attempt_id(job: str, attempt: Attempt) -> str:
    return f"attempt_{task_id(job, attempt.task).removeprefix('task_')}_{attempt.number}"


def masked_settings(spec: pb.JobSpec) -> dict[str, str]:
    return {
        key: _MASK if _SECRET.search(key) else _PASSWORD_IN_URL.sub(rf"\1:{_MASK}@", value)
        for key, value in spec.settings.items()
    }


class Reports:
    def __init__(self, job: str, core: JobCore, splits: Sequence[pb.Split]) -> None:
        self._job = job
        self._core = core
        self._splits = splits

    def summary(self, *, with_counters: bool) -> pb.JobStatus:
        core = self._core
        return pb.JobStatus(
            maps=_phase_status(core.maps),
            reduces=_phase_status(core.reduces),
            recent_failures=[
                self._attempt_status(attempt, with_counters=False)
                for attempt in core.failures[-_RECENT_FAILURES:]
            ],
            counters=pack_counters(self._counters() if with_counters else ()),
        )

    def tasks(self, first: int = 0, *, map_counters: bool = True) -> Iterator[pb.TaskStatus]:
        for task in islice(self._tasks(), first, None):
            yield self._task_status(task, with_counters=map_counters or task.kind is not Kind.MAP)

    def restore(self, recorded: pb.JobStatus, now_s: float) -> None:
        for task, status in zip(self._tasks(), recorded.tasks, strict=True):
            for each in status.attempts:
                self._core.recover(_attempt(task, each, now_s), now_s, won=each.id == status.winner)

    def _tasks(self) -> Iterator[Task]:
        return chain(self._core.maps.tasks, self._core.reduces.tasks)

    def _counters(self) -> Iterator[tuple[str, str, int]]:
        totals: Counter[tuple[str, str]] = Counter()
        for task in self._tasks():
            for attempt in task.attempts:
                totals.update((JOB_COUNTERS, name) for name in _job_counters(attempt))
            for attempt in [task.winner] if task.winner else task.running()[:1]:
                for group, name, amount in attempt.counters:
                    totals[group, name] += amount
        return ((*counter, amount) for counter, amount in totals.items())

    def _task_status(self, task: Task, *, with_counters: bool) -> pb.TaskStatus:
        return pb.TaskStatus(
            id=task_id(self._job, task),
            is_map=task.kind is Kind.MAP,
            index=task.index,
            state=self._task_state(task),
            split=self._splits[task.index] if task.kind is Kind.MAP else None,
            attempts=[
                self._attempt_status(each, with_counters=with_counters) for each in task.attempts
            ],
            winner=attempt_id(self._job, task.winner) if task.winner else "",
        )

    def _task_state(self, task: Task) -> pb.State.ValueType:
        core = self._core
        if task.is_done or core.state is State.SUCCEEDED:
            return pb.SUCCEEDED
        if core.state is State.RUNNING:
            return pb.RUNNING if task.running() else pb.WAITING
        return pb.FAILED if core.culprit and core.culprit.task is task else pb.KILLED

    def _attempt_status(self, attempt: Attempt, *, with_counters: bool) -> pb.AttemptStatus:
        return pb.AttemptStatus(
            id=attempt_id(self._job, attempt),
            state=pb.State.Value(attempt.state.name),
            node=attempt.node.name,
            rack=attempt.node.rack,
            container=attempt.container,
            locality=yarn_pb2.Locality.Value(attempt.locality.name),
            is_speculative=attempt.is_speculative,
            started_ms=round(attempt.started_s * 1000),
            finished_ms=round(attempt.finished_s * 1000),
            progress=attempt.progress,
            status=attempt.status,
            diagnostics=attempt.diagnostics,
            counters=pack_counters(attempt.counters if with_counters else ()),
            shuffle_address=attempt.node.shuffle_address,
            files=attempt.files,
        )


def _phase_status(phase: Phase) -> pb.PhaseStatus:
    return pb.PhaseStatus(
        tasks=len(phase.tasks),
        done=phase.done,
        running=len(phase.running),
        failed=phase.failed_attempts,
        progress=phase.progress(),
    )


def _job_counters(attempt: Attempt) -> Iterator[str]:
    kind = attempt.task.kind.name.lower()
    yield f"Launched {kind} tasks"
    if attempt.state in (State.FAILED, State.KILLED):
        yield f"{attempt.state.name.capitalize()} {kind} tasks"
    if attempt.is_speculative:
        yield f"Speculative {kind} tasks"
    if attempt.locality in _LOCALITY_COUNTERS:
        yield _LOCALITY_COUNTERS[attempt.locality]


def _attempt(task: Task, status: pb.AttemptStatus, now_s: float) -> Attempt:
    attempt = Attempt(
        task,
        int(status.id.rpartition("_")[2]),
        Node(status.node, status.rack, status.shuffle_address),
        status.container,
        started_s=status.started_ms / 1000,
        heard_s=now_s,
        locality=Locality[yarn_pb2.Locality.Name(status.locality)],
        is_speculative=status.is_speculative,
        state=State[pb.State.Name(status.state)],
        finished_s=status.finished_ms / 1000 or now_s,
        progress=status.progress,
        status=status.status,
        diagnostics=status.diagnostics,
        counters=unpack_counters(status.counters),
        files=list(status.files),
    )
    if attempt.state is State.RUNNING:
        attempt.state, attempt.diagnostics = State.KILLED, "its ApplicationMaster ended"
    return attempt
