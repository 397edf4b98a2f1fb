"""One replica: a file of the block's bytes, and a file of checksums whose name holds its state."""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, Self

from howdah.common.blocks import checksums
from howdah.common.blocks.checksums import CRC_BYTES, ChecksumError
from howdah.common.errors import ConfigError
from howdah.common.transport import Buffer
from howdah.datanode.storage.volume import Volume

if TYPE_CHECKING:
    from howdah.datanode.storage.writer import ReplicaWriter

_MAGIC = b"HWCK"
_VERSION = 1
_HEADER = struct.Struct(">4sIIQIQ")
HEADER_BYTES = _HEADER.size
_SPAN_BYTES = 1024 * 1024


class State(Enum):
    FINALIZED = 1  # Whole, and durable.
    WRITING = 2  # In a pipeline: it has every byte that was acknowledged.
    SALVAGED = 3  # Was WRITING before a restart: it has every byte that was synced.
    COPYING = 4  # Not yet a replica: never served, never reported, gone after a restart.


_SUFFIXES = {
    State.FINALIZED: "meta",
    State.WRITING: "open",
    State.SALVAGED: "open",
    State.COPYING: "tmp",
}


class Header(NamedTuple):
    """Opens the checksum file. It lies within one sector, so it is rewritten atomically."""

    chunk_bytes: int
    synced_length: int = 0  # The data file was durable up to here before this was written.
    tail_crc: int = 0  # Of the partial chunk that ends there, whose own slot appends overwrite.
    settled_length: int = 0  # The checksums, too, are durable up to here.

    def pack(self) -> bytes:
        return _HEADER.pack(_MAGIC, _VERSION, *self)

    @classmethod
    def read(cls, descriptor: int) -> Header:
        packed = os.pread(descriptor, HEADER_BYTES, 0).ljust(HEADER_BYTES, b"\0")
        magic, version, *fields = _HEADER.unpack(packed)
        header = cls(*fields)
        if magic == _MAGIC and version > _VERSION:
            raise ConfigError("the replica was written by a newer Howdah; upgrade this one")
        if magic != _MAGIC or not 0 < header.chunk_bytes <= checksums.CHUNK_BYTES_MAX:
            raise ChecksumError("the replica's checksum file is damaged")
        return header


def slot_offset(offset: int, chunk_bytes: int) -> int:
    """Where the checksum file keeps the CRC of the chunk that holds this byte."""
    return HEADER_BYTES + offset // chunk_bytes * CRC_BYTES


class Replica:
    """Changed only under its block's lock."""

    __slots__ = (
        "acknowledged", "block_id", "folder", "length",
        "stamp", "state", "tail_crc", "volume", "writer",
    )  # fmt: skip

    def __init__(self, block_id: int, stamp: int, state: State, volume: Volume, folder: str):
        self.block_id = block_id
        self.stamp = stamp  # The generation stamp. Never decreases.
        self.state = state
        self.volume = volume
        self.folder = folder
        self.length = 0
        self.tail_crc = 0  # Of the partial last chunk. Once FINALIZED, the header has it instead.
        self.acknowledged = 0  # What the whole pipeline has, while WRITING. At most `length`.
        self.writer: ReplicaWriter | None = None  # The only one whose writes are accepted.

    @property
    def data_path(self) -> str:
        return self._data_path(self.state)

    @property
    def meta_path(self) -> str:
        return self._meta_path(self.stamp, self.state)

    @property
    def visible_length(self) -> int:
        return self.acknowledged if self.state is State.WRITING else self.length

    def resize(self, length: int) -> None:
        self.volume.add_used(length - self.length)
        self.length = length

    def become(self, state: State, stamp: int, *, sync: bool = True) -> None:
        """One rename, so one atomic step. Reports see the change only once it is durable."""
        disk = self.volume.disk
        if self.state is State.COPYING:
            disk.rename(self.data_path, self._data_path(state))
        disk.rename(self.meta_path, self._meta_path(stamp, state))
        try:
            if sync:
                self.sync_names()
        finally:
            self.state, self.stamp = state, stamp

    def remove_files(self) -> None:
        """The data first: checksums without data are known to be rubbish, and not the reverse."""
        self.resize(0)
        for path in (self.data_path, self.meta_path):
            with suppress(FileNotFoundError):
                self.volume.disk.remove(path)

    def create_files(self, meta: bytes, data: Buffer = b"", *, sync: bool = False) -> None:
        disk = self.volume.disk
        for path, content in ((self.meta_path, meta), (self.data_path, data)):
            descriptor = disk.create(path)
            try:
                disk.write(descriptor, content, 0)
                if sync:
                    with self.volume.syncing():
                        disk.sync(descriptor)
            finally:
                os.close(descriptor)
        self.resize(len(data))

    def sync_names(self) -> None:
        with self.volume.syncing() as disk:
            disk.sync_folder(self.folder)

    def _data_path(self, state: State) -> str:
        return f"{self.folder}/blk_{self.block_id}{'.part' if state is State.COPYING else ''}"

    def _meta_path(self, stamp: int, state: State) -> str:
        return f"{self.folder}/blk_{self.block_id}_{stamp}.{_SUFFIXES[state]}"


class ReplicaFiles:
    """Both files of a replica, open."""

    def __init__(self, replica: Replica, flags: int) -> None:
        self.meta = os.open(replica.meta_path, flags)
        try:
            self.header = Header.read(self.meta)
            self.data = os.open(replica.data_path, flags)
        except BaseException:
            os.close(self.meta)
            raise

    def close(self) -> None:
        os.close(self.data)
        os.close(self.meta)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ReplicaReader(ReplicaFiles):
    """The replica as it was when opened, whatever is appended to it afterwards."""

    def __init__(self, replica: Replica) -> None:
        super().__init__(replica, os.O_RDONLY)
        self.state = replica.state
        self.stamp = replica.stamp
        self.length = replica.length
        self.chunk_bytes = self.header.chunk_bytes
        is_final = replica.state is State.FINALIZED
        self._tail_crc = self.header.tail_crc if is_final else replica.tail_crc

    def spans(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Offsets and lengths of packets that cover the range in whole chunks."""
        chunk_bytes = self.chunk_bytes
        step = _SPAN_BYTES // chunk_bytes * chunk_bytes
        end = min(end + -end % chunk_bytes, self.length)
        for offset in range(start - start % chunk_bytes, end, step):
            yield offset, min(step, end - offset)

    def read(self, offset: int, length: int) -> bytes:
        """The bytes of a span, unverified."""
        data = os.pread(self.data, length, offset)
        if len(data) < length:
            raise ChecksumError("the replica's data file is cut short")
        return data

    def sums(self, offset: int, length: int) -> bytes:
        """The stored checksums of a span."""
        wanted = length // self.chunk_bytes * CRC_BYTES
        sums = os.pread(self.meta, wanted, slot_offset(offset, self.chunk_bytes))
        if len(sums) < wanted:
            raise ChecksumError("the replica's checksum file is cut short")
        return sums + self._tail_crc.to_bytes(CRC_BYTES) if length % self.chunk_bytes else sums

    def verified(self, start: int, end: int) -> Iterator[tuple[int, memoryview, bytes]]:
        """The offset, bytes and checksums of each span. Raises `ChecksumError` at damage."""
        for offset, length in self.spans(start, end):
            data = memoryview(self.read(offset, length))
            sums = self.sums(offset, length)
            checksums.verify(data, sums, self.chunk_bytes, offset)
            yield offset, data, sums
