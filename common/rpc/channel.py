"""The calling side: `Channel` blocks, `AsyncChannel` awaits, and both retry alike."""

import itertools
import os
import time
from collections.abc import Generator, Iterator
from functools import cache
from typing import Any, Self

import grpc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from howdah.common import errors
from howdah.common.addresses import each_address, require_loopback, split_address
from howdah.common.config import Config
from howdah.common.rpc import (
    CALL_ID_KEY,
    ERROR_KEY,
    MESSAGE_BYTES_MAX,
    TOKEN_KEY,
    lanes,
    method_path,
)
from howdah.common.security.credentials import TLS_NAME, Credentials
from howdah.common.settings.cluster import CONNECT_PATIENCE_S, RETRY_PATIENCE_S
from howdah.common.settings.failover import LEASE_S
from howdah.proto.rpc_pb2 import Call, Error, Reply

_Failure = Error | grpc.RpcError  # The peer's refusal, or gRPC's.
_Options = tuple[tuple[str, object], ...]

TIMEOUT_S = 60.0
_PAUSE_S_MAX = 0.5
_OPTIONS: _Options = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),  # Ours know about pairs and patience.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.max_receive_message_length", MESSAGE_BYTES_MAX),
    ("grpc.ssl_target_name_override", TLS_NAME),
    # A shared connection would carry one channel's backoff into the next.
    ("grpc.use_local_subchannel_pool", 1),
)
_RETRIED = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
}

_grpc_started_in: int | None = None


class _Link:
    """What both channels share. Every try of a call carries the same id, so it applies once.

    `address` may name both members of a pair, and then calls go to whichever is active.
    """

    def __init__(
        self, library: Any, peer: str, address: str, credentials: Credentials, config: Config
    ) -> None:
        _refuse_after_fork()
        self.peer = peer
        self.address = address
        self._credentials = credentials
        self._patience_s = config[CONNECT_PATIENCE_S]
        self._patience_once_answered_s = config[RETRY_PATIENCE_S]
        self._client_id = os.urandom(16)
        self._call_numbers = itertools.count()
        self._addresses = each_address(address)
        options = _OPTIONS + (_watchfulness(config) if len(self._addresses) > 1 else ())
        self._channels = [_open(library, each, credentials, options) for each in self._addresses]
        self._active = 0  # The member that answered last.

    def _prepare(self, request: Message, response_type: type[Message]) -> Call:
        _refuse_after_fork()
        call = Call(
            method=_path(request.DESCRIPTOR, response_type.DESCRIPTOR),
            request=request.SerializeToString(),
            token=self._credentials.token(),
            id=self._client_id + next(self._call_numbers).to_bytes(8),
        )
        if (size := call.ByteSize()) > MESSAGE_BYTES_MAX:
            raise errors.LimitExceeded(
                f"the request to the {self.peer} is {size:,} bytes, "
                f"and the limit is {MESSAGE_BYTES_MAX:,}"
            )
        return call

    def _tries(self, patience_s: float | None) -> Generator[tuple[int, float], _Failure]:
        """Yields the member to try and the pause before it, and is sent each failure."""
        pauses, pause_s = self._pauses(patience_s), 0.0
        while True:
            refusals: list[errors.Unavailable] = []
            first, count = self._active, len(self._addresses)
            for member in ((first + step) % count for step in range(count)):
                error, is_active = self._translate((yield member, pause_s), member)
                if not isinstance(error, errors.Unavailable):
                    raise error from None
                if is_active:
                    refusals = [error]
                    break
                refusals.append(error)
                pause_s = 0
            if not (pause_s := next(pauses, 0)):
                raise _summary(refusals) from None

    def _pauses(self, patience_s: float | None) -> Iterator[float]:
        """The waits between rounds of tries. Patience runs from the end of the first."""
        give_up_at = time.monotonic() + (self._patience_s if patience_s is None else patience_s)
        pause_s = 0.01
        while time.monotonic() < give_up_at:
            yield pause_s
            pause_s = min(pause_s * 2, _PAUSE_S_MAX)

    def _answered(self, member: int) -> None:
        self._patience_s, self._active = self._patience_once_answered_s, member

    def _translate(self, failure: _Failure, member: int) -> tuple[Exception, bool]:
        """The error, and whether it is the answer of an active."""
        if isinstance(failure, Error):
            error = errors.from_wire(failure)
            is_active = not isinstance(error, errors.Standby)
            self._answered(member if is_active else self._active)
            return error, is_active
        where = f"the {self.peer} at {self._addresses[member]}"
        if failure.code() in _RETRIED:
            reason = str(failure.details()).rpartition("last error: ")[2].rpartition(": ")[2]
            if "CERTIFICATE_VERIFY_FAILED" in str(failure.details()):
                reason = "its certificate is not from the CA in HOWDAH_HOME, or has expired"
            message = f"cannot reach {where} ({reason}); `howdah status` shows what is running"
            return errors.Unavailable(message), False
        return errors.InternalError(f"{where} refused the call: {failure.details()}"), False


class Channel(_Link):
    """Safe to share among threads. `peer` is what errors call the other side: "NameNode"."""

    def __init__(self, peer: str, address: str, credentials: Credentials, config: Config) -> None:
        super().__init__(grpc, peer, address, credentials, config)
        self._lanes = [lanes.Lanes(channel) for channel in self._channels]

    def call[Response: Message](
        self,
        request: Message,
        response_type: type[Response],
        *,
        timeout_s: float = TIMEOUT_S,
        patience_s: float | None = None,
    ) -> Response:
        """Raises what the handler raised. `timeout_s` bounds a try; `patience_s`, the retrying."""
        call = self._prepare(request, response_type)
        member, _ = next(tries := self._tries(patience_s))
        while True:
            try:
                reply = self._exchange(member, call, timeout_s)
            except grpc.RpcError as failure:
                member, pause_s = tries.send(_refusal_in(failure) or failure)
            else:
                if not reply.HasField("error"):
                    self._answered(member)
                    return response_type.FromString(reply.response)
                member, pause_s = tries.send(reply.error)
            time.sleep(pause_s)

    def _exchange(self, member: int, call: Call, timeout_s: float) -> Reply:
        if not lanes.may_be_finalising():
            return self._lanes[member].exchange(call, timeout_s)
        method = self._channels[member].unary_unary(call.method)
        return Reply(response=method(call.request, timeout=timeout_s, metadata=_metadata(call)))

    def close(self) -> None:
        """From a finaliser it leaves that to gRPC, which closes a channel that is dropped."""
        if _grpc_started_in == os.getpid() and not lanes.may_be_finalising():
            for channel in self._channels:
                channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncChannel(_Link):
    """`Channel`, for the running event loop. Its calls are few and long, so each is an RPC."""

    def __init__(self, peer: str, address: str, credentials: Credentials, config: Config) -> None:
        super().__init__(grpc.aio, peer, address, credentials, config)
        self._methods = [cache(channel.unary_unary) for channel in self._channels]

    async def call[Response: Message](
        self,
        request: Message,
        response_type: type[Response],
        *,
        timeout_s: float = TIMEOUT_S,
        patience_s: float | None = None,
    ) -> Response:
        import asyncio

        call = self._prepare(request, response_type)
        member, _ = next(tries := self._tries(patience_s))
        while True:
            method = self._methods[member](call.method)
            try:
                reply = await method(call.request, timeout=timeout_s, metadata=_metadata(call))
            except grpc.aio.AioRpcError as failure:
                member, pause_s = tries.send(_refusal_in(failure) or failure)
                await asyncio.sleep(pause_s)
            else:
                self._answered(member)
                return response_type.FromString(reply)

    async def close(self) -> None:
        for channel in self._channels:
            await channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


def _open(library: Any, address: str, credentials: Credentials, options: _Options) -> Any:
    host, _ = split_address(address)
    if credentials.trusted_pem:
        trust = grpc.ssl_channel_credentials(credentials.trusted_pem)
        return library.secure_channel(address, trust, options)
    require_loopback(host)
    return library.insecure_channel(address, options)


def _metadata(call: Call) -> tuple[tuple[str, str | bytes], ...]:
    return (TOKEN_KEY, call.token), (CALL_ID_KEY, call.id)


def _refusal_in(failure: Any) -> Error | None:
    """A call that is an RPC of its own is refused in a trailer."""
    trailers = failure.trailing_metadata() or ()
    return next((Error.FromString(value) for key, value in trailers if key == ERROR_KEY), None)


def _watchfulness(config: Config) -> _Options:
    """Gives up on a frozen or cut-off member in about the time that its standby takes over.

    gRPC's own threads answer pings, so a member that is merely busy is waited for.
    """
    lease_ms = config[LEASE_S] * 1000
    return (
        ("grpc.keepalive_time_ms", lease_ms // 2),
        ("grpc.keepalive_timeout_ms", lease_ms),
        ("grpc.http2.ping_timeout_ms", lease_ms),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.min_reconnect_backoff_ms", lease_ms),  # Despite its name, the time to connect.
    )


def _summary(refusals: list[errors.Unavailable]) -> Exception:
    if len(refusals) == 1:
        return refusals[0]
    return errors.Unavailable(
        "\n  ".join(["no member of the pair is active:", *map(str, refusals)])
    )


@cache
def _path(request: Descriptor, response: Descriptor) -> str:
    for service in request.file.services_by_name.values():
        for method in service.methods:
            if method.input_type == request and method.output_type == response:
                return method_path(method)
    raise TypeError(f"no method takes {request.full_name} and returns {response.full_name}")


def _refuse_after_fork() -> None:
    global _grpc_started_in
    _grpc_started_in = _grpc_started_in or os.getpid()
    if _grpc_started_in != os.getpid():
        raise errors.HowdahError(
            "this process was forked after its parent had talked to the cluster, and gRPC does "
            'not survive a fork: start it with multiprocessing.get_context("spawn")'
        )
