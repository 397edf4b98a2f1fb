"""The API for writing an ApplicationMaster. docs/writing-applications.md walks through it.

async with ApplicationMaster() as master:
    master.request(LaunchContext(command="hostname"), memory_mb=256)
    async for event in master.events():
        if isinstance(event, Ended):
            break
    await master.finish(succeeded=event.succeeded)
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from typing import Self

from google.protobuf.message import Message

from howdah.client.yarn.container import Container
from howdah.client.yarn.session import until_resync
from howdah.client.yarn.wants import Ended, Event, Granted, NodeLost, Preempting, Wants
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.common.rpc.channel import AsyncChannel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import RESOURCEMANAGER_ADDRESS
from howdah.common.yarn import WAIT_S_MAX
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.yarn_pb2 import LaunchContext, Resource

__all__ = [
    "ApplicationMaster",
    "Ended",
    "Event",
    "Granted",
    "LaunchContext",
    "NodeLost",
    "Preempting",
]


#: How long an application carries on without a ResourceManager.
_PATIENCE_S = 15 * 60
_PROGRESS_INTERVAL_S = 1.0


class ApplicationMaster:
    """Registered inside `async with`, where it keeps itself alive and outlasts restarts.

    `request` and `release` return at once, and travel in batches. Those made before `async with`
    travel with the registration. Leaving without `finish` fails this attempt, and another follows
    if any is left.
    """

    def __init__(
        self, endpoint: pb.MasterEndpoint | None = None, config: Config | None = None
    ) -> None:
        """`endpoint` tells the application's clients how to reach a service of this process."""
        self.container = Container.current()
        self.config = config or Config.load()
        self.credentials = Credentials.load(self.config)
        #: From 0 to 1, for reports. Set it as often as you like.
        self.progress = 0.0
        # These are the ResourceManager's latest word.
        self.queue = ""
        self.attempts_max = 0
        self.node_count = 0
        self.cluster = Resource()  # What the usable nodes have in all.
        self.headroom = Resource()  # What more this application could have now.

        self._endpoint = endpoint
        self._wants = Wants()
        self._session = 0
        self._events: deque[Event] = deque()
        self._failure: Exception | None = None
        self._has_news = asyncio.Event()
        self._has_unsent = asyncio.Event()

    async def __aenter__(self) -> Self:
        address = self.config[RESOURCEMANAGER_ADDRESS]
        self._channel = AsyncChannel("ResourceManager", address, self.credentials, self.config)
        await self._register()
        self._conversation = asyncio.create_task(self._converse())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._conversation.cancel()
        await asyncio.wait([self._conversation])
        await self._channel.close()

    def request(
        self,
        launch: LaunchContext,
        *,
        memory_mb: int,
        vcores: int = 1,
        priority: int = 0,
        nodes: Iterable[str] = (),
        racks: Iterable[str] = (),
        strict: bool = False,
        avoid_nodes: Iterable[str] = (),
    ) -> int:
        """Asks for one container, which runs `launch` once it is granted. Returns the want's id.

        `nodes` and `racks` are preferences unless `strict`. A lower `priority` goes first.
        """
        kind = pb.Ask(
            resource=Resource(memory_mb=memory_mb, vcores=vcores),
            priority=priority,
            launch=launch,
            avoid_nodes=sorted(avoid_nodes),
            strict=strict,
        )
        self._has_unsent.set()
        return self._wants.add(kind, nodes, racks)

    def release(self, want: int) -> None:
        """Stops its container, whose `Ended` follows. With no `Granted` yet, nothing follows."""
        self._wants.release(want)
        self._has_unsent.set()

    async def next_events(self) -> list[Event]:
        """Waits for at least one.

        Raises `Fenced` once this attempt is over, and `InvalidRequest` after a request that can
        never be met. No event follows either.
        """
        await self._wait_for_news()
        return [self._events.popleft() for _ in range(len(self._events))]

    async def events(self) -> AsyncIterator[Event]:
        """`next_events`, one at a time and without end."""
        while True:
            await self._wait_for_news()
            yield self._events.popleft()

    async def finish(
        self, *, succeeded: bool, killed: bool = False, diagnostics: str = "", result: bytes = b""
    ) -> None:
        """Ends the application for good and stops its containers. Exit within a few seconds.

        The client finds `diagnostics` and `result` in the application's last report. One that did
        not succeed has failed, unless it was `killed` at its user's wish.
        """
        self._conversation.cancel()
        self._fail(InvalidRequest("the application has finished, so no event will come"))
        status = pb.Final.SUCCEEDED if succeeded else pb.Final.KILLED if killed else pb.Final.FAILED
        request = pb.FinishRequest(status=status, diagnostics=diagnostics, result=result)
        await self._call(request, pb.Done)

    async def _wait_for_news(self) -> None:
        while not self._events:
            if self._failure:
                raise self._failure
            self._has_news.clear()
            await self._has_news.wait()

    def _fail(self, failure: Exception) -> None:
        self._failure = failure
        self._has_news.set()

    async def _register(self) -> None:
        request = self._wants.registration()
        if self._endpoint:
            request.endpoint.CopyFrom(self._endpoint)
        session = await self._call(request, pb.MasterSession)
        self._session = session.session
        self.queue, self.attempts_max = session.queue, session.attempts_max
        self.cluster, self.node_count = session.cluster, session.node_count

    async def _converse(self) -> None:
        try:
            while True:
                await until_resync(self._listen(), self._speak())
                await self._register()
        except Exception as failure:
            self._fail(failure)

    async def _listen(self) -> None:
        request = pb.AwaitEventsRequest(session=self._session, wait_ms=int(WAIT_S_MAX * 1000))
        while True:
            reply = await self._call(request, pb.Events)
            request.events_seen += len(reply.events)
            self.headroom, self.cluster = reply.headroom, reply.cluster
            self.node_count = reply.node_count
            heard = map(self._wants.hear, reply.events)
            self._events.extend(event for event in heard if event is not None)
            self._has_news.set()
            self._has_unsent.set()

    async def _speak(self) -> None:
        progress_sent, is_due = 0.0, False
        while True:
            if self._wants.has_unsent or (is_due and self.progress != progress_sent):
                request = self._wants.allocation()
                request.session = self._session
                request.progress = progress_sent = self.progress
                await self._call(request, pb.Done)
                is_due = False
                continue
            self._has_unsent.clear()
            try:
                async with asyncio.timeout(_PROGRESS_INTERVAL_S):
                    await self._has_unsent.wait()
            except TimeoutError:
                is_due = True

    async def _call[Response: Message](
        self,
        request: pb.RegisterMasterRequest
        | pb.AllocateRequest
        | pb.AwaitEventsRequest
        | pb.FinishRequest,
        response_type: type[Response],
    ) -> Response:
        request.application = self.container.application_id
        request.attempt = self.container.attempt
        return await self._channel.call(request, response_type, patience_s=_PATIENCE_S)
