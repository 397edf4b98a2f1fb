"""A packet: two lengths, a header, the checksums of its chunks, and then its bytes."""

import struct
from typing import NamedTuple

from howdah.common import transport
from howdah.common.blocks.checksums import packed_bytes
from howdah.common.transport import Connection, ProtocolError
from howdah.proto.datatransfer_pb2 import PacketHeader

#: What we send. Larger packets no longer fit the processor's cache.
PACKET_BYTES = 1024 * 1024
PACKET_BYTES_MAX = 16 * 1024 * 1024
KEEP_ALIVE = -1  # A sequence number.

_LENGTHS = struct.Struct(">IH")  # The first counts itself, the checksums and the bytes.
_OWN_LENGTH = 4


class Head(NamedTuple):
    """All of a packet but its bytes."""

    sequence: int
    offset: int
    length: int = 0
    sums: bytes = b""
    is_last: bool = False
    sync: bool = False

    @property
    def end(self) -> int:
        return self.offset + self.length

    def pack(self) -> bytes:
        header = PacketHeader(
            offset=self.offset,
            sequence=self.sequence,
            is_last=self.is_last,
            length=self.length,
            sync=self.sync or None,
        ).SerializeToString()
        lengths = _LENGTHS.pack(_OWN_LENGTH + len(self.sums) + self.length, len(header))
        return lengths + header + self.sums


def receive_head(connection: Connection, chunk_bytes: int) -> Head:
    """The bytes come next, for the caller to put where it likes. No `chunk_bytes`, no checksums."""
    payload_bytes, header_bytes = _LENGTHS.unpack(connection.receive(_LENGTHS.size))
    if payload_bytes > PACKET_BYTES_MAX:
        raise ProtocolError(
            f"a packet of {payload_bytes:,} bytes is past the limit of {PACKET_BYTES_MAX:,}"
        )
    header = transport.parse(PacketHeader, connection.receive(header_bytes))
    length = header.length
    sums_bytes = packed_bytes(length, chunk_bytes) if chunk_bytes else 0
    if length < 0 or header.offset < 0 or payload_bytes != _OWN_LENGTH + sums_bytes + length:
        raise ProtocolError("a packet's lengths do not add up")
    sums = connection.receive(sums_bytes)
    return Head(header.sequence, header.offset, length, sums, header.is_last, header.sync)


class Scratch:
    """One buffer for packet after packet, which grows as they need."""

    def __init__(self) -> None:
        self._buffer = memoryview(bytearray())

    def take(self, length: int, after: int = 0) -> memoryview:
        """The first `after` bytes stay as they are, before the ones returned."""
        end = after + length
        if end > len(self._buffer):
            grown = memoryview(bytearray(end + after))  # Doubles, as more is likely to follow.
            grown[:after] = self._buffer[:after]
            self._buffer = grown
        return self._buffer[after:end]
