"""Reads a file's bytes, and turns to another replica when one fails or is corrupt."""

import io
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from howdah.client.hdfs.blocks.links import Links
from howdah.client.hdfs.blocks.locations import Locations
from howdah.client.hdfs.blocks.stream import BlockStream
from howdah.common.blocks.checksums import ChecksumError
from howdah.common.blocks.operations import Refused, address_of, explain
from howdah.common.blocks.packets import Scratch
from howdah.common.errors import EXPECTED
from howdah.common.fs_errors import BlockMissing
from howdah.proto.hdfs_pb2 import DatanodeInfo, LocatedBlock, LocatedBlocks
from howdah.proto.namenode_pb2 import Done, ReportBadBlocksRequest

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

#: Before each further round over a block's replicas, as the NameNode then lists them.
_PAUSES_S = (0, 0.5, 2)
_READ_AHEAD_GROWTH = 8
_SPARE_SCRATCHES_MAX = 4
_NOTHING = memoryview(b"")


class FileReader:
    """`pread` is safe across threads. Without `verify`, corrupt bytes come out as they are."""

    def __init__(
        self, links: Links, path: str, located: LocatedBlocks | None = None, *, verify: bool = True
    ) -> None:
        locations = Locations(links, path, located)
        self._new_cursor = partial(_Cursor, links, locations, verify)
        self._cursor = self._new_cursor(Scratch())
        self._spare: deque[Scratch] = deque(maxlen=_SPARE_SCRATCHES_MAX)  # New ones fault pages in.
        #: With the flushed bytes of a file that is still being written.
        self.length = locations.length

    def read_into(self, position: int, buffer: WriteableBuffer) -> int:
        """Fills the buffer unless the file ends. Reads ahead once the reads prove sequential."""
        return self._cursor.fill(position, buffer)

    def pread(self, position: int, length: int) -> bytes:
        # Unlike a bytearray, this gives up its bytes without a copy. Its `getbuffer` would save
        # one more, but prints a BufferError when a failed read's traceback is collected.
        content = io.BytesIO(bytes(max(min(length, self.length - position), 0)))
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = Scratch()
        content.writelines(self._pieces(position, length, scratch))
        self._spare.append(scratch)
        return content.getvalue()

    def chunks(self, position: int = 0, length: int | None = None) -> Iterator[memoryview]:
        """The range in pieces, without a copy. Each is valid until the next is asked for."""
        return self._pieces(position, self.length if length is None else length, Scratch())

    def _pieces(self, position: int, length: int, scratch: Scratch) -> Iterator[memoryview]:
        end = min(position + length, self.length)
        with closing(self._new_cursor(scratch)) as cursor:
            while position < end:
                piece = cursor.piece(position, end - position)
                position += len(piece)
                yield piece

    def close(self) -> None:
        self._cursor.close()


class _Cursor:
    def __init__(self, links: Links, locations: Locations, verify: bool, scratch: Scratch) -> None:
        self._verify = verify
        self._links = links
        self._locations = locations
        self._scratch = scratch
        self._stream: BlockStream | None = None
        self._run_start = 0  # Where the present run of sequential reads began.
        self._run_bytes = 0  # How far it had come when its last request was made.
        self._kept = _NOTHING  # The last packet, if it lies in the scratch buffer.
        self._kept_at = 0

    def fill(self, position: int, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")[: max(self._locations.length - position, 0)]
        filled = 0
        while filled < len(view):
            rest = view[filled:]
            piece = self.piece(position + filled, len(rest), rest)
            if piece.obj is not view.obj:
                rest[: len(piece)] = piece
            filled += len(piece)
        return filled

    def piece(self, position: int, wanted: int, into: memoryview | None = None) -> memoryview:
        """From one to `wanted` bytes."""
        if not 0 <= position - self._kept_at < len(self._kept):
            self._kept = _NOTHING
            piece = self._continue(position, into) or self._start(position, wanted, into)
            if into is not None and piece.obj is into.obj:
                return piece
            self._kept, self._kept_at = piece, position
        return self._kept[position - self._kept_at :][:wanted]

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _continue(self, position: int, into: memoryview | None) -> memoryview | None:
        stream = self._stream
        if not stream or stream.position != position:
            self._run_start, self._run_bytes = position, 0
        elif stream.is_open and not self._links.is_forked:
            try:
                return stream.read(self._scratch, into)
            except TimeoutError:
                self._links.suspect(stream.address)
            except OSError:
                pass  # A DataNode hangs up on a reader that pauses: it gets a fresh chance.
        self.close()
        return None

    def _start(self, position: int, wanted: int, into: memoryview | None) -> memoryview:
        located, block_end = self._locations.block_at(position)
        # One request behind, since a buffered file makes two of a single large read.
        ahead, self._run_bytes = self._run_bytes * _READ_AHEAD_GROWTH, position - self._run_start
        span = range(position, min(position + max(wanted, ahead), block_end))
        failures: dict[str, OSError] = {}
        pauses = iter(_PAUSES_S)
        while True:
            nodes = self._links.by_preference(located.locations)
            for node in nodes:
                address = address_of(node)
                if isinstance(failures.get(address), ChecksumError):
                    continue
                try:
                    return self._read_first(located, node, span, into, node is nodes[-1])
                except OSError as error:
                    failures[address] = error
                    self._blame(located, node, error)
            is_corrupt = nodes and all(isinstance(e, ChecksumError) for e in failures.values())
            pause_s = next(pauses, None)
            if pause_s is None or (pause_s and is_corrupt):
                raise self._unreadable(located, position, failures)
            time.sleep(pause_s)
            located = self._locations.refresh(located)

    def _read_first(
        self,
        located: LocatedBlock,
        node: DatanodeInfo,
        span: range,
        into: memoryview | None,
        is_last_hope: bool,
    ) -> memoryview:
        def attempt() -> memoryview:
            connection = self._links.connect(address_of(node), impatient=not is_last_hope)
            self._stream = BlockStream(self._links, connection, located, span, self._verify)
            return self._stream.read(self._scratch, into)

        try:
            return attempt()
        except ChecksumError:  # Once may be the network. Twice is the disk.
            return attempt()

    def _blame(self, located: LocatedBlock, node: DatanodeInfo, error: OSError) -> None:
        if isinstance(error, ChecksumError):
            bad = LocatedBlock(block=located.block, token=located.token, locations=[node])
            with suppress(*EXPECTED):  # The read goes on regardless, and the scanner will tell.
                self._links.namenode.call(ReportBadBlocksRequest(blocks=[bad]), Done, patience_s=0)
        elif not isinstance(error, Refused):
            self._links.suspect(address_of(node))

    def _unreadable(
        self, located: LocatedBlock, position: int, failures: dict[str, OSError]
    ) -> BlockMissing:
        path = self._locations.path
        causes = "; ".join(explain(address, error) for address, error in failures.items())
        return BlockMissing(
            f"cannot read {path} at offset {position} (block {located.block.block_id}): "
            f"{causes or 'no live DataNode has it'}. `hdfs fsck` shows the state of its replicas"
        )
