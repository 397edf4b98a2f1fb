"""Asks a pool's NameNode whether blocks are still being written.

A writer's token outlasts its file's lease, so the token alone must not change a finished block.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence

from howdah.common.errors import Unavailable
from howdah.common.rpc.channel import Channel
from howdah.proto.datanode_pb2 import ConfirmWriteRequest, ConfirmWriteResponse


class Leases:
    """Safe to share among threads."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._namenodes: dict[str, Channel] = {}  # By pool.
        self._joined = threading.Condition()

    def join(self, pool_id: str, namenode: Channel) -> None:
        with self._joined:
            self._namenodes[pool_id] = namenode
            self._joined.notify_all()

    def confirm(self, pool_id: str, block_ids: Sequence[int]) -> None:
        """Raises `AccessDenied` if any is finished."""
        with self._joined:  # A writer may find a restarted DataNode before it has registered.
            if not self._joined.wait_for(lambda: pool_id in self._namenodes, self._patience_s):
                raise Unavailable("it has yet to reach its NameNode")
        request = ConfirmWriteRequest(block_ids=block_ids)
        self._namenodes[pool_id].call(request, ConfirmWriteResponse, patience_s=self._patience_s)
