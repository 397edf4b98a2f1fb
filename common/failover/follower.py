"""Keeps a member's state in memory, its folders and etcd in step with one another."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from howdah.common.errors import NotFound, Unavailable
from howdah.common.failover import history
from howdah.common.failover.post import Master, Post
from howdah.common.failover.shelf import Shelves
from howdah.common.journal.etcd_tail import EtcdTail, Head, View
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.journal import Journal
from howdah.common.journal.shared import Mirror
from howdah.common.journal.survey import Survey
from howdah.common.rpc.channel import AsyncChannel

log = logging.getLogger(__name__)

#: Few enough that the standby answers calls in between.
_RECORDS_PER_REPLAY = 1000


class Follower:
    """`others` are the shelves elsewhere. `on_load` hears of each new `master`."""

    def __init__(
        self,
        post: Post,
        number: int,
        tail: EtcdTail,
        others: Mapping[str, AsyncChannel],
        on_load: Callable[[Master], object],
    ) -> None:
        self._post, self._number, self._tail = post, number, tail
        self._others, self._on_load = others, on_load
        self.mirror = Mirror(FolderStore(post.folders))
        self.mirror.folders.recover()
        self.master: Master
        self.txid = 0  # The last record that `master` has replayed.
        self._history = history.recorded(post.folders)
        self._has_joined = False
        self._trimmed_txid = self._loads = self._compared_epoch = 0

    def find_shelf(self, name: str) -> Mirror:
        if name != self._shelf_name:
            raise NotFound(f"this {self._post.title} does not follow {name!r}")
        return self.mirror

    async def load(self) -> None:
        """Replaces `master` with what the folders hold."""
        self._loads += 1
        self.txid, self.master = await asyncio.to_thread(self.mirror.read, self._load)
        self._on_load(self.master)
        if self._loads > 1:  # The old one may have hidden its objects from the collector.
            gc.unfreeze()
            await asyncio.to_thread(gc.collect)
            gc.freeze()

    async def catch_up(self) -> View:
        """Replays all that etcd has committed so far. Raises Unavailable if it cannot."""
        view = await asyncio.to_thread(self._tail.look)
        if view.head is None:
            await self._seed()
            return await self.catch_up()
        if view.head.history == self._history and view.head.epoch != self._compared_epoch:
            await asyncio.to_thread(self._compare_last_record, view.head)
        if not self._has_joined or view.head.history != self._history or view.head.txid < self.txid:
            self._join(view.head)
        while self.txid < view.head.txid:
            try:
                await self._replay(view.head.txid)
            except NotFound as gap:
                log.info("%s, so a checkpoint is needed", gap)
                if self.mirror.folders.last_txid <= self.txid:
                    await self._shelves.fetch(self.txid)
                await self.load()
        return view

    async def checkpoint(self, journal: Journal | None = None) -> None:
        """The active passes its journal, since its state may be ahead of etcd."""
        txid, chunks = self.master.image()
        if journal:
            await journal.synced(txid)
        await asyncio.to_thread(self.mirror.save_checkpoint, txid, chunks)
        log.info("took the checkpoint of record %d", txid)

    async def trim(self) -> None:
        """Copies the newest checkpoint to a second host, and drops what it covers from etcd."""
        if self._has_joined and self.mirror.folders.checkpoint_txid > self._trimmed_txid:
            self.master.checkpointed(self.mirror.folders.checkpoint_txid)
            txid = await self._shelves.share()
            await asyncio.to_thread(self._tail.trim, txid)
            self._trimmed_txid = txid

    async def make_room(self) -> None:
        """For a standby that finds etcd full."""
        if self.txid > self.mirror.folders.checkpoint_txid:
            await self.checkpoint()
        await self.trim()
        await asyncio.to_thread(self._tail.etcd.make_room)

    @property
    def _shelf_name(self) -> str:
        return f"{self._post.journal}-{self._history}"

    @property
    def _shelves(self) -> Shelves:
        address = self._post.addresses[self._number - 1]
        return Shelves(self._shelf_name, self.mirror, address, self._others)

    def _load(self, survey: Survey) -> tuple[int, Master]:
        return survey.last_txid, self._post.load(survey)

    async def _seed(self) -> None:
        """Only the first member may, so an empty newcomer never formats over its elder's data."""
        history.require_fit_to_seed(self._post.folders)
        if self._number != 1:
            raise Unavailable(f"it waits for the first start of {self._post.addresses[0]}")
        if self.txid:
            await self.checkpoint()
        await asyncio.to_thread(self._tail.seed, time.time_ns() // 1_000_000, self.txid)

    def _compare_last_record(self, head: Head) -> None:
        """An etcd that was set back and written to again has other records under the same txids.

        If etcd has dropped ours, a checkpoint is about to replace the state.
        """
        if 0 < self.txid <= head.txid:
            with suppress(NotFound):
                theirs = next(self._tail.batches(self.txid - 1, head.txid))[0]
                for txid, ours in self.mirror.records_after(self.txid - 1)[:1]:
                    history.require_same_record(self._post.folders, txid, ours, theirs)
        self._compared_epoch = head.epoch

    def _join(self, head: Head) -> None:
        history.join(self.mirror.folders.folders, self.txid, self._number, head)
        self._history, self._has_joined = head.history, True

    async def _replay(self, until_txid: int) -> None:
        batches = self._tail.batches(self.txid, until_txid)
        while records := await asyncio.to_thread(_some_of, batches):
            self.master.replay(records)
            self.mirror.add(self.txid, records)
            self.txid += len(records)
            await asyncio.to_thread(self.mirror.flush)


def _some_of(batches: Iterator[list[bytes]]) -> list[bytes]:
    records: list[bytes] = []
    while len(records) < _RECORDS_PER_REPLAY and (batch := next(batches, None)):
        records += batch
    return records
