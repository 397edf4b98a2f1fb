"""The NameNode's process: recovers the state, then serves it."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import logging
from random import Random

from howdah.common.addresses import split_address
from howdah.common.daemon import Daemon
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.journal import Journal
from howdah.common.presence import lock_folder
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.common.settings.namenode import AUDIT_LOG, HEARTBEAT_INTERVAL_S
from howdah.namenode.audit import Audit
from howdah.namenode.checkpoints import Checkpointer
from howdah.namenode.core import Checkpoint, Core
from howdah.namenode.folders import name_folders
from howdah.namenode.server import ClientService, DatanodeService, Signal
from howdah.namenode.state import image
from howdah.namenode.state.editor import Clock
from howdah.proto import checkpoints_pb2, datanode_pb2, namenode_pb2

log = logging.getLogger(__name__)

TICK_S_MAX = 1.0
_M_MMAP_THRESHOLD = -3  # From glibc's malloc.h.
_LARGE_BUFFER_BYTES = 512 * 1024


async def serve(daemon: Daemon) -> None:
    _unmap_large_buffers_when_freed()
    config, reported = daemon.config, Signal()
    core, journal = _recover(daemon)
    gc.freeze()  # The collector need never look at the folders that were loaded.
    await journal.synced()
    checkpointer = Checkpointer(core, journal, config)
    audit = Audit(daemon.folder / "audit.log", config[AUDIT_LOG])
    clients = ClientService(core, journal, checkpointer, audit, config, reported)
    services = {
        service: handlers
        for protocols, handlers in (
            (namenode_pb2, clients),
            (datanode_pb2, DatanodeService(core, journal, config, reported)),
            (checkpoints_pb2, checkpointer),
        )
        for service in protocols.DESCRIPTOR.services_by_name.values()
    }
    try:
        async with (
            daemon.serving(services, split_address(config[NAMENODE_ADDRESS])[1]) as port,
            asyncio.TaskGroup() as tasks,
        ):
            daemon.ready(grpc=port)
            tasks.create_task(checkpointer.run())
            tasks.create_task(_tick(core, journal, min(config[HEARTBEAT_INTERVAL_S], TICK_S_MAX)))
    finally:
        await journal.roll()


def _unmap_large_buffers_when_freed() -> None:
    """Left to itself, glibc keeps the memory of every image that is loaded or saved."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BUFFER_BYTES)


def _recover(daemon: Daemon) -> tuple[Core, Journal]:
    store = FolderStore(name_folders(daemon.config, daemon.folder))
    for folder in store.folders:
        lock_folder(folder)
    survey = store.recover()
    state = image.load(survey.checkpoint_chunks())
    checkpoint = Checkpoint(state.txid, state.edit_count, state.time_ms)
    image.catch_up(state, survey)
    journal = Journal(store)
    core = Core(state, daemon.config, daemon.authority, journal.append, Clock(), Random())
    core.checkpoint = checkpoint if checkpoint.txid else core.checkpoint
    verb = "formatted" if survey.is_empty else "recovered"
    log.info("%s cluster %s, at record %d", verb, state.cluster_id, state.txid)
    return core, journal


async def _tick(core: Core, journal: Journal, interval_s: float) -> None:
    while True:
        await asyncio.sleep(interval_s)
        core.tick()
        await journal.synced()
