"""Keeps what has been fetched, within a size, and fetches each thing once however many ask."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from pathlib import Path

from howdah.nodemanager import accounts, untrusted
from howdah.nodemanager.threads import detached

#: Makes a file or folder at this path, and returns its size in bytes. It runs on a thread.
Fetch = Callable[[Path], int]

_FETCHES_MAX = 4
_ENTRIES_MAX = 4096


class _Entry:
    def __init__(self, folder: Path, holder: str) -> None:
        self.folder = folder
        self.holder = holder
        self.is_released = False
        self.path = folder / "content"
        self.users = 0
        self.size_bytes = 0
        self.fetching: asyncio.Future[None]
        self._as_fetched: tuple[int, ...] | None = None

    def fill(self, fetch: Fetch) -> None:
        accounts.make_passable(self.folder.parent)
        self.folder.mkdir(mode=0o700)
        try:
            self.size_bytes = fetch(self.path)
        except Exception:
            untrusted.remove_trees(self.folder)
            raise
        self._as_fetched = self._signature()

    @property
    def is_spoilt(self) -> bool:
        """Its fetch failed, or it has since been deleted or written to."""
        if not self.fetching.done():
            return False
        return self._as_fetched is None or self._as_fetched != self._signature()

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self.path.lstat()
        except OSError:
            return None
        return () if self.path.is_dir() else (status.st_size, status.st_mtime_ns)


class Cache:
    """What is in use is never deleted, so the size can be passed while containers run."""

    def __init__(self, bytes_max: int) -> None:
        self._bytes_max = bytes_max
        self._entries: dict[Hashable, _Entry] = {}  # Oldest use first.
        self._numbers = itertools.count()
        self._turns = asyncio.Semaphore(_FETCHES_MAX)

    @asynccontextmanager
    async def use(
        self, disk: Path, key: Hashable, fetch: Fetch, holder: str = ""
    ) -> AsyncIterator[Path]:
        """`key` must say who may have the thing, and which version of it this is.

        With a `holder`, it is kept only until that is released.
        """
        key = (disk, key, holder)
        entry = self._entries.pop(key, None)
        if entry and entry.is_spoilt:
            self._discard_if_unused(entry)
            entry = None
        if not entry:
            entry = _Entry(disk / "cache" / str(next(self._numbers)), holder)
            entry.fetching = asyncio.create_task(self._fill(entry, fetch))
            entry.fetching.add_done_callback(lambda _: self._trim())
        self._entries[key] = entry
        entry.users += 1
        try:
            await asyncio.shield(entry.fetching)
            yield entry.path
        finally:
            entry.users -= 1
            if self._entries.get(key) is entry and entry.is_spoilt:
                del self._entries[key]
            if self._entries.get(key) is not entry:
                self._discard_if_unused(entry)
            self._trim()

    def release(self, holder: str) -> None:
        for entry in self._entries.values():
            entry.is_released |= entry.holder == holder
        self._trim()

    async def _fill(self, entry: _Entry, fetch: Fetch) -> None:
        async with self._turns:
            await detached(entry.fill, fetch)

    def _trim(self) -> None:
        size_bytes = sum(entry.size_bytes for entry in self._entries.values())
        for key, entry in list(self._entries.items()):
            is_full = size_bytes > self._bytes_max or len(self._entries) > _ENTRIES_MAX
            if (is_full or entry.is_released) and not entry.users and entry.fetching.done():
                size_bytes -= self._entries.pop(key).size_bytes
                self._discard_if_unused(entry)

    def _discard_if_unused(self, entry: _Entry) -> None:
        if not entry.users:
            asyncio.get_running_loop().run_in_executor(None, untrusted.remove_trees, entry.folder)
