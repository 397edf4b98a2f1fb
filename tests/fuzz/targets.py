"""Parsers of outside bytes. Whatever they are fed, each may only succeed or refuse clearly."""

import io
import struct
from contextlib import suppress

from howdah.common import transport
from howdah.common.blocks import checksums, operations
from howdah.common.blocks.packets import Head, Scratch, receive_head
from howdah.common.errors import EXPECTED
from howdah.common.ipc import frames as ipc_frames
from howdah.common.ipc.conversation import Conversation
from howdah.common.journal import frames as journal_frames
from howdah.common.security.authority import Authority
from howdah.common.security.tokens import Token
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.ipc_pb2 import Sasl
from howdah.proto.namenode_pb2 import GetFileInfoRequest
from tests.interop.ipc_client import PLAIN, WITH_SASL, call, context, frame, proof

_AUTHORITY = Authority({1: bytes(32)}, "owner", clock=lambda: 0)


def ipc(data):
    """It also may not matter how the bytes are cut up, and nobody is ever authenticated."""
    assert _converse([data]) == _converse([data[n : n + 5] for n in range(0, len(data), 5)])


def _converse(pieces):
    conversation = Conversation(len, lambda identifier: _AUTHORITY.token_of(identifier).password)
    replies = []
    try:
        for piece in pieces:
            conversation.feed(piece)
            while conversation.establish() and (received := conversation.next_call()):
                replies.append(ipc_frames.unknown(received, "served"))
    except EXPECTED as error:
        replies.append(ipc_frames.farewell(error))
    assert not conversation.identifier  # No input can know the nonce.
    return replies


def _ipc_seeds():
    calls = context("ana") + call(1, "getFileInfo", GetFileInfoRequest(path="/"), client_id=b"c")
    negotiate = WITH_SASL + frame(ipc_frames.SASL, Sasl(state="NEGOTIATE"))
    identifier, password = Token.decode(_AUTHORITY.issue("ana", 60))
    yield PLAIN + calls + frame(ipc_frames.PING)
    yield negotiate + frame(ipc_frames.SASL, Sasl(ways=[{"method": "SIMPLE"}])) + calls
    yield negotiate + proof(identifier._replace(sequence=1).pack(), password, b"stale") + calls


class _Recording(io.BytesIO):
    """In place of a socket."""

    recv, recv_into = io.BytesIO.read, io.BytesIO.readinto

    def setsockopt(self, *option):
        pass


def packets(data):
    connection, scratch = transport.Connection(_Recording(data), "peer"), Scratch()
    with suppress(*EXPECTED):
        operations.receive_request(connection)
        while True:
            head = receive_head(connection, 4)
            body = scratch.take(head.length)
            connection.receive_into(body)
            checksums.verify(body, head.sums, 4, head.offset)
            assert checksums.compute(body, 4) == head.sums
            assert receive_head(transport.Connection(_Recording(head.pack()), ""), 4) == head


def _packet_seeds():
    body = b"0123456789"
    first = Head(0, 0, len(body), checksums.compute(memoryview(body), 4))
    opening = b"\x00\x1c\x50" + transport.delimited(wire.WriteBlock(header={"client_name": "c"}))
    yield opening + first.pack() + body + Head(1, len(body), is_last=True).pack()


def journal(data):
    """As they are, and as one frame with true checksums, at which mutations would never arrive."""
    (count,), payload = struct.unpack(">I", data[:4].rjust(4, b"\0")), data[4:]
    header = struct.pack(">4sQIQI", b"\xffFRM", 1, count, len(payload), checksums.crc32c(payload))
    vouched_for = header + checksums.crc32c(header).to_bytes(4) + payload
    for content in (data, journal_frames.file_header() + vouched_for):
        with suppress(*EXPECTED):
            found = journal_frames.scan(content, 1, "file")
            records = list(journal_frames.records(content, found.sound_bytes))
            assert len(records) == found.next_number - 1
            assert found.sound_bytes <= len(content)


def _journal_seeds():
    yield journal_frames.pack(1, [b"one", b""]) + journal_frames.frame(3, [b"three"])
    yield struct.pack(">III", 2, 3, 0) + b"one"


TARGETS = {
    "ipc": (ipc, _ipc_seeds),
    "packets": (packets, _packet_seeds),
    "journal": (journal, _journal_seeds),
}
