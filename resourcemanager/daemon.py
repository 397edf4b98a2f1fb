"""The ResourceManager's process."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from howdah.common.addresses import split_address
from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.journal.folders import FolderStore
from howdah.common.settings.cluster import RESOURCEMANAGER_ADDRESS
from howdah.common.settings.resourcemanager import JOURNAL_FOLDERS
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.services import AdminService, ClientService, MasterService, NodeService
from howdah.resourcemanager.shell import Shell


async def serve(daemon: Daemon) -> None:
    config = daemon.config
    folders = [daemon.folder / name for name in config[JOURNAL_FOLDERS] or ["journal"]]
    shell = Shell(config, daemon.authority, FolderStore(folders))
    await shell.journal.synced()
    named = pb.DESCRIPTOR.services_by_name
    services = {
        named["Clients"]: ClientService(shell),
        named["Masters"]: MasterService(shell),
        named["NodeTracker"]: NodeService(shell),
        named["Admin"]: AdminService(shell, _reloader(config)),
    }
    _, port = split_address(config[RESOURCEMANAGER_ADDRESS])
    try:
        async with daemon.serving(services, port) as port, asyncio.TaskGroup() as tasks:
            tasks.create_task(shell.keep_time())
            tasks.create_task(shell.keep_journal_short())
            daemon.ready(rpc=port)
    finally:
        await shell.journal.roll()


def _reloader(config: Config) -> Callable[[], Config]:
    """Reads cluster.yaml anew, under whatever the command line had set over it."""
    stored = Config.load(config.home).values
    overrides = {key: value for key, value in config.values.items() if stored.get(key) != value}
    return lambda: Config.load(config.home).override(overrides)
