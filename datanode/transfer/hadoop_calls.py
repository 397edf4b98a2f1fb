"""The one call that Hadoop's Java client makes on a DataNode, to open a file being written.

It comes over Hadoop IPC, to the port of block transfer, with the block's token.
"""

from collections.abc import Callable

from howdah.common.errors import EXPECTED
from howdah.common.ipc import frames
from howdah.common.ipc.conversation import Conversation
from howdah.common.transport import Connection, parse
from howdah.proto import ipc_pb2
from howdah.proto.datatransfer_pb2 import BlockHeader
from howdah.proto.hdfs_pb2 import Token

PROTOCOL = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol"


def serve(connection: Connection, visible_length: Callable[[BlockHeader], int]) -> None:
    """`visible_length` checks the token, which is all in its identifier and has no password."""
    conversation = Conversation(connection.send, password_of=lambda identifier: b"")
    try:
        while data := connection.receive_some():
            conversation.feed(data)
            while conversation.establish() and (call := conversation.next_call()):
                connection.send(_answer(call, conversation.identifier, visible_length))
    except EXPECTED as error:
        connection.send(frames.farewell(error))


def _answer(call: frames.Call, token: bytes, visible_length: Callable[[BlockHeader], int]) -> bytes:
    if (call.protocol, call.method) != (PROTOCOL, "getReplicaVisibleLength"):
        return frames.unknown(call, PROTOCOL)
    try:
        block = parse(ipc_pb2.GetReplicaVisibleLengthRequest, call.request).block
        length = visible_length(BlockHeader(block=block, token=Token(identifier=token)))
    except EXPECTED as error:
        return frames.failure(call, error)
    response = ipc_pb2.GetReplicaVisibleLengthResponse(length=length)
    return frames.success(call, response.SerializeToString())
