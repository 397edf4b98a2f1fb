"""Group commit: whatever is appended during one sync shares the next."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from howdah.common.errors import Standby


class Store(Protocol):
    """Local folders (`FolderStore`), or etcd (`SharedStore`)."""

    #: Another process may take the journal over. Then a write, even of no records, raises Standby.
    is_shared: bool

    @property
    def last_txid(self) -> int: ...
    def write(self, records: Sequence[bytes]) -> None: ...
    def roll(self) -> None: ...
    def records_after(self, txid: int) -> Iterator[tuple[int, bytes]]: ...
    def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None: ...


class Journal:
    """For one event loop, over a store that has been recovered."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.last_txid = self.synced_txid = store.last_txid
        self.rounds_begun = self._rounds_done = 0  # Of writing to the store.
        self._pending: list[bytes] = []
        self._sync: asyncio.Task[None] | None = None  # A failed one stays, and fails all after it.
        self._is_closed = False
        self._writer = ThreadPoolExecutor(1, "journal")

    def append(self, record: bytes) -> int:
        """Returns the record's txid. It reaches the disk once someone awaits `synced`."""
        self._pending.append(record)
        self.last_txid += 1
        return self.last_txid

    async def synced(self, txid: int | None = None) -> None:
        """Waits until that record, or by default everything appended so far, is durable.

        A shared store is asked even if nothing is new, so that no read is answered from a state
        that another writer has left behind.
        """
        if self.store.is_shared:
            await self.confirmed_since(self.rounds_begun)
            return
        wanted = self.last_txid if txid is None else min(txid, self.last_txid)
        while self.synced_txid < wanted:
            await self._next_round()

    async def confirmed_since(self, rounds_begun: int) -> None:
        """Waits until the store has accepted a round that began after that count was read."""
        while self._rounds_done <= rounds_begun:
            await self._next_round()

    async def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None:
        """Stores the state as of `txid` while appends go on. Another thread reads `chunks`."""
        await self.synced(txid)
        await asyncio.to_thread(self.store.save_checkpoint, txid, chunks)

    async def roll(self) -> None:
        """Syncs everything and seals the open segment: on request, and before stopping."""
        await self.synced()
        await asyncio.get_running_loop().run_in_executor(self._writer, self.store.roll)

    async def close(self) -> None:
        """For an active that steps down. It waits for the write in progress, and begins no more."""
        self._is_closed = True
        if self._sync:
            await asyncio.gather(self._sync, return_exceptions=True)
        self._writer.shutdown(wait=False)

    async def _next_round(self) -> None:
        if self._is_closed:
            raise Standby("the active has stepped down")
        self._sync = self._sync or asyncio.create_task(self._write_pending())
        await asyncio.shield(self._sync)  # One caller's hanging up must not cancel it for all.

    async def _write_pending(self) -> None:
        self.rounds_begun += 1
        batch, self._pending = self._pending, []
        await asyncio.get_running_loop().run_in_executor(self._writer, self.store.write, batch)
        self.synced_txid += len(batch)
        self._rounds_done += 1
        self._sync = None
