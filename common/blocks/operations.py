"""How an operation starts: a version, a code and a request; and then a reply."""

import struct

from google.protobuf.message import Message

from howdah.common import transport
from howdah.common.addresses import join_address
from howdah.common.blocks.checksums import ChecksumError
from howdah.common.errors import AccessDenied, HowdahError, Unauthenticated, Unsupported, describe
from howdah.common.transport import Connection, ProtocolError
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import DatanodeInfo, LocatedBlock

#: Limits of one WriteBlocks or ReadBlocks.
BATCH_BLOCKS_MAX = 2048
BATCH_BYTES_MAX = 16 * 1024 * 1024

_VERSION = 28
_REQUEST_BYTES_MAX = 1024 * 1024  # It is read before the caller is known.
_OPENING = struct.Struct(">HB")
_REQUEST_TYPES: dict[int, type[Message]] = {
    80: wire.WriteBlock,
    81: wire.ReadBlock,
    85: wire.ChecksumBlock,
    86: wire.TransferBlock,
    100: wire.MeasureBlock,
    101: wire.WriteBlocks,
    102: wire.ReadBlocks,
}
_CODES = {request_type: code for code, request_type in _REQUEST_TYPES.items()}


class Refused(HowdahError, OSError):
    """A DataNode answered, and would not or could not do it."""


def address_of(node: DatanodeInfo) -> str:
    return join_address(node.id.ip_addr, node.id.xfer_port)


def header_of(located: LocatedBlock) -> wire.BlockHeader:
    return wire.BlockHeader(block=located.block, token=located.token)


def send_request(connection: Connection, request: Message) -> None:
    connection.send(_OPENING.pack(_VERSION, _CODES[type(request)]), transport.delimited(request))


def receive_request(connection: Connection) -> Message:
    version, code = _OPENING.unpack(connection.receive(_OPENING.size))
    if version != _VERSION:
        raise ProtocolError(f"this port speaks version {_VERSION} of DataTransferProtocol")
    if code not in _REQUEST_TYPES:
        raise Unsupported(f"operation {code} of DataTransferProtocol is not supported")
    return connection.receive_message(_REQUEST_TYPES[code], _REQUEST_BYTES_MAX)


def receive_reply(connection: Connection) -> wire.Reply:
    reply = connection.receive_message(wire.Reply)
    if reply.status != wire.SUCCESS:
        raise (ChecksumError if reply.status == wire.ERROR_CHECKSUM else Refused)(reply.message)
    return reply


def status_of(error: Exception) -> wire.Status.ValueType:
    match error:
        case Unauthenticated() | AccessDenied():
            return wire.ERROR_ACCESS_TOKEN
        case ChecksumError():
            return wire.ERROR_CHECKSUM
        case FileExistsError():
            return wire.ERROR_EXISTS
        case Unsupported():
            return wire.ERROR_UNSUPPORTED
        case _:
            return wire.ERROR


def explain(address: str, error: Exception) -> str:
    """One line that names the DataNode once."""
    cause = describe(error)
    return cause if address in cause else f"the DataNode at {address}: {cause}"
