"""Group commit: whatever is appended during one sync shares the next."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from howdah.common.journal.folders import FolderStore


class Journal:
    """For one event loop, over a store that has been recovered."""

    def __init__(self, store: FolderStore) -> None:
        self.store = store
        self.last_txid = self.synced_txid = store.last_txid
        self._pending: list[bytes] = []
        self._sync: asyncio.Task[None] | None = None  # A failed one stays, and fails all after it.
        self._writer = ThreadPoolExecutor(1, "journal")

    def append(self, record: bytes) -> int:
        """Returns the record's txid. It reaches the disk once someone awaits `synced`."""
        self._pending.append(record)
        self.last_txid += 1
        return self.last_txid

    async def synced(self, txid: int | None = None) -> None:
        """Waits until that record, or by default everything appended so far, is durable."""
        wanted = self.last_txid if txid is None else min(txid, self.last_txid)
        while self.synced_txid < wanted:
            self._sync = self._sync or asyncio.create_task(self._write_pending())
            await asyncio.shield(self._sync)  # One caller's hanging up must not cancel it for all.

    async def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None:
        """Stores the state as of `txid` while appends go on. Another thread reads `chunks`."""
        await self.synced(txid)
        await asyncio.to_thread(self.store.save_checkpoint, txid, chunks)

    async def roll(self) -> None:
        """Syncs everything and seals the open segment: on request, and before stopping."""
        await self.synced()
        await asyncio.get_running_loop().run_in_executor(self._writer, self.store.roll)

    async def _write_pending(self) -> None:
        batch, self._pending = self._pending, []
        await asyncio.get_running_loop().run_in_executor(self._writer, self.store.write, batch)
        self.synced_txid += len(batch)
        self._sync = None
