"""Asks a pool's NameNode whether writers still hold their leases.

A token outlasts its lease, and so can a connection: neither alone may go on changing a block.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from howdah.common.errors import EXPECTED, AccessDenied, Unavailable
from howdah.common.rpc.channel import Channel
from howdah.common.transport import Connection
from howdah.proto.datanode_pb2 import ConfirmWriteRequest, ConfirmWriteResponse

_REVIEW_INTERVAL_S = 5


class Write(NamedTuple):
    block_id: int
    user: str


class Leases:
    """Safe to share among threads."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._namenodes: dict[str, Channel] = {}  # By pool.
        self._watched: dict[Connection, tuple[str, Write]] = {}  # Each with its pool.
        self._joined = threading.Condition()
        self._closed = threading.Event()

    def join(self, pool_id: str, namenode: Channel) -> None:
        with self._joined:
            if pool_id not in self._namenodes:
                threading.Thread(target=self._keep_reviewing, args=(pool_id,), daemon=True).start()
            self._namenodes[pool_id] = namenode
            self._joined.notify_all()

    def confirm(self, pool_id: str, writes: Sequence[Write]) -> None:
        if refused := self._refused(pool_id, writes):
            block_id, user = writes[refused[0]]
            raise AccessDenied(f"block {block_id} is no longer open for {user} to write")

    @contextmanager
    def watching(self, pool_id: str, write: Write, connection: Connection) -> Iterator[None]:
        self._watched[connection] = pool_id, write
        try:
            yield
        finally:
            del self._watched[connection]

    def review(self, pool_id: str) -> None:
        """Hangs up on the watched writers that have lost their leases."""
        watched = [
            (it, write) for it, (pool, write) in self._watched.copy().items() if pool == pool_id
        ]
        if watched:
            connections, writes = zip(*watched, strict=True)
            for index in self._refused(pool_id, writes):
                connections[index].interrupt()

    def close(self) -> None:
        """Ends the reviews, without waiting for one that is asking a NameNode."""
        self._closed.set()

    def _keep_reviewing(self, pool_id: str) -> None:
        """Off the writers' threads, so that they outlast a NameNode that is down."""
        while not self._closed.wait(_REVIEW_INTERVAL_S):
            with suppress(*EXPECTED, ValueError):  # A closed channel raises ValueError.
                self.review(pool_id)

    def _refused(self, pool_id: str, writes: Sequence[Write]) -> Sequence[int]:
        with self._joined:  # A writer may find a restarted DataNode before it has registered.
            if not self._joined.wait_for(lambda: pool_id in self._namenodes, self._patience_s):
                raise Unavailable("it has yet to reach its NameNode")
        block_ids, users = zip(*writes, strict=True)
        request = ConfirmWriteRequest(block_ids=block_ids, writers=users)
        namenode = self._namenodes[pool_id]
        return namenode.call(request, ConfirmWriteResponse, patience_s=self._patience_s).refused
