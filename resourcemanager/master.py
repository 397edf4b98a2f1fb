"""The ResourceManager as the failover shell sees it.

A standby holds nothing in memory. The journal is small, and containers are learnt from the nodes,
so taking over is the same as restarting from the member's folders.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.failover.post import Services
from howdah.common.journal.journal import Journal
from howdah.common.journal.survey import Survey
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.metrics import read_metrics
from howdah.resourcemanager.services import AdminService, ClientService, MasterService, NodeService
from howdah.resourcemanager.shell import Shell

SERVICES = pb.DESCRIPTOR.services_by_name


class Master:
    def __init__(
        self, daemon: Daemon, folders: Sequence[Path], reload: Callable[[], Config]
    ) -> None:
        self._daemon, self._folders, self._reload = daemon, folders, reload

    def follow(self) -> Services:
        return {}

    def replay(self, records: Sequence[bytes]) -> None:
        pass

    def lead(self, journal: Journal, epoch: int) -> Services:
        """With the settings as they are on disk now: the other member may have refreshed them."""
        shell = Shell(self._reload(), self._daemon.authority, journal, Survey(self._folders))
        self._shell = shell
        return {
            SERVICES["Clients"]: ClientService(shell),
            SERVICES["Masters"]: MasterService(shell),
            SERVICES["NodeTracker"]: NodeService(shell),
            SERVICES["Admin"]: AdminService(shell, self._reload),
        }

    async def run(self) -> None:
        with self._daemon.monitor.watching(partial(read_metrics, self._shell.core.state)):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._shell.keep_time())
                tasks.create_task(self._shell.keep_journal_short())

    def wants_checkpoint(self) -> bool:
        return False

    def image(self) -> tuple[int, list[bytes]]:
        """A checkpoint is a run of records too. The active's own leave out what is outdated."""
        survey = Survey(self._folders)
        return survey.last_txid, [*survey.checkpoint_chunks(), *(it for _, it in survey.records())]

    def checkpointed(self, txid: int) -> None:
        pass
