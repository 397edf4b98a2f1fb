"""The conversation with the ResourceManager: commands in, ended containers out."""

import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress

from google.protobuf.message import Message

from howdah.client.yarn.session import until_resync
from howdah.common.errors import EXPECTED
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.yarn import WAIT_S_MAX
from howdah.nodemanager.node import Node
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2

log = logging.getLogger(__name__)


_STATUSES_PER_REPORT_MAX = 1000
_FAREWELL_TIMEOUT_S = 1.0


class Tracker:
    """Containers run on while the ResourceManager is away, however long that is."""

    def __init__(
        self,
        channel: AsyncChannel,
        node: Node,
        identity: yarn_pb2.Node,
        capacity: yarn_pb2.Resource,
    ) -> None:
        self._channel = channel
        self._node = node
        self._identity = identity
        self._capacity = capacity
        self._instance = os.urandom(8).hex()
        self._session = 0

    async def converse(self, on_registered: Callable[[], None]) -> None:
        await self._register()
        on_registered()
        while True:
            await until_resync(self._listen(), self._report())
            await self._register()

    async def unregister(self) -> None:
        """So that applications need not wait for the node to be missed."""
        request = pb.UnregisterNodeRequest(node=self._identity.name, session=self._session)
        with suppress(*EXPECTED):
            await self._channel.call(request, pb.Done, timeout_s=_FAREWELL_TIMEOUT_S, patience_s=0)

    async def _register(self) -> None:
        """What ends while this call is under way is still in `unreported` afterwards."""
        node = self._node
        request = pb.RegisterNodeRequest(
            node=self._identity,
            capacity=self._capacity,
            instance=self._instance,
            switches_accounts=not node.starter.accounts.obstacle,
            condition=node.condition,
            running=node.running,
            ended=[status for held in node.applications.values() for status in held.ended.values()],
            applications=node.applications,
        )
        session = await self._call(request, pb.NodeSession)
        self._session = session.session
        for revocation in session.revocations:
            node.obey(pb.Command(revocation=revocation))
        log.info("registered, with %d containers running", len(request.running))

    async def _listen(self) -> None:
        request = pb.AwaitCommandsRequest(node=self._identity.name, session=self._session)
        while True:
            for command in (await self._call(request, pb.Commands)).commands:
                self._node.obey(command)
                request.commands_seen += 1

    async def _report(self) -> None:
        node = self._node
        while True:
            if not node.unreported:
                await node.has_news.wait()
            node.has_news.clear()
            batch = node.unreported[:_STATUSES_PER_REPORT_MAX]
            request = pb.ReportNodeRequest(
                node=self._identity.name,
                session=self._session,
                ended=batch,
                condition=node.condition,
            )
            await self._call(request, pb.Done)
            del node.unreported[: len(batch)]
            for status in batch:
                status.diagnostics = ""  # The rest is kept until the application ends.

    async def _call[Response: Message](
        self, request: Message, response_type: type[Response]
    ) -> Response:
        return await self._channel.call(
            request, response_type, timeout_s=WAIT_S_MAX + 10, patience_s=math.inf
        )
