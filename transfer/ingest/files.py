"""Reads whole lines from files that grow, rotate and vanish, and knows how far it is in each.

A name means little, since rotation moves it, and an inode can be reused or truncated. So a
cursor is for the file that still has the bytes which it has passed.
"""

import logging
import os
import re
import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from fastcrc import crc32

from howdah.common.compression import codec_of
from howdah.common.errors import InvalidRequest, LimitExceeded

log = logging.getLogger(__name__)

READ_BYTES = 1024**2
LINE_BYTES_MAX = 64 * 1024**2
COMPLETED = ".COMPLETED"
_SAMPLE_BYTES = 1024
_QUIET_S = 5  # A file that is no longer the log, and has not changed for this long, is finished.
_SPOOLED_FILES_MAX = 200  # Open at once.
_ROTATED = r"([._-][0-9][0-9._T-]*|\.old)?"


class Cursor(NamedTuple):
    name: str  # For people.
    inode: int
    offset: int = 0
    head: int = 0  # The CRC32C of up to 1 KiB from the start, as far as the offset,
    tail: int = 0  # and that of as much before the offset.


class _Open:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor = os.open(path, os.O_RDONLY)
        self.cursor = Cursor(path.name, self.stat().st_ino)

    def stat(self) -> os.stat_result:
        return os.fstat(self.descriptor)

    def cursor_at(self, offset: int) -> Cursor:
        size = min(offset, _SAMPLE_BYTES)
        head, tail = (crc32.iscsi(os.pread(self.descriptor, size, at)) for at in (0, offset - size))
        return Cursor(self.path.name, self.cursor.inode, offset, head, tail)

    def has_passed(self, cursor: Cursor) -> bool:
        own = self.cursor_at(cursor.offset)
        return (own.head, own.tail) == (cursor.head, cursor.tail)

    def is_quiet(self) -> bool:
        return time.time() - self.stat().st_mtime > _QUIET_S

    def is_gone(self) -> bool:
        try:
            return self.path.stat().st_ino != self.cursor.inode
        except FileNotFoundError:
            return True

    def is_read(self) -> bool:
        return self.cursor.offset >= self.stat().st_size

    def read(self, *, is_finished: bool) -> bytes:
        """Whole lines. A last one without a line break waits, unless the file is finished."""
        offset, size = self.cursor.offset, READ_BYTES
        while b"\n" not in (data := os.pread(self.descriptor, size, offset)) and len(data) == size:
            if size >= LINE_BYTES_MAX:
                raise LimitExceeded(f"{self.path} has a line of over 64 MiB, at offset {offset}")
            size *= 2
        lines = data[: data.rfind(b"\n") + 1] or (data if is_finished else b"")
        if not lines:
            return b""
        after = self.cursor_at(offset + len(lines))
        if not self.has_passed(self.cursor):  # It was truncated just now.
            return b""
        self.cursor = after
        if not offset:  # Amid other files' lines, no reader would know it for a mark.
            lines = lines.removeprefix(BOM_UTF8)
        return lines if lines.endswith(b"\n") else lines + b"\n"


class Files:
    def __init__(self, path: Path, cursors: list[Cursor]) -> None:
        self._path = path
        self._open: dict[int, _Open] = {}  # By inode, oldest first.
        self._orphans = cursors  # Those whose file has not been found.

    @property
    def cursors(self) -> list[Cursor]:
        return [file.cursor for file in self._open.values()] + self._orphans

    @property
    def is_blocked(self) -> bool:
        """Whether what has been read should be stored without delay."""
        raise NotImplementedError

    def read(self, *, is_last: bool) -> Iterator[bytes]:
        """What there is now. `cursors` is always just past what has been given.

        `is_last` says that nothing more will be written, so that no line need wait.
        """
        raise NotImplementedError

    def release(self) -> None:
        """All that was read is stored, so finished files can go."""
        raise NotImplementedError

    def close(self) -> None:
        for file in list(self._open.values()):
            self._drop(file)

    def _new_files(self, paths: Iterator[Path]) -> Iterator[_Open]:
        """Oldest first, after those that a cursor is waiting for."""
        listed = []
        for path in paths:
            with suppress(FileNotFoundError):
                if S_ISREG((status := path.stat()).st_mode):
                    listed.append((status.st_mtime_ns, status.st_ino, path))
        known = {cursor.inode for cursor in self._orphans}
        for _, inode, path in sorted(listed, key=lambda item: (item[1] not in known, item)):
            if inode in self._open:
                self._open[inode].path = path
                continue
            try:
                file = _Open(path)
            except FileNotFoundError:
                continue
            if file.cursor.inode == inode:
                yield file
            else:  # Rotated since it was listed. The next look finds it.
                os.close(file.descriptor)

    def _adopt(self, file: _Open, *, by_inode: bool) -> bool:
        for cursor in self._orphans:
            if (cursor.inode == file.cursor.inode or not by_inode) and file.has_passed(cursor):
                self._orphans.remove(cursor)
                file.cursor = file.cursor_at(cursor.offset)
                return True
        return False

    def _drop(self, file: _Open) -> None:
        os.close(self._open.pop(file.cursor.inode).descriptor)


class RotatingLog(Files):
    """A log, and its older selves beside it: `app.log.1`, `app.log-20270102`."""

    def __init__(self, path: Path, cursors: list[Cursor]) -> None:
        super().__init__(path, cursors)
        self._finished: set[Cursor] = set()  # Orphans whose file was read to its end.

    @property
    def is_blocked(self) -> bool:
        # A restart could not read it again.
        return any(file.is_gone() for file in self._open.values())

    def read(self, *, is_last: bool) -> Iterator[bytes]:
        self._look()
        for file in sorted(
            self._open.values(), key=lambda it: (self._is_live(it), it.stat().st_mtime_ns)
        ):
            is_finished = is_last or (not self._is_live(file) and file.is_quiet())
            end = file.stat().st_size
            while file.cursor.offset < end and (lines := file.read(is_finished=is_finished)):
                yield lines

    def release(self) -> None:
        for file in list(self._open.values()):
            if file.is_gone() and file.is_read() and file.is_quiet():
                self._orphans.append(file.cursor)  # It may only have been renamed since the look.
                self._finished.add(file.cursor)
                self._drop(file)

    def _look(self) -> None:
        for file in self._open.values():
            if not file.has_passed(file.cursor):  # Truncated, perhaps after a copy was made.
                self._orphans.append(file.cursor)
                file.cursor = file.cursor_at(0)
        self._orphans = [cursor for cursor in self._orphans if cursor.offset]
        changed_ns = self._path.parent.stat().st_mtime_ns
        family = re.compile(re.escape(self._path.name) + _ROTATED)
        paths = (path for path in self._path.parent.iterdir() if family.fullmatch(path.name))
        found = list(self._new_files(paths))
        unknown = [file for file in found if not self._adopt(file, by_inode=True)]
        self._open |= {file.cursor.inode: file for file in found}
        is_settled = self._path.parent.stat().st_mtime_ns == changed_ns  # So no file was missed.
        for file in unknown:
            if self._is_live(file) or self._adopt(file, by_inode=False) or self._adopt_short(file):
                continue
            if self._may_be_a_copy(file):
                is_settled &= file.is_read()
                self._drop(file)
        if is_settled:
            self._forget_orphans()

    def _forget_orphans(self) -> None:
        for cursor in set(self._orphans) - self._finished:
            log.warning(
                "%s is gone: any lines past its offset %d are lost", cursor.name, cursor.offset
            )
        self._orphans, self._finished = [], set()

    def _adopt_short(self, copy: _Open) -> bool:
        """The log was read past the point where it had been copied, and then truncated."""
        size = copy.stat().st_size
        for cursor in self._orphans:
            if size < cursor.offset and cursor.head == copy.cursor_at(cursor.offset).head:
                self._orphans.remove(cursor)
                copy.cursor = copy.cursor_at(size)
                return True
        return False

    def _may_be_a_copy(self, file: _Open) -> bool:
        """Of a log that is yet to be truncated. Until then, its lines are the log's."""
        whole = file.cursor_at(file.stat().st_size)
        live = [each for each in self._open.values() if self._is_live(each)]
        was_truncated = any(not each.has_passed(each.cursor) for each in live)
        return was_truncated or any(each.has_passed(whole) for each in live)

    def _is_live(self, file: _Open) -> bool:
        return file.path == self._path and not file.is_gone()


class Spool(Files):
    """A folder in which whole files are put. Each is renamed once its lines are stored."""

    _is_last = False
    _backlog: Iterator[_Open] | None = None  # A long one is listed only once.

    @property
    def is_blocked(self) -> bool:
        return len(self._open) >= _SPOOLED_FILES_MAX

    def read(self, *, is_last: bool) -> Iterator[bytes]:
        self._is_last = is_last
        self._backlog = self._backlog or self._new_files(filter(_is_spooled, self._path.iterdir()))
        for file in self._backlog:
            self._adopt(file, by_inode=True)
            self._open[file.cursor.inode] = file
            if self.is_blocked:
                break
        else:
            self._backlog = None
        self._orphans = []
        for file in list(self._open.values()):
            if codec_of(file.path.name):
                raise InvalidRequest(f"{file.path} is compressed; unpack it, or take it away")
            if not file.has_passed(file.cursor):  # Another was copied over it.
                file.cursor = file.cursor_at(0)
            while lines := file.read(is_finished=is_last or file.is_quiet()):
                yield lines

    def release(self) -> None:
        for file in list(self._open.values()):
            if file.is_read() and (self._is_last or file.is_quiet()):
                if not file.is_gone():
                    file.path.rename(f"{file.path}{COMPLETED}")
                self._drop(file)


def _is_spooled(path: Path) -> bool:
    return not path.name.startswith((".", "_")) and not path.name.endswith((COMPLETED, ".tmp"))
