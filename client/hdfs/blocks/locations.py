"""Which block holds each byte of an open file, and which DataNodes hold that block."""

from bisect import bisect_right

from howdah.client.hdfs.blocks.links import Links
from howdah.common.blocks.operations import Refused, address_of, explain, header_of
from howdah.common.errors import not_found
from howdah.common.fs_errors import BlockMissing
from howdah.proto.datatransfer_pb2 import MeasureBlock
from howdah.proto.hdfs_pb2 import LocatedBlock, LocatedBlocks
from howdah.proto.namenode_pb2 import GetBlockLocationsRequest, GetBlockLocationsResponse

_TO_THE_END = 2**62


class Locations:
    """The file as it was when opened. Safe across threads: the list is replaced, never changed."""

    def __init__(self, links: Links, path: str, located: LocatedBlocks | None = None) -> None:
        self.path = path
        self._links = links
        if located is None:
            located = self._fetch(0, _TO_THE_END)
        self._blocks = list(located.blocks)
        self._open_block_id = None
        self.length = located.file_length
        if located.HasField("last_block") and not located.is_last_block_complete:
            self._open_block_id = located.last_block.block.block_id
            self.length = located.last_block.offset + self._visible_length(located.last_block)

    def block_at(self, position: int) -> tuple[LocatedBlock, int]:
        """The block that holds this byte, and where in the file its readable bytes end."""
        while not self._blocks or position >= self._end_of(self._blocks[-1]):
            self._fetch_more()
        blocks = self._blocks
        located = blocks[bisect_right(blocks, position, key=lambda block: block.offset) - 1]
        return located, self._end_of(located)

    def refresh(self, stale: LocatedBlock) -> LocatedBlock:
        """The same block, with its present DataNodes and a new token."""
        fresh = self._fetch_from(stale, 1)[0]
        fresh.block.num_bytes = stale.block.num_bytes
        self._blocks = [fresh if old.offset == stale.offset else old for old in self._blocks]
        return fresh

    def _end_of(self, located: LocatedBlock) -> int:
        if located.block.block_id == self._open_block_id:
            return self.length
        return min(located.offset + located.block.num_bytes, self.length)

    def _fetch_more(self) -> None:
        known = self._blocks
        if known:
            more = self._fetch_from(known[-1], _TO_THE_END)[1:]
        else:
            more = list(self._fetch(0, _TO_THE_END).blocks)
        if not more:
            raise self._changed()
        self._blocks = known + more

    def _fetch_from(self, known: LocatedBlock, length: int) -> list[LocatedBlock]:
        """Starts at a known block, which shows that the path still names the same file."""
        blocks = list(self._fetch(known.offset, length).blocks)
        if not blocks or blocks[0].block.block_id != known.block.block_id:
            raise self._changed()
        return blocks

    def _fetch(self, offset: int, length: int) -> LocatedBlocks:
        request = GetBlockLocationsRequest(
            path=self.path,
            offset=offset,
            length=length,
            client_node=self._links.client_node,
            is_paged=True,
        )
        response = self._links.namenode.call(request, GetBlockLocationsResponse)
        if not response.HasField("locations"):
            raise not_found(self.path)
        return response.locations

    def _changed(self) -> BlockMissing:
        return BlockMissing(f"{self.path} was replaced or truncated while it was being read")

    def _visible_length(self, last: LocatedBlock) -> int:
        """Only its DataNodes know how much of the block that is being written has been flushed."""
        lengths, failures = [], []
        for node in self._links.by_preference(last.locations):
            address = address_of(node)
            try:
                request = MeasureBlock(header=header_of(last))
                reply = self._links.ask(address, request, impatient=len(last.locations) > 1)
            except OSError as error:
                failures.append(explain(address, error))
                if not isinstance(error, Refused):
                    self._links.suspect(address)
                continue
            if not reply.is_salvaged:
                return max(reply.visible_length, last.block.num_bytes)
            lengths.append(reply.visible_length)
        if failures and not lengths:
            raise BlockMissing(
                f"{self.path} is open for writing, and no DataNode can tell its length: "
                + "; ".join(failures)
            )
        return max([last.block.num_bytes, *lengths])
