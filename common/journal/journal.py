"""Group commit: whatever is appended during one sync shares the next."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Protocol

from howdah.common.errors import Standby

#: A local disk that syncs faster than this is waited for in place, since handing a write to a
#: thread and back costs more than such a sync.
QUICK_WRITE_S = 0.0005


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
        #: For the round that is due or under way, if there is one. Each caller has its own, so
        #: that one's hanging up cancels nothing for the rest.
        self._waiters: list[asyncio.Future[None]] = []
        self._failure: Exception | None = None  # It fails every round after it.
        self._is_store_quick = False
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
        await self._loop.run_in_executor(self._writer, self.store.roll)

    async def close(self) -> None:
        """For an active that steps down. It waits for the write in progress, and begins no more."""
        self._is_closed = True
        if self._waiters:
            await self._end_of_round()
        self._writer.shutdown(wait=False)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Asking for it is a system call."""
        return asyncio.get_running_loop()

    def _next_round(self) -> asyncio.Future[None]:
        if self._failure:
            raise self._failure
        if self._is_closed:
            raise Standby("the active has stepped down")
        if not self._waiters:
            self._loop.call_soon(self._begin_round)
        return self._end_of_round()

    def _end_of_round(self) -> asyncio.Future[None]:
        self._waiters.append(self._loop.create_future())
        return self._waiters[-1]

    def _begin_round(self) -> None:
        self.rounds_begun += 1
        batch, self._pending = self._pending, []
        if self._is_store_quick:
            self._end_round(len(batch), self._write(batch))
        else:
            write = self._loop.run_in_executor(self._writer, self._write, batch)
            write.add_done_callback(lambda _: self._end_round(len(batch), write.result()))

    def _write(self, batch: list[bytes]) -> Exception | None:
        began_s = time.monotonic()
        try:
            self.store.write(batch)
        except Exception as error:
            return error
        is_quick = time.monotonic() - began_s < QUICK_WRITE_S
        self._is_store_quick = is_quick and not self.store.is_shared
        return None

    def _end_round(self, record_count: int, failure: Exception | None) -> None:
        waiters, self._waiters, self._failure = self._waiters, [], failure
        if not failure:
            self.synced_txid += record_count
            self._rounds_done += 1
        for waiter in waiters:
            if not waiter.cancelled():
                waiter.set_result(None)  # After a failure it asks again, and is refused.
