"""What a standby does for DataNodes: it listens, so that it can serve reads as it takes over.

It gives no command, and what it hears never justifies one: after a takeover, nothing is copied
or deleted for repair until each DataNode has registered in the new epoch and reported in full.
"""

import asyncio
from typing import NoReturn

from howdah.common.config import Config
from howdah.common.errors import Standby
from howdah.common.rpc.server import Caller
from howdah.common.settings.namenode import HEARTBEAT_INTERVAL_S
from howdah.namenode.blocks.manager import highest_stamp
from howdah.namenode.core import Core
from howdah.namenode.server import Signal
from howdah.proto import datanode_pb2 as pb

#: How long a call waits for the journal to tell of the node or the blocks that it names.
_JOURNAL_PATIENCE_S = 5.0


class StandbyDatanodeService:
    def __init__(self, core: Core, config: Config, replayed: Signal) -> None:
        self._core, self._nodes, self._replayed = core, core.blocks.nodes, replayed
        self._interval_s = config[HEARTBEAT_INTERVAL_S]

    async def register_datanode(
        self, request: pb.RegisterRequest, caller: Caller
    ) -> pb.RegisterResponse:
        caller.principal.require_daemon()
        known = self._nodes.by_uuid
        await self._replayed.until(lambda: request.id.uuid in known, _JOURNAL_PATIENCE_S)
        if request.id.uuid not in known:
            raise Standby("a standby takes a DataNode once the active has registered it")
        response = self._core.register(request)
        response.is_standby = True
        return response

    async def heartbeat(self, request: pb.HeartbeatRequest, caller: Caller) -> pb.HeartbeatResponse:
        caller.principal.require_daemon()
        self._nodes.hear(self._nodes.in_session(request.session), request.usage)
        await asyncio.sleep(self._interval_s)
        return pb.HeartbeatResponse()

    async def report_replicas(
        self, report: pb.ReplicaReport, caller: Caller
    ) -> pb.ReplicaReportResponse:
        caller.principal.require_daemon()
        state, newest = self._core.state, highest_stamp(report)
        await self._replayed.until(lambda: newest <= state.serial, _JOURNAL_PATIENCE_S)
        if newest > state.serial:
            raise Standby("the standby has yet to read of these blocks in the journal")
        self._core.report(report)
        return pb.ReplicaReportResponse()

    def confirm_write(self, request: pb.ConfirmWriteRequest, caller: Caller) -> NoReturn:
        caller.principal.require_daemon()
        raise Standby("only the active knows which blocks are being written")
