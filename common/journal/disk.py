"""The journal's whole use of the operating system, so that tests can cut the power."""

import os
from pathlib import Path
from typing import Protocol

from howdah.common import durable

_PADDING = bytes(256 * 1024)


class GrowingFile(Protocol):
    def append(self, data: bytes) -> None: ...
    def sync(self) -> None: ...
    def close(self) -> None: ...


class Disk:
    """Only what has been synced is sure to survive: content by the file, a name by its folder."""

    def make_folder(self, folder: Path) -> None:
        durable.make_folder(folder)

    def sync_folder(self, folder: Path) -> None:
        durable.sync_folder(folder)

    def names(self, folder: Path) -> list[str]:
        return os.listdir(folder) if durable.exists(folder) else []

    def read(self, path: Path) -> bytes:
        return path.read_bytes()

    def create(self, path: Path) -> GrowingFile:
        """Empties any file of that name. Zeros may follow what is appended."""
        return _PaddedFile(path)

    def trim_and_sync(self, path: Path, length: int) -> None:
        with path.open("r+b") as file:
            file.truncate(length)
            os.fsync(file.fileno())

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)


class _PaddedFile:
    """Grows ahead of its data, so that most syncs need no commit of the file system's own log."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._length = self._padded_length = 0

    def append(self, data: bytes) -> None:
        self._length += self._file.write(data)
        if self._length > self._padded_length:
            self._padded_length = self._length + self._file.write(_PADDING)
            self._file.seek(self._length)

    def sync(self) -> None:
        self._file.flush()
        os.fdatasync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._file.truncate(self._length)
