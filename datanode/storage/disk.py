"""Every call that changes a disk or makes a change durable, so that tests can cut the power."""

import ctypes
import os
from pathlib import Path

from howdah.common import durable
from howdah.common.transport import Buffer

_SYNC_FILE_RANGE_WRITE = 2
_libc = ctypes.CDLL(None, use_errno=True)


class Disk:
    def create(self, path: str) -> int:
        return os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)

    def write(self, descriptor: int, data: Buffer, offset: int) -> None:
        written = os.pwrite(descriptor, data, offset)
        while written < len(data):
            written += os.pwrite(descriptor, data[written:], offset + written)

    def truncate(self, descriptor: int, length: int) -> None:
        os.ftruncate(descriptor, length)

    def rename(self, old: str, new: str) -> None:
        os.rename(old, new)

    def remove(self, path: str) -> None:
        os.unlink(path)

    def make_folder(self, path: str) -> None:
        durable.make_folder(Path(path))

    def start_writeback(self, descriptor: int, offset: int, length: int) -> None:
        """Only a hint, so that a later sync finds little left to do."""
        span = ctypes.c_int64(offset), ctypes.c_int64(length)
        _libc.sync_file_range(descriptor, *span, _SYNC_FILE_RANGE_WRITE)

    def sync(self, descriptor: int) -> None:
        os.fdatasync(descriptor)

    def sync_folder(self, path: str) -> None:
        durable.sync_folder(path)

    def sync_everything(self, descriptor: int) -> None:
        """The whole file system. Raises if any write to it failed since `descriptor` was opened."""
        if _libc.syncfs(descriptor):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code))
