"""This node's applications and containers: obeys commands, and keeps what is to be reported."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

from howdah.common.daemon import Daemon
from howdah.common.errors import describe
from howdah.common.monitoring.monitor import Metric, Problem, Readings
from howdah.common.settings import nodemanager as settings
from howdah.nodemanager import untrusted
from howdah.nodemanager.application import Application
from howdah.nodemanager.container import MB, ContainerRun
from howdah.nodemanager.disks import Disks
from howdah.nodemanager.logs.gathering import Gatherer
from howdah.nodemanager.logs.store import LogStore
from howdah.nodemanager.processes.memory import MemoryMeter
from howdah.nodemanager.starter import Starter
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2
from howdah.proto.yarn_pb2 import ContainerStatus

log = logging.getLogger(__name__)

#: The client has the job's result to print first, and reads any logs from the nodes meanwhile.
_GATHER_DELAY_S = 1.0
_GATHER_PAUSE_S_MAX = 300.0
_INTERVAL_S_MIN = 0.01
_LOG_CHECK_INTERVAL_S = 1.0


class Node:
    def __init__(self, daemon: Daemon, tasks: asyncio.TaskGroup) -> None:
        config = self._config = daemon.config
        self._authority = daemon.authority
        self._tasks = tasks
        self._disks = Disks(
            [_own_folder(daemon, folder) for folder in config[settings.LOCAL_DIRS]],
            _own_folder(daemon, config[settings.LOG_DIR]),
            config[settings.DISK_FREE_MB_MIN],
        )
        self._disks.check()
        self.logs = LogStore(self._disks.log_folder)
        self.starter = Starter(daemon, self._disks, self.logs)
        connect = partial(self.starter.connect, daemon.credentials)
        self._gatherer = Gatherer(self.logs, config, daemon.node, connect)

        self.applications = {name: Application(name) for name in self.logs.applications()}
        self.unreported: list[ContainerStatus] = []
        self.has_news = asyncio.Event()  # Of an ended container, or of the condition.
        self.is_drained = asyncio.Event()
        self._is_draining = False
        self._runs: dict[str, ContainerRun] = {}
        self._has_runs = asyncio.Event()
        #: The containers' tasks, until their files are deleted too, by application. One stays a
        #: key for as long as a drain must wait for it.
        self._busy: dict[str, set[asyncio.Task[None]]] = {}

    @property
    def condition(self) -> pb.NodeCondition:
        return pb.NodeCondition(problem=self._disks.problem, is_draining=self._is_draining)

    @property
    def running(self) -> list[yarn_pb2.Container]:
        return [run.container for run in self._runs.values()]

    def read_metrics(self) -> Readings:
        granted = [container.resource for container in self.running]
        memory_bytes = sum(resource.memory_mb for resource in granted) * 1024 * 1024
        yield Metric("node_containers", "Running containers.", len(granted))
        yield Metric("node_memory_bytes", "The memory granted to them.", memory_bytes)
        yield Metric("node_cores", "The cores granted to them.", sum(it.vcores for it in granted))
        if self._disks.problem:
            yield Problem(self._disks.problem)

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        return [
            self.starter.launcher.keep_warm(),
            asyncio.to_thread(untrusted.remove_trees, *self._disks.leftovers),
            self._watch_memory(),
            self._watch_logs(),
            self._watch_disks(),
            self._gatherer.sweep_forever(),
        ]

    def obey(self, command: pb.Command) -> None:
        match command.WhichOneof("kind"):
            case "launch":
                self._launch(command.launch)
            case "stop" if run := self._runs.get(command.stop.container):
                run.stop(command.stop.ending, command.stop.diagnostics)
            case "clean_up" if application := self.applications.get(command.clean_up.application):
                application.user = command.clean_up.user or application.user
                if not application.has_ended:
                    application.has_ended = True
                    self._tasks.create_task(self._retire(application))
            case "renewal" if application := self.applications.get(command.renewal.application):
                try:
                    application.renew(command.renewal.token)
                except OSError as error:
                    log.warning("cannot renew %s's token: %s", application.id, describe(error))
            case "revocation":
                self._authority.revoke(command.revocation.user, command.revocation.issued_until_ms)

    def drain(self) -> None:
        """Takes nothing new. `is_drained` is set once no application needs this node."""
        log.info("draining: waiting for %d applications", len(self._busy))
        self._is_draining = True
        self.has_news.set()
        self._note_progress_of_drain()

    async def shut_down(self) -> None:
        """Returns once no container's process is left."""
        for run in self._runs.values():
            run.stop(yarn_pb2.NODE_LOST, "the NodeManager shut down")
        if lives := set().union(*self._busy.values()):
            await asyncio.wait(lives)

    def _launch(self, launch: pb.Launch) -> None:
        container = launch.container
        application = self.applications.setdefault(
            container.application, Application(container.application)
        )
        if container.id in self._runs or container.id in application.ended:
            return
        application.user = launch.user
        held = AsyncExitStack()
        run = ContainerRun(container, self.starter.start(launch, application, held))
        self._runs[container.id] = run
        self._has_runs.set()
        life = self._tasks.create_task(self._see_through(run, application, held))
        lives = self._busy.setdefault(application.id, set())
        lives.add(life)
        life.add_done_callback(lives.discard)

    async def _see_through(
        self, run: ContainerRun, application: Application, held: AsyncExitStack
    ) -> None:
        async with held:
            status = await run.outcome(self.logs)
            if status.ending == yarn_pb2.LAUNCH_FAILED:
                await self._check_disks()
                folder = application.folder
                if self._disks.problem or (folder and self._disks.is_broken(folder.parent)):
                    status.ending = yarn_pb2.NODE_LOST  # Another node may well run it.
            del self._runs[run.container.id]
            application.ended[run.container.id] = status
            self.unreported.append(status)
            self.has_news.set()
            ending = yarn_pb2.Ending.Name(status.ending)
            log.info("%s: %s, %r", run.container.id, ending, status.diagnostics[:300])

    async def _retire(self, application: Application) -> None:
        for run in self._runs.values():
            if run.container.application == application.id:
                run.stop(yarn_pb2.RELEASED, "its application ended")
        if lives := self._busy.get(application.id):
            await asyncio.wait(lives)
        folder, application.folder = application.folder, None
        application.ended.clear()
        self.starter.cache.release(application.id)
        if folder:
            await asyncio.to_thread(untrusted.remove_trees, folder)
        await self._gather_or_outwait(application)
        del self.applications[application.id]
        await asyncio.to_thread(self.logs.remove, application.id)

    async def _gather_or_outwait(self, application: Application) -> None:
        give_up_at = time.monotonic() + self._config[settings.LOCAL_LOGS_RETAINED_S]
        pause_s = _GATHER_DELAY_S
        while True:
            await asyncio.sleep(pause_s)
            is_gathered = await self._gatherer.gather(application.id, application.user)
            self._busy.pop(application.id, None)
            self._note_progress_of_drain()
            left_s = give_up_at - time.monotonic()
            if is_gathered or left_s <= 0:
                return
            pause_s = min(pause_s * 2, _GATHER_PAUSE_S_MAX, left_s)

    def _note_progress_of_drain(self) -> None:
        if self._is_draining and not self._busy:
            self.is_drained.set()

    async def _pause(self, interval_s: float) -> None:
        """And first, for as long as no container runs."""
        if not self._runs:
            self._has_runs.clear()
            await self._has_runs.wait()
        await asyncio.sleep(interval_s)

    async def _watch_memory(self) -> None:
        meter = MemoryMeter()
        interval_s = max(self._config[settings.MEMORY_CHECK_INTERVAL_S], _INTERVAL_S_MIN)
        while self._config[settings.MEMORY_CHECK_ENABLED]:
            await self._pause(interval_s)
            runs = {run.process.keeper_pid: run for run in self._runs.values() if run.process}
            limits = {pid: run.container.resource.memory_mb * MB for pid, run in runs.items()}
            # Not on a thread, where it could queue behind slow disks. /proc never waits for one.
            for excess in meter.look(limits) if limits else ():
                runs[excess.keeper_pid].stop_for(excess)

    async def _watch_logs(self) -> None:
        limit = settings.CONTAINER_LOG_BYTES_MAX
        while True:
            await self._pause(_LOG_CHECK_INTERVAL_S)
            for run in list(self._runs.values()):
                size_bytes = await asyncio.to_thread(self.logs.size_bytes, run.container.id)
                if size_bytes > self._config[limit]:
                    why = f"the container's logs grew to {size_bytes:,} bytes"
                    run.stop(yarn_pb2.EXITED, f"{why}: print less, or raise {limit.key}")

    async def _watch_disks(self) -> None:
        while True:
            await asyncio.sleep(max(self._config[settings.DISK_CHECK_INTERVAL_S], _INTERVAL_S_MIN))
            await self._check_disks()

    async def _check_disks(self) -> None:
        disks, before = self._disks, self._disks.faults
        await asyncio.to_thread(disks.check)
        if disks.faults.keys() != before.keys():
            self.has_news.set()
        for run in self._runs.values():
            folder = self.applications[run.container.application].folder
            if folder and disks.is_broken(folder.parent):
                run.stop(yarn_pb2.NODE_LOST, disks.faults[folder.parent].reason)


def _own_folder(daemon: Daemon, setting: str) -> Path:
    """Nodes on one machine have the same settings, and must not share a folder."""
    path = Path(setting).expanduser()
    return path / daemon.node if path.is_absolute() else daemon.folder / path
