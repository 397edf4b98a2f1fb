"""This machine as a platform: one node, which grants containers while it has cores to spare."""

import asyncio
import heapq
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from howdah.client.yarn.container import Container
from howdah.client.yarn.wants import Ended, Event, Granted
from howdah.common.errors import HowdahError
from howdah.mapreduce.master.local.processes import Workers
from howdah.proto import yarn_pb2 as pb

NODE = "localhost"

_MB_PER_CORE = 2**40  # Only cores limit how many tasks run; their memory bounds their buffers.


class _Want(NamedTuple):
    launch: pb.LaunchContext
    resource: pb.Resource


class LocalMachine:
    """`folder` holds the job's files by their aliases, and whatever the containers make."""

    node_count = 1

    def __init__(self, job: str, user: str, folder: Path, cores: int, workers: Workers) -> None:
        self.cluster = pb.Resource(memory_mb=cores * _MB_PER_CORE, vcores=cores)
        self.progress = 0.0
        self._job = job
        self._user = user
        self._folder = folder
        self._outputs = folder / ".howdah-outputs"
        self._outputs.mkdir()
        self._want_ids = count(1)
        self._waiting: dict[int, _Want] = {}
        self._queue: list[tuple[int, int]] = []  # Priority and id, of released wants too.
        self._running: dict[int, pb.Container] = {}
        self._events: asyncio.Queue[Event | HowdahError] = asyncio.Queue()
        self._workers = workers
        asyncio.get_running_loop().add_reader(workers, self._reap)

    def request(
        self,
        launch: pb.LaunchContext,
        *,
        memory_mb: int,
        vcores: int,
        priority: int,
        nodes: Iterable[str],
        racks: Iterable[str],
        avoid_nodes: Iterable[str],
    ) -> int:
        want = next(self._want_ids)
        resource = pb.Resource(memory_mb=memory_mb, vcores=min(vcores, self.cluster.vcores))
        self._waiting[want] = _Want(launch, resource)
        heapq.heappush(self._queue, (priority, want))
        asyncio.get_running_loop().call_soon(self._grant)
        return want

    def release(self, want: int) -> None:
        self._waiting.pop(want, None)
        if want in self._running:
            self._workers.kill(want)

    async def next_events(self) -> list[Event]:
        if isinstance(event := await self._events.get(), HowdahError):
            raise event
        return [event]

    def stop(self) -> None:
        self._waiting.clear()
        asyncio.get_running_loop().remove_reader(self._workers)

    def _grant(self) -> None:
        while self._queue:
            _, want = self._queue[0]
            if waiting := self._waiting.get(want):
                used = sum(each.resource.vcores for each in self._running.values())
                if used + waiting.resource.vcores > self.cluster.vcores:
                    return
                self._launch(want, self._waiting.pop(want))
            heapq.heappop(self._queue)

    def _launch(self, want: int, wanted: _Want) -> None:
        name = f"container_{self._job.removeprefix('job_')}_01_{want:06}"
        folder = self._folder / f".howdah-{name}"
        folder.mkdir()
        for resource in wanted.launch.resources:
            (folder / resource.alias).parent.mkdir(parents=True, exist_ok=True)
            (folder / resource.alias).symlink_to(self._folder / resource.alias)
        facts = Container(
            id=name,
            application_id=self._job,
            attempt=1,
            user=self._user,
            node=NODE,
            memory_mb=wanted.resource.memory_mb,
            vcores=wanted.resource.vcores,
            work_folder=folder,
            log_folder=folder,
            outputs_folder=self._outputs,
            shuffle_address="",
        )
        environment = facts.to_environment() | dict(wanted.launch.environment)
        self._workers.start(want, folder, environment)
        container = self._running[want] = pb.Container(
            id=name, want=want, node=pb.Node(name=NODE), resource=wanted.resource
        )
        self._events.put_nowait(Granted(container))

    def _reap(self) -> None:
        try:
            want, code = self._workers.next_exit()
        except HowdahError as failure:
            self.stop()
            self._events.put_nowait(failure)
            return
        status = pb.ContainerStatus(container=self._running.pop(want), exit_code=code)
        self._events.put_nowait(Ended(status))
        self._grant()
