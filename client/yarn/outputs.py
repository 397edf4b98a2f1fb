"""An output file: partitions of any bytes, checksummed, with their index at the end.

A container writes one into its `outputs_folder`, and others fetch a partition each through
`howdah.client.yarn.shuffle`. Nothing here needs a cluster.
"""

import io
import os
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from fastcrc.crc32 import iscsi as crc32c
from google.protobuf.message import DecodeError

from howdah.common.errors import HowdahError, InvalidRequest
from howdah.proto.shuffle_pb2 import Extent, OutputIndex

CHUNK_BYTES = 1024 * 1024
INDEX_BYTES_MAX = 64 * 1024 * 1024

_FOOTER = struct.Struct(">II7sB")  # The index's length and CRC32C, the magic, the version.
_MAGIC = b"HOWDAHO"
_VERSION = 1
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")


class OutputLost(HowdahError):
    """This output cannot be had: whoever made it must make it again."""

    state = "lost"

    def __init__(self, output: str, reason: str) -> None:
        super().__init__(output, reason)
        self.output = output
        self.reason = reason

    def __str__(self) -> str:
        return f"the output {self.output} is {self.state}: {self.reason}"


class OutputMissing(OutputLost):
    state = "missing"


class OutputCorrupt(OutputLost):
    state = "corrupt"


class OutputUnreachable(OutputLost):
    state = "unreachable"


class OutputWriter(io.RawIOBase):
    """A file to write partition 0 to, then `end_partition()`, then partition 1, and so on."""

    def __init__(self, file: BinaryIO) -> None:
        self.index = OutputIndex()
        self._file = file
        self._extent = Extent()

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        """The position in the current partition."""
        return self._extent.length

    def write(self, data: Any) -> int:
        whole = memoryview(data)
        if not whole.nbytes:
            return 0
        rest = whole.cast("B")
        self._file.write(rest)
        checksums = self._extent.checksums
        while rest:
            filled = self._extent.length % CHUNK_BYTES
            piece, rest = rest[: CHUNK_BYTES - filled], rest[CHUNK_BYTES - filled :]
            checksums.append(crc32c(piece, checksums.pop() if filled else 0))
            self._extent.length += len(piece)
        return whole.nbytes

    def end_partition(self) -> None:
        self.index.partitions.append(self._extent)
        self._extent = Extent(offset=self._extent.offset + self._extent.length)


class Partition(io.RawIOBase):
    """One partition's bytes, read once from start to end. No byte comes out unchecked.

    `read(n)` and `readinto` are short only at the end. `readinto` a buffer of `length` bytes, or
    of a multiple of `CHUNK_BYTES`, copies nothing.
    """

    def __init__(self, output: str, extent: Extent, fill: Callable[[memoryview], None]) -> None:
        self.output = output
        self.length = extent.length
        self._checksums = extent.checksums
        self._fill = fill
        self._checked = 0  # How many bytes have been taken from the source.
        self._held = memoryview(b"")  # Checked, and not yet read.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = whole = memoryview(buffer).cast("B")
        while room and (self._held or self._checked < self.length):
            size = min(CHUNK_BYTES, self.length - self._checked)
            if self._held:
                size = min(len(room), len(self._held))
                room[:size], self._held = self._held[:size], self._held[size:]
                room = room[size:]
            elif len(room) >= size:
                self._take_chunk(room[:size])
                room = room[size:]
            else:
                self._held = self._take_chunk(memoryview(bytearray(size)))
        return len(whole) - len(room)

    def readall(self) -> bytes:
        return self.read(self.length)

    def chunks(self) -> Iterator[memoryview]:
        """What is left, in pieces of one buffer: each is overwritten by the next."""
        buffer = memoryview(bytearray(min(CHUNK_BYTES, self.length)))
        while size := self.readinto(buffer):
            yield buffer[:size]

    def skip_rest(self) -> None:
        """Moves the source past this partition, even if a reader has closed it."""
        if self._checked < self.length:
            for _ in self.chunks():
                pass

    def _take_chunk(self, chunk: memoryview) -> memoryview:
        self._fill(chunk)
        if crc32c(chunk) != self._checksums[self._checked // CHUNK_BYTES]:
            raise OutputCorrupt(self.output, f"wrong checksum at {self._checked} of the partition")
        self._checked += len(chunk)
        return chunk


@contextmanager
def write_output(folder: Path, output: str) -> Iterator[OutputWriter]:
    """The output appears, whole, if the block ends well. It is not synced: it can be remade."""
    partial = folder / f".{checked_name(output)}.{os.urandom(4).hex()}"
    try:
        with partial.open("xb") as file:
            writer = OutputWriter(file)
            yield writer
            if writer.tell():
                raise InvalidRequest(f"the last partition of {output} was not ended")
            index = writer.index.SerializeToString()
            file.write(index + _FOOTER.pack(len(index), crc32c(index), _MAGIC, _VERSION))
        partial.replace(folder / output)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def open_partition(folder: Path, output: str, partition: int) -> Iterator[Partition]:
    """Straight from this machine's disk."""
    try:
        file = (folder / checked_name(output)).open("rb")
    except FileNotFoundError:
        raise OutputMissing(output, f"it is not in {folder}") from None

    def fill(chunk: memoryview) -> None:
        if file.readinto(chunk) < len(chunk):
            raise OutputCorrupt(output, "the file was cut short")

    with file:
        extent = read_extent(file, output, partition)
        file.seek(extent.offset)
        yield Partition(output, extent, fill)


def read_extent(file: BinaryIO, output: str, partition: int) -> Extent:
    index, data_bytes = _read_index(file, output)
    if not 0 <= partition < len(index.partitions):
        raise OutputMissing(output, f"it has no partition {partition}")
    extent = index.partitions[partition]
    chunks = -(-extent.length // CHUNK_BYTES)
    if extent.offset + extent.length > data_bytes or len(extent.checksums) != chunks:
        raise OutputCorrupt(output, "its index does not fit its data")
    return extent


def checked_name(output: str) -> str:
    if not _NAME.fullmatch(output):
        raise InvalidRequest(
            f"{output[:200]!r} cannot name an output: use up to 200 letters, digits, _, - and ., "
            "starting with neither of the last two"
        )
    return output


def _read_index(file: BinaryIO, output: str) -> tuple[OutputIndex, int]:
    """The index, and how many bytes of data precede it."""
    footer_at = file.seek(0, os.SEEK_END) - _FOOTER.size
    try:
        file.seek(max(footer_at, 0))
        length, checksum, magic, version = _FOOTER.unpack(file.read(_FOOTER.size))
        if magic != _MAGIC or length > min(footer_at, INDEX_BYTES_MAX):
            raise OutputCorrupt(output, "it does not end in an index")
        if version != _VERSION:
            raise OutputCorrupt(output, f"its format, {version}, is a newer Howdah's")
        file.seek(footer_at - length)
        if crc32c(index := file.read(length)) != checksum:
            raise OutputCorrupt(output, "its index has the wrong checksum")
        return OutputIndex.FromString(index), footer_at - length
    except struct.error, DecodeError:
        raise OutputCorrupt(output, "it does not end in an index") from None
