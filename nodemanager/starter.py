"""Takes a launch from the ResourceManager's command to a running process."""

import asyncio
import itertools
import logging
import os
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.yarn.container import Container
from howdah.common.daemon import Daemon
from howdah.common.security.credentials import Credentials
from howdah.common.settings import nodemanager as settings
from howdah.nodemanager import accounts, environment, untrusted
from howdah.nodemanager.application import HOME, OUTPUTS, Application
from howdah.nodemanager.disks import Disks
from howdah.nodemanager.localizer.cache import Cache
from howdah.nodemanager.localizer.localizer import Localizer
from howdah.nodemanager.logs.store import LogStore
from howdah.nodemanager.processes.launcher import Launcher, Process
from howdah.nodemanager.processes.program import Program
from howdah.proto.resourcemanager_pb2 import Launch

log = logging.getLogger(__name__)


class Starter:
    def __init__(self, daemon: Daemon, disks: Disks, logs: LogStore) -> None:
        config = daemon.config
        self.accounts = accounts.Accounts(config, disks.folders)
        if self.accounts.obstacle:
            log.info("taking only the owner's applications: %s", self.accounts.obstacle)
        self.cache = Cache(config[settings.CACHE_MB] * 1024 * 1024)
        self.launcher = Launcher(
            config[settings.PRELOAD],
            environment.inherited_environment(config),
            daemon.folder / "warm-parent.log",
        )
        self._localizer = Localizer(self.cache, config[settings.RESOURCE_BYTES_MAX])
        self._config = environment.container_config(daemon)
        self._trusted_pem = daemon.credentials.trusted_pem
        self._disks = disks
        self._logs = logs
        self._numbers = itertools.count()

    async def start(
        self, launch: Launch, application: Application, held: AsyncExitStack
    ) -> Process:
        """Closing `held` deletes the container's files. Do so once it has ended, however it did."""
        uid = self.accounts.uid_of(launch.user)
        context = launch.context
        environment.check_launch(context)
        folder = self._settle(application, launch.token, uid)
        container = self._describe(launch, folder, uid)
        # Short, since a Unix socket made in it must fit in 108 bytes.
        temporary = folder.parent / f"t{next(self._numbers)}"
        held.push_async_callback(
            asyncio.to_thread, untrusted.remove_trees, container.work_folder, temporary
        )
        container.work_folder.mkdir()
        temporary.mkdir()
        await self._localizer.localize(
            context.resources,
            container.work_folder,
            user=launch.user,
            disk=folder.parent,
            connect=partial(self.connect, Credentials(launch.token, self._trusted_pem)),
            held=held,
            application=application.id,
            uid=uid,
        )
        for own in (container.work_folder, temporary):
            accounts.give(own, uid)
        program = Program(
            command=context.command,
            entry_point=context.entry_point,
            arguments=list(context.arguments),
            environment=environment.container_environment(
                self._config, container, context, folder / HOME, temporary
            ),
            work_folder=str(container.work_folder),
            log_folder=str(container.log_folder),
            vcores=container.vcores,
            grace_s=self._config[settings.STOP_GRACE_S],
            uid=uid,
        )
        return await self.launcher.launch(program)

    def connect(self, credentials: Credentials) -> BaseFileSystem:
        """Only the cluster's: a `file:` URI would be read with the NodeManager's own rights."""
        from howdah.client.hdfs.filesystem import FileSystem

        return FileSystem(config=self._config, credentials=credentials)

    def _settle(self, application: Application, token: str, uid: int | None) -> Path:
        folder = application.folder
        if folder and os.path.isdir(folder) and not self._disks.is_broken(folder.parent):
            application.renew(token)
            return folder
        return application.settle(self._disks.choose(), self._config, token, uid)

    def _describe(self, launch: Launch, folder: Path, uid: int | None) -> Container:
        granted = launch.container
        return Container(
            id=granted.id,
            application_id=granted.application,
            attempt=granted.attempt,
            user=launch.user,
            node=granted.node.name,
            memory_mb=granted.resource.memory_mb,
            vcores=granted.resource.vcores,
            work_folder=folder / granted.id,
            log_folder=self._logs.make_folder(granted.application, granted.id, uid),
            outputs_folder=folder / OUTPUTS,
            shuffle_address=granted.node.services["shuffle"],
        )
