"""The serving side: authenticates each call, then hands it to a plain method."""

import inspect
import logging
import os
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from howdah.common import errors
from howdah.common.addresses import join_address, require_loopback
from howdah.common.monitoring.monitor import Tally
from howdah.common.rpc import (
    CALL_ID_KEY,
    ERROR_KEY,
    LANE_METHOD,
    MESSAGE_BYTES_MAX,
    TOKEN_KEY,
    method_path,
)
from howdah.common.security.authority import Authority, Principal
from howdah.proto.rpc_pb2 import Call, Reply

log = logging.getLogger(__name__)

#: Past this many calls in progress, users are told to back off. Daemons never are.
USER_CALLS_MAX = 2048
#: gRPC drops a trailer past 8 KiB, and the error with it.
_ERROR_FIELD_BYTES_MAX = 2000
#: Daemons remember tokens and call ids, so neither may be as long as a message.
_TOKEN_CHARS_MAX = 16 * 1024
_CALL_ID_BYTES_MAX = 64
_OPTIONS = (
    ("grpc.so_reuseport", 0),
    ("grpc.http2.max_ping_strikes", 0),  # Callers of a pair ping, to notice a frozen active.
    ("grpc.max_receive_message_length", MESSAGE_BYTES_MAX),
)


class Caller(NamedTuple):
    principal: Principal
    call_id: bytes = b""  # The same on every retry of one call, and on no other call.
    peer: str = ""  # The network address, for the audit log.


class Route(NamedTuple):
    """From a method to its handler."""

    name: str
    request_type: type[Message]
    handle: Callable[[Message, Caller], Any]

    @classmethod
    def to(cls, method: MethodDescriptor, handlers: object) -> Route:
        handle = getattr(handlers, handler_name(method))
        return cls(method.name, GetMessageClass(method.input_type), handle)


class Dispatcher:
    """Runs the calls of all of a server's protocols, under one limit and one tally."""

    def __init__(self, calls: Tally | None = None) -> None:
        self._calls = calls
        self._calls_in_progress = 0

    async def run(self, route: Route, payload: bytes, identify: Callable[[], Caller]) -> bytes:
        """The serialised response. What it raises is `errors.EXPECTED`, and for the caller."""
        self._calls_in_progress += 1
        began, failed = time.monotonic(), True
        try:
            caller = identify()
            if self._calls_in_progress > USER_CALLS_MAX and not caller.principal.is_daemon:
                raise errors.Unavailable(f"the daemon is busy with over {USER_CALLS_MAX} calls")
            response = route.handle(_parse(route.request_type, payload), caller)
            if inspect.isawaitable(response):
                response = await response
            reply: bytes = response.SerializeToString()
            failed = False
            return reply
        except errors.FatalError:
            log.critical("stopping: %s failed", route.name, exc_info=True)
            os._exit(os.EX_SOFTWARE)
        except errors.EXPECTED:
            raise
        except Exception as bug:
            log.exception("%s failed", route.name)
            message = f"{route.name} hit a bug ({bug!r}); the daemon's log has the traceback"
            raise errors.InternalError(message) from None
        finally:
            self._calls_in_progress -= 1
            if self._calls:
                self._calls.add(route.name, time.monotonic() - began, failed=failed)


@asynccontextmanager
async def serving(
    services: Mapping[ServiceDescriptor, object],
    *,
    host: str,
    port: int,
    authority: Authority,
    identity_pem: bytes | None,
    dispatcher: Dispatcher | None = None,
) -> AsyncIterator[int]:
    """Serves until the block ends, and yields the port.

    The method `getFileInfo` goes to `handlers.get_file_info(request, caller)`, which may be a
    coroutine. What it raises is raised at the caller.
    """
    gate = _Gate(services, authority, dispatcher or Dispatcher())
    server = grpc.aio.server(handlers=[gate], options=_OPTIONS)
    address = join_address(host, port)
    try:
        if identity_pem:
            identity = grpc.ssl_server_credentials([(identity_pem, identity_pem)])
            port = server.add_secure_port(address, identity)
        else:
            require_loopback(host)
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise errors.ConfigError(
            f"cannot listen on {address}: the port is taken, or the address is not this machine's"
            "; free it, or change it in cluster.yaml"
        ) from None
    await server.start()
    try:
        yield port
    finally:
        await server.stop(grace=0.1)


def handler_name(method: MethodDescriptor) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", method.name).lower()


class _Gate(grpc.GenericRpcHandler):
    """Takes calls as RPCs of their own, and on lanes."""

    def __init__(
        self,
        services: Mapping[ServiceDescriptor, object],
        authority: Authority,
        dispatcher: Dispatcher,
    ) -> None:
        self._authority = authority
        self._dispatcher = dispatcher
        self._routes = {
            method_path(method): Route.to(method, handlers)
            for service, handlers in services.items()
            for method in service.methods
        }

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler[Any, Any] | None:
        if details.method == LANE_METHOD:
            return grpc.stream_stream_rpc_method_handler(self._serve_lane)
        if details.method in self._routes:
            return grpc.unary_unary_rpc_method_handler(partial(self._serve_one, details.method))
        return None

    async def _serve_one(self, method: str, request: bytes, context: Any) -> bytes:
        metadata = dict(context.invocation_metadata())
        token, call_id = metadata.get(TOKEN_KEY, ""), metadata.get(CALL_ID_KEY, b"")
        call = Call(method=method, request=request, token=token, id=call_id)
        try:
            return await self._run(call, context.peer())
        except errors.EXPECTED as error:
            return _refuse(context, error)

    async def _serve_lane(self, _: object, context: Any) -> None:
        peer = context.peer()
        while (message := await context.read()) is not grpc.aio.EOF:
            try:
                reply = Reply(response=await self._run(_parse(Call, message), peer))
            except errors.EXPECTED as error:
                reply = Reply(error=errors.to_wire(error))
            await context.write(reply.SerializeToString())

    def _run(self, call: Call, peer: str) -> Awaitable[bytes]:
        def identify() -> Caller:
            return Caller(self._authority.authenticate(call.token), call.id, peer)

        if len(call.token) > _TOKEN_CHARS_MAX or len(call.id) > _CALL_ID_BYTES_MAX:
            raise errors.LimitExceeded(
                f"a call's token may have {_TOKEN_CHARS_MAX:,} characters, "
                f"and its id {_CALL_ID_BYTES_MAX} bytes"
            )
        if call.method not in self._routes:
            raise errors.Unsupported(
                f"the daemon has no method {call.method[:200]}: "
                "check the address, and that both sides run one version of Howdah"
            )
        return self._dispatcher.run(self._routes[call.method], call.request, identify)


def _parse[M: Message](request_type: type[M], payload: bytes) -> M:
    try:
        return request_type.FromString(payload)
    except DecodeError:
        raise errors.InvalidRequest(f"not a {request_type.DESCRIPTOR.name}") from None


def _refuse(context: Any, error: Exception) -> bytes:
    wire = errors.to_wire(error)
    for field, value in wire.ListFields():
        if isinstance(value, str) and len(encoded := value.encode()) > _ERROR_FIELD_BYTES_MAX:
            setattr(
                wire, field.name, encoded[:_ERROR_FIELD_BYTES_MAX].decode(errors="ignore") + "…"
            )
    unknown = isinstance(error, errors.Unauthenticated)
    context.set_code(grpc.StatusCode.UNAUTHENTICATED if unknown else grpc.StatusCode.ABORTED)
    context.set_trailing_metadata(((ERROR_KEY, wire.SerializeToString()),))
    return b""
