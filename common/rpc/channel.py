"""The calling side: `Channel` blocks, `AsyncChannel` awaits, and both retry alike."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterator
from functools import cache
from typing import Any, Self, TypeVar

import grpc
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from howdah.common import errors
from howdah.common.addresses import require_loopback, split_address
from howdah.common.config import Config
from howdah.common.rpc import CALL_ID_KEY, ERROR_KEY, MESSAGE_BYTES_MAX, TOKEN_KEY
from howdah.common.security.credentials import TLS_NAME, Credentials
from howdah.common.settings.cluster import CONNECT_PATIENCE_S, RETRY_PATIENCE_S
from howdah.proto.rpc_pb2 import Error

Response = TypeVar("Response", bound=Message)

TIMEOUT_S = 60.0
_PAUSE_S_MAX = 0.5
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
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
    """What both channels share. Every try of a call carries the same id, so it applies once."""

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
        host, _ = split_address(address)
        if credentials.trusted_pem:
            trust = grpc.ssl_channel_credentials(credentials.trusted_pem)
            self._channel = library.secure_channel(address, trust, _OPTIONS)
        else:
            require_loopback(host)
            self._channel = library.insecure_channel(address, _OPTIONS)
        self._method = cache(self._channel.unary_unary)

    def _prepare(self, request: Message, response_type: type[Message]) -> tuple[Any, bytes, Any]:
        _refuse_after_fork()
        payload = request.SerializeToString()
        if len(payload) > MESSAGE_BYTES_MAX:
            raise errors.LimitExceeded(
                f"the request to the {self.peer} is {len(payload):,} bytes, "
                f"and the limit is {MESSAGE_BYTES_MAX:,}"
            )
        call_id = self._client_id + next(self._call_numbers).to_bytes(8)
        metadata = ((TOKEN_KEY, self._credentials.token()), (CALL_ID_KEY, call_id))
        return self._method(_path(request.DESCRIPTOR, response_type.DESCRIPTOR)), payload, metadata

    def _pauses(self, patience_s: float | None) -> Iterator[float]:
        """The waits between tries. Patience runs from the first failure."""
        give_up_at = time.monotonic() + (self._patience_s if patience_s is None else patience_s)
        pause_s = 0.01
        while time.monotonic() < give_up_at:
            yield pause_s
            pause_s = min(pause_s * 2, _PAUSE_S_MAX)

    def _answered(self) -> None:
        self._patience_s = self._patience_once_answered_s

    def _pause_or_raise(self, failure: grpc.RpcError, pauses: Iterator[float]) -> float:
        error = self._translate(failure)
        pause_s = next(pauses, None) if isinstance(error, errors.Unavailable) else None
        if pause_s is None:
            raise error from None
        return pause_s

    def _translate(self, failure: Any) -> Exception:
        for key, value in failure.trailing_metadata() or ():
            if key == ERROR_KEY:
                self._answered()
                return errors.from_wire(Error.FromString(value))
        where = f"the {self.peer} at {self.address}"
        if failure.code() in _RETRIED:
            reason = str(failure.details()).rpartition("last error: ")[2].rpartition(": ")[2]
            return errors.Unavailable(
                f"cannot reach {where} ({reason}); `howdah status` shows what is running"
            )
        return errors.InternalError(f"{where} refused the call: {failure.details()}")


class Channel(_Link):
    """Safe to share among threads. `peer` is what errors call the other side: "NameNode"."""

    def __init__(self, peer: str, address: str, credentials: Credentials, config: Config) -> None:
        super().__init__(grpc, peer, address, credentials, config)

    def call(
        self,
        request: Message,
        response_type: type[Response],
        *,
        timeout_s: float = TIMEOUT_S,
        patience_s: float | None = None,
    ) -> Response:
        """Raises what the handler raised. `timeout_s` bounds a try; `patience_s`, the retrying."""
        method, payload, metadata = self._prepare(request, response_type)
        pauses = self._pauses(patience_s)
        while True:
            try:
                reply = method(payload, timeout=timeout_s, metadata=metadata)
            except grpc.RpcError as failure:
                time.sleep(self._pause_or_raise(failure, pauses))
            else:
                self._answered()
                return response_type.FromString(reply)

    def close(self) -> None:
        if _grpc_started_in == os.getpid():
            self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncChannel(_Link):
    """`Channel`, for the running event loop."""

    def __init__(self, peer: str, address: str, credentials: Credentials, config: Config) -> None:
        super().__init__(grpc.aio, peer, address, credentials, config)

    async def call(
        self,
        request: Message,
        response_type: type[Response],
        *,
        timeout_s: float = TIMEOUT_S,
        patience_s: float | None = None,
    ) -> Response:
        import asyncio

        method, payload, metadata = self._prepare(request, response_type)
        pauses = self._pauses(patience_s)
        while True:
            try:
                reply = await method(payload, timeout=timeout_s, metadata=metadata)
            except grpc.RpcError as failure:
                await asyncio.sleep(self._pause_or_raise(failure, pauses))
            else:
                self._answered()
                return response_type.FromString(reply)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


@cache
def _path(request: Descriptor, response: Descriptor) -> str:
    for service in request.file.services_by_name.values():
        for method in service.methods:
            if method.input_type == request and method.output_type == response:
                return f"/{service.full_name}/{method.name}"
    raise TypeError(f"no method takes {request.full_name} and returns {response.full_name}")


def _refuse_after_fork() -> None:
    global _grpc_started_in
    _grpc_started_in = _grpc_started_in or os.getpid()
    if _grpc_started_in != os.getpid():
        raise errors.HowdahError(
            "this process was forked after its parent had talked to the cluster, and gRPC does "
            'not survive a fork: start it with multiprocessing.get_context("spawn")'
        )
