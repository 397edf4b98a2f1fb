"""The NameNode's second door: Hadoop IPC, to the handlers that gRPC calls."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import cast

from howdah.common import errors
from howdah.common.addresses import join_address
from howdah.common.daemon import Daemon, allow_many_open_files
from howdah.common.ipc import frames
from howdah.common.ipc.admission import Admission
from howdah.common.ipc.conversation import Conversation
from howdah.common.ipc.frames import Call
from howdah.common.rpc import MESSAGE_BYTES_MAX
from howdah.common.rpc.server import Caller, Route
from howdah.common.security.authority import Principal
from howdah.common.settings.hadoop_clients import NETWORKS, TRUST_USER_NAMES
from howdah.common.transport import open_port
from howdah.namenode.calls.attributes import require_plain_name
from howdah.proto import namenode_pb2

log = logging.getLogger(__name__)

SERVICE = namenode_pb2.DESCRIPTOR.services_by_name["ClientProtocol"]
PROTOCOL = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
#: With this many in progress, a connection is not read, so its client slows down.
CONNECTION_CALLS_MAX = 64
#: How long a connection may stay without showing who its caller is.
STRANGER_PATIENCE_S = 30.0


@asynccontextmanager
async def serving_hadoop(
    daemon: Daemon, handlers: object, port: int
) -> AsyncIterator[dict[str, int]]:
    """Yields its port by name, or nothing if no client could be admitted."""
    front = _Front(daemon, handlers)
    if not front.admission.admits_anyone:
        log.info("Hadoop's own clients are not served, since %s is empty", NETWORKS.key)
        yield {}
        return
    listener = open_port(daemon.bind_host, port)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)  # For hosts that vanish.
    server = await asyncio.get_running_loop().create_server(
        partial(_Connection, front), sock=listener, backlog=1024
    )
    try:
        yield {"ipc": port}
    finally:
        server.close()
        for transport in list(front.transports):
            transport.abort()
        for call in front.calls:
            call.cancel()


class _Front:
    """What the connections share."""

    def __init__(self, daemon: Daemon, handlers: object) -> None:
        self.admission = Admission(daemon.config)
        self.authority, self.dispatcher = daemon.authority, daemon.dispatcher
        self.trusts_names = daemon.config[TRUST_USER_NAMES]
        self.routes = {
            (PROTOCOL, method.name): Route.to(method, handlers) for method in SERVICE.methods
        }
        self.transports: set[asyncio.Transport] = set()
        self.transports_max = allow_many_open_files() // 2  # The journal must never lack one.
        self.calls: set[asyncio.Task[None]] = set()  # They outlive a client that hangs up.


class _Connection(asyncio.Protocol):
    def __init__(self, front: _Front) -> None:
        self._front = front
        self._loop = asyncio.get_running_loop()
        self._token = ""
        self._calls_in_progress = 0
        self._replies: list[bytes] = []
        self._is_client_behind = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        front = self._front
        self._transport = cast(asyncio.Transport, transport)
        self._conversation = Conversation(self._transport.write, self._password_of)
        self._deadline = self._loop.call_later(STRANGER_PATIENCE_S, self._transport.abort)
        front.transports.add(self._transport)
        peer = transport.get_extra_info("peername")
        if not peer or len(front.transports) > front.transports_max:
            self._transport.abort()
            return
        # asyncio sets this only on sockets that were made with an explicit protocol.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peer = join_address(*peer[:2])
        if not front.admission.admits(peer[0]):
            self._hang_up(errors.AccessDenied(f"{peer[0]} is not in {NETWORKS.key}"))

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        self._front.transports.discard(self._transport)

    def data_received(self, data: bytes) -> None:
        self._conversation.feed(data)
        self._start_calls()

    def pause_writing(self) -> None:
        self._is_client_behind = True

    def resume_writing(self) -> None:
        self._is_client_behind = False
        self._start_calls()

    def _start_calls(self) -> None:
        if self._transport.is_closing():
            return
        try:
            if not self._conversation.is_established and not self._establish():
                return
            while self._calls_in_progress < CONNECTION_CALLS_MAX and not self._is_client_behind:
                if (call := self._conversation.next_call()) is None:
                    self._transport.resume_reading()
                    return
                self._calls_in_progress += 1
                task = self._loop.create_task(self._answer(call))
                self._front.calls.add(task)
            self._transport.pause_reading()
        except errors.EXPECTED as error:
            self._hang_up(error)

    def _establish(self) -> bool:
        conversation, front = self._conversation, self._front
        if not conversation.establish():
            return False
        if conversation.identifier:
            self._token = front.authority.token_of(conversation.identifier).encode()
        try:
            self._principal()
        except errors.EXPECTED:
            return True  # Each call is refused, since a farewell would hang hdfs-native.
        conversation.frame_bytes_max = MESSAGE_BYTES_MAX
        self._deadline.cancel()
        return True

    async def _answer(self, call: Call) -> None:
        front = self._front
        try:
            if route := front.routes.get((call.protocol, call.method)):
                identify = partial(self._caller, call)
                response = await front.dispatcher.run(route, call.request, identify)
                reply = frames.success(call, response)
            else:
                reply = frames.unknown(call, PROTOCOL)
        except errors.EXPECTED as error:
            reply = frames.failure(call, error)
        front.calls.discard(cast("asyncio.Task[None]", asyncio.current_task()))
        self._replies.append(reply)
        if self._calls_in_progress == 1:
            self._send_replies()
        elif len(self._replies) == 1:  # Those that end in the same turn share one write.
            self._loop.call_soon(self._send_replies)

    def _send_replies(self) -> None:
        was_full = self._calls_in_progress >= CONNECTION_CALLS_MAX
        replies, self._replies = self._replies, []
        self._calls_in_progress -= len(replies)
        if not self._transport.is_closing():
            self._transport.write(b"".join(replies))
        if was_full:
            self._start_calls()

    def _caller(self, call: Call) -> Caller:
        call_id = call.client_id and call.client_id + call.id.to_bytes(4)
        return Caller(self._principal(), call_id, self._peer)

    def _principal(self) -> Principal:
        """Asked at every call, so that a token's expiry or revocation ends its use at once."""
        authority, user = self._front.authority, self._conversation.claimed_user
        if self._token:
            return authority.authenticate(self._token)
        if not self._front.trusts_names or not user:
            raise errors.AccessDenied(
                'the client has no token for this cluster: run eval "$(howdah env)" first. '
                f"A client that cannot use tokens needs {TRUST_USER_NAMES.key}"
            )
        require_plain_name(user, "a user")
        return authority.principal(user)

    def _password_of(self, identifier: bytes) -> bytes:
        return self._front.authority.token_of(identifier).password

    def _hang_up(self, error: Exception) -> None:
        log.info("hanging up on %s: %r", self._peer, errors.describe(error))
        self._transport.write(frames.farewell(error))
        self._transport.close()
