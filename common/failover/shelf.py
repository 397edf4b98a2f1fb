"""Moves checkpoints between hosts: `Shelf` keeps and serves them, and `Shelves` calls on others."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from howdah.common.addresses import split_address
from howdah.common.errors import EXPECTED, InvalidRequest, NotFound, Unavailable, describe
from howdah.common.journal import frames
from howdah.common.journal.shared import Mirror
from howdah.common.journal.survey import Survey
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.rpc.server import Caller
from howdah.proto import failover_pb2 as pb

log = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["Shelf"]
PAGE_BYTES = 4 * 1024 * 1024
_PROBE_TIMEOUT_S = 1.0


class Shelf:
    """The handlers. `find` gives the folders for a shelf's name, or raises."""

    def __init__(self, find: Callable[[str], Mirror]) -> None:
        self._find = find
        self._incoming: dict[str, _Assembly] = {}
        self._outgoing: dict[str, tuple[int, bytes]] = {}

    async def put_checkpoint(self, page: pb.Page, caller: Caller) -> pb.Kept:
        caller.principal.require_daemon()
        mirror = self._find(page.shelf)
        if page.data:
            if not page.offset or page.shelf not in self._incoming:
                self._incoming[page.shelf] = _Assembly(page.txid)
            if self._incoming[page.shelf].add(page):
                whole = self._incoming.pop(page.shelf)
                await asyncio.to_thread(whole.save, mirror)
        return pb.Kept(txid=mirror.folders.checkpoint_txid)

    async def get_checkpoint(self, request: pb.GetCheckpointRequest, caller: Caller) -> pb.Page:
        caller.principal.require_daemon()
        name, mirror = request.shelf, self._find(request.shelf)
        if mirror.folders.checkpoint_txid <= request.after_txid:
            raise NotFound(f"no checkpoint here is past record {request.after_txid}")
        if not request.offset or name not in self._outgoing:
            self._outgoing[name] = await asyncio.to_thread(mirror.read, _pack)
        page = _page(name, *self._outgoing[name], request.offset)
        if page.offset + len(page.data) >= page.size:
            del self._outgoing[name]
        return page


class Shelves:
    """The other places where one member's checkpoints can be, by address, the best first."""

    def __init__(
        self, name: str, mirror: Mirror, own_address: str, channels: Mapping[str, AsyncChannel]
    ) -> None:
        self._name, self._mirror, self._channels = name, mirror, channels
        host = split_address(own_address)[0]
        elsewhere = [address for address in channels if split_address(address)[0] != host]
        self._targets = elsewhere or list(channels)  # A cluster on one machine has no other host.

    async def share(self) -> int:
        """Sees to it that a second host has our newest checkpoint, and returns its txid."""
        for address in self._targets:
            try:
                return await self._put(self._channels[address])
            except EXPECTED as error:
                log.debug("%s did not take the checkpoint: %s", address, describe(error))
        raise Unavailable(f"none of {', '.join(self._targets)} takes a copy of the checkpoint")

    async def fetch(self, after_txid: int) -> None:
        """Brings a checkpoint past that record into our folders."""
        for address, channel in self._channels.items():
            try:
                if await self._kept_txid(channel) > after_txid:
                    await self._get(channel, after_txid)
                    log.info("fetched a checkpoint from %s", address)
                    return
            except EXPECTED as error:
                log.debug("%s gave no checkpoint: %s", address, describe(error))
        raise Unavailable(
            f"it needs a checkpoint past record {after_txid}, and none of "
            f"{', '.join(self._channels)} offers one: start the other member of the pair"
        )

    async def _kept_txid(self, channel: AsyncChannel) -> int:
        probe = pb.Page(shelf=self._name)
        return (await channel.call(probe, pb.Kept, timeout_s=_PROBE_TIMEOUT_S, patience_s=0)).txid

    async def _put(self, channel: AsyncChannel) -> int:
        txid = self._mirror.folders.checkpoint_txid
        kept_txid = await self._kept_txid(channel)
        if kept_txid < txid:
            txid, content = await asyncio.to_thread(self._mirror.read, _pack)
            for offset in range(0, len(content), PAGE_BYTES):
                page = _page(self._name, txid, content, offset)
                kept_txid = (await channel.call(page, pb.Kept, patience_s=0)).txid
        return min(txid, kept_txid)

    async def _get(self, channel: AsyncChannel, after_txid: int) -> None:
        request = pb.GetCheckpointRequest(shelf=self._name, after_txid=after_txid)
        page = await channel.call(request, pb.Page, patience_s=0)
        whole = _Assembly(page.txid)
        while not whole.add(page):
            request.offset += len(page.data)
            page = await channel.call(request, pb.Page, patience_s=0)
        await asyncio.to_thread(whole.save, self._mirror)


class _Assembly:
    def __init__(self, txid: int) -> None:
        self._txid = txid
        self._content = bytearray()

    def add(self, page: pb.Page) -> bool:
        """Whether that was the last page."""
        if (page.txid, page.offset) != (self._txid, len(self._content)):
            raise InvalidRequest("the checkpoint's pages came out of order; start again")
        self._content += page.data
        return len(self._content) >= page.size

    def save(self, mirror: Mirror) -> None:
        chunks = frames.unpack(self._txid, bytes(self._content), "the checkpoint")
        if chunks is None:
            raise InvalidRequest("the checkpoint was damaged on its way; start again")
        mirror.save_checkpoint(self._txid, chunks)


def _pack(survey: Survey) -> tuple[int, bytes]:
    return survey.base_txid, frames.pack(survey.base_txid, list(survey.checkpoint_chunks()))


def _page(name: str, txid: int, content: bytes, offset: int) -> pb.Page:
    data = content[offset : offset + PAGE_BYTES]
    return pb.Page(shelf=name, txid=txid, offset=offset, size=len(content), data=data)
