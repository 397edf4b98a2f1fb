"""Finds the replicas on a disk at start-up, and how much survives of those that were open."""

import logging
import os
import re
from collections.abc import Iterator

from howdah.common.blocks import checksums
from howdah.common.blocks.checksums import CRC_BYTES, ChecksumError, crc32c
from howdah.datanode.storage.replica import (
    HEADER_BYTES,
    Replica,
    ReplicaFiles,
    State,
    slot_offset,
)
from howdah.datanode.storage.volume import Volume

log = logging.getLogger(__name__)

_META_NAME = re.compile(r"blk_(\d+)_(\d+)\.(meta|open)")
_STATES = {"meta": State.FINALIZED, "open": State.SALVAGED}
_CHUNKS_AT_ONCE = 64


def find_replicas(volume: Volume, pool_id: str) -> Iterator[Replica]:
    """On the way, it removes unfinished copies and the halves of deleted replicas."""
    for folder in volume.folders(pool_id):
        for name in os.listdir(folder):
            if name.endswith((".tmp", ".part")):
                volume.disk.remove(f"{folder}/{name}")
            elif match := _META_NAME.fullmatch(name):
                replica = Replica(int(match[1]), int(match[2]), _STATES[match[3]], volume, folder)
                try:
                    if _measure(replica):
                        yield replica
                    else:
                        replica.remove_files()
                except ChecksumError:
                    log.warning("leaving %s aside: its header is damaged", replica.meta_path)


def _measure(replica: Replica) -> bool:
    """False if nothing of it ever reached the disk, or is left there."""
    try:
        if replica.state is State.FINALIZED:
            replica.resize(os.stat(replica.data_path).st_size)
            return True
        with open(replica.meta_path, "rb") as meta:
            if not meta.read(HEADER_BYTES).strip(b"\0"):
                return False
        with ReplicaFiles(replica, os.O_RDONLY) as files:
            length, replica.tail_crc = _salvage(files)
    except FileNotFoundError:
        return False
    replica.resize(length)
    return True


def _salvage(files: ReplicaFiles) -> tuple[int, int]:
    """The length that checksums vouch for, and the CRC of its partial last chunk.

    What had settled is kept even if damaged, so that readers get an error and no shorter file.
    """
    header, chunk_bytes = files.header, files.header.chunk_bytes
    start = _skip_intact_chunks(files, header.settled_length - header.settled_length % chunk_bytes)
    chunk = memoryview(os.pread(files.data, chunk_bytes, start))
    candidates = [(start, 0)]
    is_settled = header.synced_length == header.settled_length
    if is_settled or header.synced_length - start < chunk_bytes:
        candidates.append((header.synced_length, header.tail_crc))
    # The slot may be older than the data, and so be the CRC of a shorter chunk.
    slot = os.pread(files.meta, CRC_BYTES, slot_offset(start, chunk_bytes))
    crc = 0
    for count in range(1, len(chunk) + 1):
        crc = crc32c(chunk[count - 1 : count], crc)
        if crc.to_bytes(CRC_BYTES) == slot:
            candidates.append((start + count, crc))
    return max(candidates)


def _skip_intact_chunks(files: ReplicaFiles, offset: int) -> int:
    chunk_bytes = files.header.chunk_bytes
    step = _CHUNKS_AT_ONCE * chunk_bytes
    while True:
        data = memoryview(os.pread(files.data, step, offset))
        sums = os.pread(files.meta, _CHUNKS_AT_ONCE * CRC_BYTES, slot_offset(offset, chunk_bytes))
        intact = checksums.intact_bytes(data, sums, chunk_bytes)
        offset += intact - intact % chunk_bytes
        if intact < step:
            return offset
