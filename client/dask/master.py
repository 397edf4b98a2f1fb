"""The ApplicationMaster: Dask's scheduler, and a container for each worker that its owner names.

The owner holds one connection open, and sends on it the names of the workers that should exist.
The application ends with that connection, so a program that dies leaves no cluster behind.
"""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Scheduler, SchedulerPlugin, Status
from distributed.comm import CommClosedError

from howdah.client.dask import containers
from howdah.client.yarn.master import ApplicationMaster, Ended
from howdah.common.errors import HowdahError
from howdah.proto import yarn_pb2
from howdah.proto.resourcemanager_pb2 import MasterEndpoint

OWN = "howdah_own"  # The scheduler's operation that starts the owner's connection.
_OWNER_PATIENCE_S = 60
_FAILED_STARTS_MAX = 5  # In a row.
_NOT_THE_WORKERS_FAULT = (yarn_pb2.PREEMPTED, yarn_pb2.NODE_LOST)


class _Scheduler(containers.WithoutHttp, Scheduler):  # type: ignore[misc]
    pass


class _Workers(SchedulerPlugin):  # type: ignore[misc]
    def __init__(
        self, scheduler: Scheduler, master: ApplicationMaster, memory_mb: int, vcores: int
    ) -> None:
        self._scheduler, self._master = scheduler, master
        self._memory_mb, self._vcores = memory_mb, vcores
        self._identity_pem = Path(containers.IDENTITY_FILE).read_bytes()
        self._wants: dict[str, int] = {}  # By the worker's name.
        self._joined: set[str] = set()  # Those whose present container has reached the scheduler.
        self._failed_starts = 0

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._joined.add(scheduler.workers[worker].name)
        self._failed_starts = 0

    async def keep(self, names: set[str]) -> None:
        """Those that must go first hand their results to those that stay."""
        for name in sorted(names - self._wants.keys()):
            self._request(name)
        if leaving := {name: self._wants.pop(name) for name in self._wants.keys() - names}:
            await self._scheduler.retire_workers(names=list(leaving), close_workers=True)
            self._joined -= leaving.keys()
            for want in leaving.values():
                self._master.release(want)

    async def replace_the_lost(self) -> None:
        async for event in self._master.events():
            if isinstance(event, Ended):
                for name, want in list(self._wants.items()):
                    if want == event.status.container.want:
                        await self._replace(name, event.status)

    async def _replace(self, name: str, status: yarn_pb2.ContainerStatus) -> None:
        if name not in self._joined and status.ending not in _NOT_THE_WORKERS_FAULT:
            self._failed_starts += 1
            if self._failed_starts >= _FAILED_STARTS_MAX:
                raise HowdahError(f"Dask's workers cannot start: {status.diagnostics}")
        self._joined.discard(name)
        self._request(name)
        if address := self._scheduler.aliases.get(name):  # A lost node closes no connection.
            await self._scheduler.remove_worker(address, stimulus_id=status.container.id)

    def _request(self, name: str) -> None:
        launch = containers.launch(
            "howdah.client.dask.containers:run_worker",
            self._scheduler.address,
            name,
            identity_pem=self._identity_pem,
        )
        want = self._master.request(launch, memory_mb=self._memory_mb, vcores=self._vcores)
        self._wants[name] = want


def run(arguments: list[str]) -> None:
    """The entry point. Takes each worker's memory in MB, and its cores."""
    asyncio.run(_run(*map(int, arguments)))


async def _run(memory_mb: int, vcores: int) -> None:
    owner: asyncio.Future[Any] = asyncio.Future()

    async def adopt(comm: Any) -> Any:
        owner.set_result(comm)
        await scheduler.finished()  # Dask would close the connection on return.
        return Status.dont_reply

    async with _Scheduler(dashboard=False, **containers.listening()) as scheduler:
        scheduler.handlers[OWN] = adopt
        async with ApplicationMaster(MasterEndpoint(address=scheduler.address)) as master:
            workers = _Workers(scheduler, master, memory_mb, vcores)
            scheduler.add_plugin(workers)
            duties = [_obey(owner, workers), workers.replace_the_lost()]
            tasks = list(map(asyncio.create_task, duties))
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            failure = done.pop().exception()
            await master.finish(succeeded=not failure, diagnostics=str(failure or ""))
            for task in tasks:
                task.cancel()


async def _obey(owner: asyncio.Future[Any], workers: _Workers) -> None:
    try:
        comm = await asyncio.wait_for(owner, _OWNER_PATIENCE_S)
    except TimeoutError:
        raise HowdahError("the program that asked for this cluster never connected") from None
    with suppress(CommClosedError):
        while True:
            await workers.keep(set(await comm.read()))
