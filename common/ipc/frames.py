"""A frame is its length in four bytes, and then messages, each behind its length as a varint."""

from typing import NamedTuple

from howdah.common.errors import describe
from howdah.common.java_errors import java_class, java_message
from howdah.common.transport import VARINT_BYTES_MAX, ProtocolError, with_length
from howdah.proto.ipc_pb2 import ResponseHeader

VERSION = 9
LENGTH_BYTES = 4
#: Call ids of the frames that are no calls.
NO_CALL, CONTEXT, PING, SASL = -1, -3, -4, -33

_UNSIGNED = 0xFFFFFFFF
_MESSAGE_CHARACTERS_MAX = 20_000  # Room for two of the longest paths.


class Call(NamedTuple):
    id: int
    client_id: bytes = b""
    protocol: str = ""
    method: str = ""
    request: bytes = b""


def split(frame: bytes, count: int) -> list[bytes]:
    """The frame's first `count` messages. Any that it lacks are empty."""
    messages, offset = [], 0
    for _ in range(count):
        length = 0
        for position, byte in enumerate(frame[offset : offset + VARINT_BYTES_MAX]):
            length |= (byte & 0x7F) << (7 * position)
            offset += 1
            if byte < 0x80:
                break
        if offset + length > len(frame):
            raise ProtocolError("a message is longer than its frame")
        messages.append(frame[offset : offset + length])
        offset += length
    return messages


def success(call: Call, response: bytes) -> bytes:
    header = ResponseHeader(
        call_id=call.id & _UNSIGNED,
        status=ResponseHeader.SUCCESS,
        version=VERSION,
        client_id=call.client_id,
    )
    return _frame(with_length(header.SerializeToString()) + with_length(response))


def failure(call: Call, error: Exception) -> bytes:
    return _refusal(call, ResponseHeader.APPLICATION, java_class(error), java_message(error))


def unknown(call: Call, served_protocol: str) -> bytes:
    """Clients that know an older way to do the same fall back on this."""
    if call.protocol != served_protocol:
        exception = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
        message = f"Unknown protocol: {call.protocol}"
        return _refusal(call, ResponseHeader.NO_SUCH_PROTOCOL, exception, message)
    exception = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
    message = f"Unknown method {call.method} called on {call.protocol} protocol."
    return _refusal(call, ResponseHeader.NO_SUCH_METHOD, exception, message)


def farewell(error: Exception) -> bytes:
    """The last frame of a connection that cannot go on."""
    if isinstance(error, PermissionError):
        detail, exception = ResponseHeader.UNAUTHORIZED, java_class(error)
    else:
        detail, exception = (
            ResponseHeader.INVALID_HEADER,
            "org.apache.hadoop.ipc.RpcServerException",
        )
    return _refusal(Call(NO_CALL), detail, exception, describe(error), ResponseHeader.FATAL)


def _refusal(
    call: Call,
    detail: ResponseHeader.Detail.ValueType,
    exception: str,
    message: str,
    status: ResponseHeader.Status.ValueType = ResponseHeader.ERROR,
) -> bytes:
    header = ResponseHeader(
        call_id=call.id & _UNSIGNED,
        status=status,
        version=VERSION,
        exception=exception,
        message=message[:_MESSAGE_CHARACTERS_MAX].encode(errors="backslashreplace").decode(),
        detail=detail,
        client_id=call.client_id or None,
    )
    return _frame(with_length(header.SerializeToString()))


def _frame(body: bytes) -> bytes:
    return len(body).to_bytes(LENGTH_BYTES) + body
