"""Adds bytes to a replica, and makes them durable in an order that any power cut can follow."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from howdah.common.blocks import checksums
from howdah.common.blocks.checksums import CRC_BYTES, crc32c
from howdah.common.errors import HowdahError, InvalidRequest
from howdah.datanode.storage.replica import Header, Replica, ReplicaFiles, State, slot_offset

_WRITEBACK_BYTES = 4 * 1024 * 1024


class Fenced(HowdahError, OSError):
    """The replica was deleted, or passed to a recovery or to a newer pipeline."""


class ReplicaWriter(ReplicaFiles):
    """Made under the block's lock, which it then takes for each step."""

    def __init__(self, replica: Replica, lock: threading.RLock) -> None:
        super().__init__(replica, os.O_RDWR)
        self.replica = replica
        self.lock = lock
        #: Called, from another thread, when this writer loses the replica.
        self.on_fenced: Callable[[], None] = lambda: None
        self._disk = replica.volume.disk
        self._written_back = replica.length
        self._is_named_durably = False
        if replica.state is State.FINALIZED:
            replica.tail_crc = self.header.tail_crc
        replica.writer = self

    def write(self, offset: int, data: memoryview, sums: bytes = b"", chunk_bytes: int = 0) -> None:
        """Takes verified bytes, with their CRC32Cs if at hand. Bytes it already has are skipped."""
        with self.lock:
            replica = self.owned()
            start = replica.length
            if not 0 <= offset <= start:
                raise InvalidRequest(f"a packet starts at {offset}, in a replica of {start} bytes")
            data = data[start - offset :]
            if not data:
                return
            own_chunk_bytes = self.header.chunk_bytes
            if offset != start or chunk_bytes != own_chunk_bytes or start % own_chunk_bytes:
                sums = self._continue_sums(data)
            self._disk.write(self.data, data, start)
            self._disk.write(self.meta, sums, slot_offset(start, own_chunk_bytes))
            end = start + len(data)
            replica.tail_crc = int.from_bytes(sums[-CRC_BYTES:]) if end % own_chunk_bytes else 0
            replica.resize(end)
        if end - self._written_back >= _WRITEBACK_BYTES:
            whole_pages = end - end % _WRITEBACK_BYTES
            self._disk.start_writeback(
                self.data, self._written_back, whole_pages - self._written_back
            )
            self._written_back = whole_pages

    def acknowledge(self, length: int) -> None:
        """The rest of the pipeline has this much too, so readers may be told of it."""
        with self.lock:
            replica = self.owned()
            replica.acknowledged = max(replica.acknowledged, min(length, replica.length))

    def sync(self) -> None:
        with self.lock:
            self.sync_contents()
            if not self._is_named_durably:
                self.replica.sync_names()
                self._is_named_durably = True

    def sync_contents(self) -> None:
        replica = self.owned()
        header = Header(
            self.header.chunk_bytes,
            replica.length,
            replica.tail_crc,
            min(self.header.settled_length, replica.length),
        )
        try:
            with replica.volume.syncing() as disk:
                disk.sync(self.data)
                disk.write(self.meta, header.pack(), 0)
                disk.sync(self.meta)
        except OSError:
            # The page cache would show the lost bytes to the next process, as if they were safe.
            with suppress(OSError):
                self._disk.truncate(self.data, self.header.synced_length)
            raise
        self.header = header._replace(settled_length=replica.length)
        self._disk.write(self.meta, self.header.pack(), 0)

    def cut(self, length: int) -> None:
        """Drops the bytes past `length`, and whatever a crash or a failed write left there."""
        replica = self.owned()
        chunk_bytes = self.header.chunk_bytes
        if length < replica.length:
            replica.tail_crc = self._tail_crc_at(length)
            replica.resize(length)
            replica.acknowledged = min(replica.acknowledged, length)
            self.sync_contents()  # The header must stop vouching for bytes before they go.
        self._disk.truncate(self.data, length)
        self._disk.truncate(self.meta, slot_offset(length, chunk_bytes))
        if length % chunk_bytes:
            tail = replica.tail_crc.to_bytes(CRC_BYTES)
            self._disk.write(self.meta, tail, slot_offset(length, chunk_bytes))

    def owned(self) -> Replica:
        if self.replica.writer is not self:
            raise Fenced(f"block {self.replica.block_id} is no longer this writer's")
        return self.replica

    def _continue_sums(self, data: memoryview) -> bytes:
        chunk_bytes = self.header.chunk_bytes
        room = -self.replica.length % chunk_bytes
        tail = crc32c(data[:room], self.replica.tail_crc).to_bytes(CRC_BYTES) if room else b""
        return tail + checksums.compute(data[room:], chunk_bytes)

    def _tail_crc_at(self, length: int) -> int:
        """Verifies the chunk first, or damage in it would be given a matching checksum."""
        chunk_bytes = self.header.chunk_bytes
        start = length - length % chunk_bytes
        size = min(chunk_bytes, self.replica.length - start)
        chunk = memoryview(os.pread(self.data, size, start))
        if size < chunk_bytes:
            stored = self.replica.tail_crc.to_bytes(CRC_BYTES)
        else:
            stored = os.pread(self.meta, CRC_BYTES, slot_offset(start, chunk_bytes))
        if length > start:
            checksums.verify(chunk, stored, chunk_bytes, start)
        return crc32c(chunk[: length - start])
