"""Stores many small blocks under two syncs in all, where each would need three of its own."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from howdah.common.blocks.checksums import CHUNK_BYTES, CRC_BYTES
from howdah.datanode.storage.replica import Header, Replica, State
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.volume import Volume

#: Syncing a whole file system also waits for other people's writes, so a few files go singly.
_SYNCED_SINGLY_MAX = 8


class WholeBlock(NamedTuple):
    block_id: int
    stamp: int
    data: memoryview  # Verified against `sums`.
    sums: bytes


def store_blocks(store: ReplicaStore, blocks: Sequence[WholeBlock]) -> None:
    """All of them, durably, or else none."""
    while True:
        volume = store.volumes.choose(sum(len(block.data) for block in blocks))
        try:
            return _store_on(volume, store, blocks)
        except OSError as error:
            volume.suspect(error)
            if not volume.failure:
                raise


def _store_on(volume: Volume, store: ReplicaStore, blocks: Sequence[WholeBlock]) -> None:
    singly = len(blocks) <= _SYNCED_SINGLY_MAX
    replicas: list[Replica] = []
    is_durable = False
    root = os.open(volume.root, os.O_RDONLY)  # Before any write, so that it sees their errors.
    try:
        for block in blocks:
            folder = volume.folder(store.pool_id, block.block_id)
            replica = Replica(block.block_id, block.stamp, State.COPYING, volume, folder)
            store.reserve(replica)
            replicas.append(replica)
            replica.create_files(_meta(block), block.data, sync=singly)
        if not singly:
            with volume.syncing() as disk:
                disk.sync_everything(root)
        for replica in replicas:
            replica.become(State.FINALIZED, replica.stamp, sync=False)
        for replica in {replica.folder: replica for replica in replicas}.values():
            replica.sync_names()
        is_durable = True
    finally:
        os.close(root)
        for replica in replicas:
            store.publish(replica, is_durable=is_durable)


def _meta(block: WholeBlock) -> bytes:
    length = len(block.data)
    tail_crc = int.from_bytes(block.sums[-CRC_BYTES:]) if length % CHUNK_BYTES else 0
    return Header(CHUNK_BYTES, length, tail_crc, length).pack() + block.sums
