"""The NameNode as the failover shell sees it: a state that follows the journal, then leads."""

import asyncio
import gc
import logging
from collections.abc import Sequence
from functools import partial
from random import Random

from howdah.common.daemon import Daemon
from howdah.common.failover.post import Services
from howdah.common.journal.journal import Journal
from howdah.common.journal.survey import Survey
from howdah.common.settings.namenode import HEARTBEAT_INTERVAL_S
from howdah.namenode import checkpoints
from howdah.namenode.audit import Audit
from howdah.namenode.core import Checkpoint, Core
from howdah.namenode.metrics import read_metrics
from howdah.namenode.server import ClientService, DatanodeService, Signal
from howdah.namenode.standby import StandbyDatanodeService
from howdah.namenode.state import image
from howdah.namenode.state.editor import Clock
from howdah.proto import checkpoints_pb2, datanode_pb2, namenode_pb2

log = logging.getLogger(__name__)

TICK_S_MAX = 1.0
_CLIENTS = namenode_pb2.DESCRIPTOR.services_by_name.values()
_DATANODES = datanode_pb2.DESCRIPTOR.services_by_name["DatanodeProtocol"]
_CHECKPOINTS = checkpoints_pb2.DESCRIPTOR.services_by_name["Checkpoints"]
SERVICES = (*_CLIENTS, _DATANODES, _CHECKPOINTS)


class NameNode:
    def __init__(self, daemon: Daemon, audit: Audit, survey: Survey) -> None:
        self._daemon, self._config, self._audit = daemon, daemon.config, audit
        state = image.load(survey.checkpoint_chunks())
        checkpoint = Checkpoint(state.txid, state.edit_count, state.time_ms)
        image.catch_up(state, survey)
        self._core = Core(state, daemon.config, daemon.authority, None, Clock(), Random())
        self._core.checkpoint = checkpoint if checkpoint.txid else self._core.checkpoint
        self._replayed = Signal()
        gc.freeze()  # The collector need never look at the folders that were loaded.

    def follow(self) -> Services:
        return {_DATANODES: StandbyDatanodeService(self._core, self._config, self._replayed)}

    def replay(self, records: Sequence[bytes]) -> None:
        self._core.replay(records)
        self._replayed.notify()

    def lead(self, journal: Journal, epoch: int) -> Services:
        core, config, reported = self._core, self._config, Signal()
        verb = "recovered" if core.state.txid else "formatted"
        core.lead(journal.append)
        log.info("%s cluster %s, at record %d", verb, core.state.cluster_id, core.state.txid)
        self._journal = journal
        self._checkpointer = checkpointer = checkpoints.Checkpointer(core, journal, config)
        clients = ClientService(core, journal, checkpointer, self._audit, config, reported)
        return {
            **dict.fromkeys(_CLIENTS, clients),
            _DATANODES: DatanodeService(core, journal, config, reported, epoch),
            _CHECKPOINTS: checkpointer,
        }

    async def run(self) -> None:
        interval_s = min(self._config[HEARTBEAT_INTERVAL_S], TICK_S_MAX)
        with self._daemon.monitor.watching(partial(read_metrics, self._core)):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._checkpointer.run())
                while True:
                    await asyncio.sleep(interval_s)
                    self._core.tick()
                    await self._journal.synced()

    def wants_checkpoint(self) -> bool:
        return checkpoints.is_due(self._core, self._config)

    def image(self) -> tuple[int, list[bytes]]:
        return self._core.state.txid, image.dump(self._core.state)

    def checkpointed(self, txid: int) -> None:
        core = self._core
        if txid > core.checkpoint.txid:  # The count of edits is a little high: it only sets a pace.
            core.checkpoint = Checkpoint(txid, core.state.edit_count, core.clock.wall_ms())
