"""A range of one block from one DataNode, verified packet by packet."""

import time
from contextlib import suppress

from howdah.client.hdfs.blocks.links import Links
from howdah.common.blocks import checksums, operations
from howdah.common.blocks.checksums import ChecksumError
from howdah.common.blocks.packets import Scratch, receive_head
from howdah.common.transport import Connection, ProtocolError
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import LocatedBlock

#: A node's speed is judged each time that a stream has waited for it this long in all.
_JUDGED_AFTER_S = 0.5


class BlockStream:
    """Owns the connection. Positions are in the file."""

    def __init__(
        self, links: Links, connection: Connection, located: LocatedBlock, span: range, verify: bool
    ) -> None:
        self.address = connection.peer
        self.position = span.start
        self.end = span.stop
        self._verify = verify
        self._links = links
        self._connection: Connection | None = connection
        self._base = located.offset
        self._nodes = located.locations
        started = time.monotonic()
        header = wire.ClientHeader(
            base=operations.header_of(located), client_name=links.client_name
        )
        request = wire.ReadBlock(header=header, offset=span.start - self._base, length=len(span))
        try:
            operations.send_request(connection, request)
            self._chunk_bytes = operations.receive_reply(connection).read_info.checksum.chunk_bytes
            if not 0 < self._chunk_bytes <= checksums.CHUNK_BYTES_MAX:
                raise ProtocolError(f"chunks of {self._chunk_bytes} bytes")
        except BaseException:
            connection.close()
            raise
        self._waited_s, self._received_bytes = time.monotonic() - started, 0

    @property
    def is_open(self) -> bool:
        """It closes itself at the end of the range, at trouble, and if another node is faster."""
        return self._connection is not None

    def read(self, scratch: Scratch, into: memoryview | None) -> memoryview:
        """The next bytes, at least one. They land in `into` if the whole packet belongs there."""
        connection, self._connection = self._connection, None
        assert connection
        started = time.monotonic()
        try:
            head = receive_head(connection, self._chunk_bytes)
            start = self._base + head.offset
            skipped = self.position - start
            if not 0 <= skipped < head.length:
                raise ProtocolError(f"a packet for byte {start} came in place of {self.position}")
            if into is not None and not skipped and head.length <= min(len(into), self.end - start):
                data = into[: head.length]
            else:
                data = scratch.take(head.length)
            connection.receive_into(data)
            intact = head.length
            if self._verify:
                intact = checksums.intact_bytes(data, head.sums, self._chunk_bytes)
            if intact <= skipped:
                raise ChecksumError("its replica fails the checksum")
        except BaseException:
            connection.close()
            raise
        self.position = min(start + intact, self.end)
        is_outrun = self._is_outrun(time.monotonic() - started, head.length)
        if intact < head.length or is_outrun:
            connection.close()
        elif self.position == self.end:
            self._finish(connection)
        else:
            self._connection = connection
        return data[skipped : self.position - start]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _is_outrun(self, waited_s: float, received_bytes: int) -> bool:
        self._waited_s += waited_s
        self._received_bytes += received_bytes
        if self._waited_s < _JUDGED_AFTER_S:
            return False
        is_slow = self._links.rate(self.address, self._received_bytes / self._waited_s)
        self._waited_s, self._received_bytes = 0.0, 0
        best = self._links.by_preference(self._nodes)[0]
        return is_slow and operations.address_of(best) != self.address

    def _finish(self, connection: Connection) -> None:
        with suppress(OSError):  # The bytes are here: only the connection's reuse is at stake.
            if receive_head(connection, self._chunk_bytes).is_last:
                connection.send_message(wire.ReadStatus(status=wire.CHECKSUM_OK))
                self._links.release(connection)
                return
        connection.close()
