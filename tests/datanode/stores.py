"""Shorthand for tests of the replica store."""

import random
from pathlib import Path

from howdah.common.blocks import checksums
from howdah.datanode.storage.batch import WholeBlock
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.volume import Volume, Volumes

POOL = "pool"


def some_bytes(length, seed=0):
    return random.Random(seed).randbytes(length)


def open_store(root, *disks, **limits):
    volumes = [Volume(root / f"disk{n}", disk, **limits) for n, disk in enumerate(disks)]
    return ReplicaStore(POOL, Volumes(volumes))


def put(store, block_id, data, stamp=1, chunk_bytes=512):
    writer = store.create(block_id, stamp, chunk_bytes, len(data))
    try:
        writer.write(0, memoryview(data))
        store.finalize(writer)
    finally:
        store.release(writer)


def read(store, block_id):
    with store.open_reader(block_id) as reader:
        return b"".join(data for _, data, _ in reader.verified(0, reader.length))


def whole_block(block_id, data):
    sums = checksums.compute(memoryview(data), checksums.CHUNK_BYTES)
    return WholeBlock(block_id, 1, memoryview(data), sums)


def flip_bit(path, offset):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        (byte,) = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1]))
