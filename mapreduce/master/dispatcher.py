"""The core's shell: carries its actions to containers, and their news back to it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from howdah.client.yarn.wants import Ended, Event, Granted, NodeLost
from howdah.common.errors import LimitExceeded
from howdah.mapreduce.counters import Counters
from howdah.mapreduce.master.core.job import JobCore
from howdah.mapreduce.master.core.model import Assign, Attempt, Kind, Node, Release, Request, State
from howdah.mapreduce.master.plan import Plan
from howdah.mapreduce.master.platform import Clock, Platform
from howdah.mapreduce.master.reports import attempt_id
from howdah.mapreduce.run.output import PendingOutput
from howdah.mapreduce.run.wire import unpack_counters
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto import yarn_pb2

log = logging.getLogger(__name__)

_TICK_S = 0.25
_POLL_S = 20.0
_STOP_PATIENCE_S = 5.0
_REPORT_INTERVAL_S_MIN = 0.4
_REPORTS_PER_S_MAX = 500
_OUTPUTS_PER_REPLY_MAX = 10_000
_BLAMELESS = {yarn_pb2.RELEASED, yarn_pb2.PREEMPTED, yarn_pb2.NODE_LOST}


class Dispatcher:
    def __init__(
        self,
        job: str,
        spec: pb.JobSpec,
        plan: Plan,
        core: JobCore,
        output: PendingOutput,
        platform: Platform,
        launch: yarn_pb2.LaunchContext,
        clock: Clock,
    ) -> None:
        self._job = job
        self._plan = plan
        self._core = core
        self._output = output
        self._platform = platform
        self._launch = launch
        self._clock = clock
        self._briefing = pb.Briefing(
            spec=spec, maps=len(plan.splits), reduces=plan.reduces, boundaries=plan.boundaries
        )
        self._wants: dict[int, int] = {}  # By worker, until it is released.
        self._workers: dict[int, int] = {}  # The reverse.
        self._assigned: dict[str, Attempt] = {}  # The latest, by container.
        self._attempts = {attempt_id(job, made): made for made in core.map_outputs}
        self._alive: set[str] = set()  # Containers that were granted and have not ended.
        self._counters_seen = Counters()
        self._news = asyncio.Event()

    async def run(self) -> None:
        """Returns once the core has ended, and no attempt can write any more."""
        self._core.start(self._clock())
        self._act()
        try:
            async with asyncio.TaskGroup() as group:
                chores = [group.create_task(self._listen()), group.create_task(self._tick())]
                await self._until(lambda: self._core.state is not State.RUNNING)
                await self._until(self._is_quiet, _STOP_PATIENCE_S)
                for chore in chores:
                    chore.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def end(self, state: State, diagnostics: str) -> None:
        self._core.end(state, diagnostics, self._clock())
        self._act()

    # The Tasks service

    async def next_attempt(self, request: pb.NextAttemptRequest) -> pb.Assignment:
        if is_first := not request.HasField("result"):
            # A container can start before the news that it was granted arrives.
            await self._until(lambda: request.container in self._assigned)
        else:
            self._conclude(request.result)
        attempt = self._assigned.get(request.container)
        if not attempt or attempt.state is not State.RUNNING:
            return pb.Assignment()
        task, name = attempt.task, attempt_id(self._job, attempt)
        return pb.Assignment(
            attempt=name,
            task=task.index,
            split=self._plan.splits[task.index] if task.kind is Kind.MAP else None,
            output_folder=self._output.attempt_folder(name),
            briefing=self._briefing if is_first else None,
        )

    def report_progress(self, request: pb.ProgressReport) -> pb.Pace:
        self._hear(request)
        interval_s = max(_REPORT_INTERVAL_S_MIN, len(self._alive) / _REPORTS_PER_S_MAX)
        return pb.Pace(next_report_ms=round(interval_s * 1000))

    async def await_map_outputs(self, request: pb.AwaitMapOutputsRequest) -> pb.MapOutputs:
        if request.lost and self._running(request.attempt):
            log.warning("%s: %s", request.attempt, request.diagnostics)
            lost = [self._attempts[name] for name in request.lost]
            self._core.outputs_lost(lost, request.diagnostics, self._clock())
            self._act()
        made = self._core.map_outputs
        await self._until(lambda: len(made) > request.position, _POLL_S)
        page = made[request.position : request.position + _OUTPUTS_PER_REPLY_MAX]
        outputs = [
            pb.MapOutput(
                map=attempt.task.index,
                attempt=attempt_id(self._job, attempt),
                node=attempt.node.name,
                shuffle_address=attempt.node.shuffle_address,
            )
            for attempt in page
            if attempt.state is State.SUCCEEDED
        ]
        return pb.MapOutputs(outputs=outputs, position=request.position + len(page))

    # Into the core

    def _running(self, name: str) -> Attempt | None:
        attempt = self._attempts.get(name)
        return attempt if attempt and attempt.state is State.RUNNING else None

    def _hear(self, report: pb.ProgressReport) -> Attempt | None:
        if attempt := self._running(report.attempt):
            attempt.status, attempt.is_fetching = report.status, report.is_fetching
            attempt.counters = unpack_counters(report.counters)
            if report.has_worked:
                self._core.progressed(attempt, report.progress, self._clock())
        return attempt

    def _conclude(self, result: pb.Result) -> None:
        if not (attempt := self._hear(result.report)):
            return
        try:
            self._counters_seen.add_all(attempt.counters)
        except LimitExceeded as excess:
            result.failure, result.would_repeat = str(excess), True
        if result.HasField("failure"):
            log.warning("%s failed: %s", result.report.attempt, result.failure)
            self._core.failed(
                attempt, result.failure, self._clock(), would_repeat=result.would_repeat
            )
        else:
            attempt.files = list(result.files)
            self._core.succeeded(attempt, self._clock())
        self._act()

    async def _listen(self) -> None:
        while True:
            for event in await self._platform.next_events():
                self._core.node_count = self._platform.node_count
                self._apply(event)
            self._act()

    def _apply(self, event: Event) -> None:
        match event:
            case Granted(container):
                self._alive.add(container.id)
                if worker := self._workers.get(container.want):
                    place = container.node
                    node = Node(place.name, place.rack, place.services.get("shuffle", ""))
                    self._core.granted(worker, container.id, node, self._clock())
            case Ended(status):
                self._alive.discard(status.container.id)
                if worker := self._workers.get(status.container.want):
                    is_blameless = status.ending in _BLAMELESS
                    self._core.container_ended(
                        worker, _explain(status), self._clock(), is_blameless=is_blameless
                    )
            case NodeLost(lost):
                log.warning("%s was lost", lost.name)
                self._core.node_lost(lost.name, self._clock())

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            core = self._core
            core.tick(self._clock())
            self._platform.progress = (core.maps.progress() + core.last_phase.progress()) / 2
            self._act()

    # Out of the core

    def _act(self) -> None:
        for action in self._core.take_actions():
            match action:
                case Request():
                    self._request(action)
                case Release(worker):
                    want = self._wants.pop(worker)
                    del self._workers[want]
                    self._platform.release(want)
                case Assign(_, attempt):
                    name = attempt_id(self._job, attempt)
                    log.info("%s runs in %s on %s", name, attempt.container, attempt.node.name)
                    self._attempts[name] = self._assigned[attempt.container] = attempt
        self._news.set()
        self._news.clear()

    def _request(self, request: Request) -> None:
        size = self._core.policy.of(request.kind)
        want = self._platform.request(
            self._launch,
            memory_mb=size.memory_mb,
            vcores=size.vcores,
            priority=request.priority,
            nodes=request.placement.nodes,
            racks=request.placement.racks,
            avoid_nodes=request.avoids,
        )
        self._wants[request.worker], self._workers[want] = want, request.worker

    def _is_quiet(self) -> bool:
        """An attempt that is still being stopped could make a file after the clean-up."""
        latest = (self._assigned.get(container) for container in self._alive)
        return all(not attempt or attempt.state is State.SUCCEEDED for attempt in latest)

    async def _until(self, condition: Callable[[], bool], timeout_s: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._news.wait()


def _explain(status: yarn_pb2.ContainerStatus) -> str:
    if status.ending == yarn_pb2.OUT_OF_MEMORY:
        remedy = "raise mapreduce.map.memory.mb or mapreduce.reduce.memory.mb"
        return f"{status.diagnostics}\nTo give tasks more, {remedy}."
    if status.ending == yarn_pb2.EXITED:
        ending = f"the task's process ended with exit code {status.exit_code}"
        return f"{status.diagnostics}\n{ending}".lstrip()
    return status.diagnostics
