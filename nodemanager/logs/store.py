"""The log folder: `<application>/<container>/<name>`. Only regular files in it count as logs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from howdah.common.yarn import parse_container_id
from howdah.nodemanager import accounts, untrusted
from howdah.proto.nodemanager_pb2 import LogEntry, LogIndex

#: Of one container's files besides stdout and stderr, this many are served and gathered.
EXTRA_LOGS_MAX = 100
_STANDARD = ("stderr", "stdout")


class LogStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def applications(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("application_[0-9]*_[0-9]*"))

    def make_folder(self, application: str, container: str, uid: int | None = None) -> Path:
        folder = self._folder / application / container
        folder.mkdir(parents=True)
        accounts.give(folder, uid)
        accounts.let_through(folder.parent, uid)
        return folder

    def index(self, application: str) -> LogIndex:
        index = LogIndex()
        with suppress(FileNotFoundError), untrusted.open_folder(self._folder, application) as top:
            for container in sorted(os.listdir(top)):
                with suppress(OSError, ValueError):  # A container may have done anything here.
                    index.entries.extend(self._entries(application, container))
        return index

    def open(self, container: str, name: str) -> BinaryIO:
        return untrusted.open_file(self._folder, parse_container_id(container)[0], container, name)

    def size_bytes(self, container: str) -> int:
        with suppress(OSError, ValueError):  # It may have no folder yet.
            entries = self._entries(parse_container_id(container)[0], container)
            return sum(entry.size for entry in entries)
        return 0

    def tail(self, container: str, name: str, size_bytes: int) -> str:
        try:
            with self.open(container, name) as file:
                file.seek(max(file.seek(0, os.SEEK_END) - size_bytes, 0))
                return file.read(size_bytes).decode(errors="replace")
        except OSError:
            return ""

    def remove(self, application: str) -> None:
        untrusted.remove_trees(self._folder / application)

    def _entries(self, application: str, container: str) -> Iterator[LogEntry]:
        if parse_container_id(container)[0] != application:
            return
        with untrusted.open_folder(self._folder, application, container) as folder:
            with os.scandir(folder) as listing:
                extras = [entry.name for entry in islice(listing, EXTRA_LOGS_MAX + len(_STANDARD))]
            for name in sorted({*_STANDARD, *filter(str.isprintable, extras)}):
                with suppress(OSError), self.open(container, name) as file:
                    status = os.fstat(file.fileno())
                    yield LogEntry(
                        container=container,
                        name=name,
                        size=status.st_size,
                        modified_ms=status.st_mtime_ns // 1_000_000,
                    )
