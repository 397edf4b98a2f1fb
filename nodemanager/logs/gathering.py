"""Copies ended applications' logs into the file system, and deletes them there in time."""

import asyncio
import logging
import posixpath
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.yarn import log_format
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, InvalidRequest, describe
from howdah.common.settings import nodemanager as settings
from howdah.common.settings.cluster import SUPERUSER
from howdah.common.yarn import parse_application_id
from howdah.nodemanager.logs.store import LogStore
from howdah.nodemanager.threads import detached
from howdah.proto.nodemanager_pb2 import LogEntry

log = logging.getLogger(__name__)

_COPY_BYTES = 1024 * 1024
_SWEEP_INTERVAL_S_MAX = 3600


class Gatherer:
    """Writes as the superuser, into a folder that is closed to others' writing.

    So nobody can forge logs or take a folder's name first, and a quota or a revoked token does
    not cost a user the logs that explain it.
    """

    def __init__(
        self, store: LogStore, config: Config, node: str, connect: Callable[[], BaseFileSystem]
    ) -> None:
        self._store = store
        self._config = config
        self._node = node
        self._connect = connect
        self._turn = asyncio.Lock()  # One at a time leaves the disks and threads to containers.

    async def gather(self, application: str, user: str) -> bool:
        """Whether the logs are now safe in the file system."""
        if not self._config[settings.GATHER_LOGS]:
            return False
        try:
            async with self._turn:
                await detached(self._upload, application, user)
        except EXPECTED as error:
            log.warning("cannot gather the logs of %s yet: %s", application, describe(error))
            return False
        return True

    async def sweep_forever(self) -> None:
        retained_s = self._config[settings.GATHERED_LOGS_RETAINED_S]
        while self._config[settings.GATHER_LOGS]:
            # At random, so that a thousand nodes do not sweep together.
            await asyncio.sleep(random.uniform(0.5, 1) * min(retained_s + 1, _SWEEP_INTERVAL_S_MAX))
            try:
                await detached(self.sweep, time.time() - retained_s)
            except EXPECTED as error:
                log.warning("cannot delete old logs: %s", describe(error))

    def sweep(self, before_s: float) -> None:
        with self._connect() as filesystem, suppress(FileNotFoundError):
            folders = filesystem.listdir(log_format.gathered_folder(self._config, ""))
            old = [
                folder.path
                for folder in folders
                if _is_application(folder.name) and folder.modified_ms < before_s * 1000
            ]
            filesystem.delete_many(old, recursive=True)

    def _upload(self, application: str, user: str) -> None:
        index = self._store.index(application)
        folder = log_format.gathered_folder(self._config, application)
        path = posixpath.join(folder, log_format.gathered_name(self._node))
        partial = f"{path}.{time.time_ns()}.partial"  # An earlier try may hold a lease on its own.
        with self._connect() as filesystem:
            if filesystem.exists(path):  # From before a crash, which left only some logs here.
                return
            filesystem.mkdirs(folder, permission=0o755)
            with filesystem.open(partial, "xb", permission=0o600) as file:
                position = 0
                for entry in index.entries:
                    entry.position = position
                    position += self._append(entry, file)
                file.write(log_format.pack_index(index))
            if user and user != self._config[SUPERUSER]:
                filesystem.chown(partial, user)
            filesystem.rename(partial, path)

    def _append(self, entry: LogEntry, gathered: BinaryIO) -> int:
        entry.dropped = max(entry.size - self._config[settings.GATHERED_LOG_BYTES_MAX], 0)
        with self._store.open(entry.container, entry.name) as file:
            file.seek(entry.dropped)
            while data := file.read(min(entry.size - file.tell(), _COPY_BYTES)):
                gathered.write(data)
            entry.size = file.tell()
        return entry.size - entry.dropped


def _is_application(name: str) -> bool:
    try:
        return bool(parse_application_id(name))
    except InvalidRequest:
        return False
