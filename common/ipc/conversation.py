"""One connection as its server sees it, with no I/O: bytes go in, and calls come out.

A client sends a preamble, authenticates by SASL if the preamble said so, sends its context, and
then makes calls. Who it turned out to be is for the server to judge, at each call.
"""

from collections.abc import Callable
from enum import Enum, auto

from howdah.common.errors import LimitExceeded
from howdah.common.ipc import frames
from howdah.common.ipc.digest import REALM, Digest
from howdah.common.ipc.frames import LENGTH_BYTES, Call
from howdah.common.transport import ProtocolError, parse
from howdah.proto.ipc_pb2 import ConnectionContext, MethodHeader, RequestHeader, Sasl

MAGIC = b"hrpc"
#: Until the server raises it, for a caller whom it knows. Room for a call with two long paths.
STRANGER_FRAME_BYTES_MAX = 32 * 1024

_PREAMBLE_BYTES = 7  # The magic, the version, a service class, and how the client authenticates.
_WITHOUT_SASL, _WITH_SASL = 0, 0xDF
_CLIENT_ID_BYTES_MAX = 64


class _Awaiting(Enum):
    PREAMBLE = auto()
    NEGOTIATION = auto()
    PROOF = auto()
    CONTEXT = auto()
    CALLS = auto()


class Conversation:
    """`send` takes the handshake's frames. `password_of` is as for `Digest`."""

    def __init__(
        self, send: Callable[[bytes], object], password_of: Callable[[bytes], bytes]
    ) -> None:
        self.identifier = b""  # Of the token that the client has proved, if any.
        self.claimed_user = ""
        self.frame_bytes_max = STRANGER_FRAME_BYTES_MAX
        self._send = send
        self._digest = Digest(password_of)
        self._awaiting = _Awaiting.PREAMBLE
        self._unread = bytearray()

    @property
    def is_established(self) -> bool:
        return self._awaiting is _Awaiting.CALLS

    def feed(self, data: bytes) -> None:
        self._unread += data

    def establish(self) -> bool:
        """Takes the handshake as far as the bytes go, and says whether it is over.

        After an error from this or from `next_call`, send `frames.farewell` and hang up.
        """
        if self._awaiting is _Awaiting.PREAMBLE and not self._read_preamble():
            return False
        while not self.is_established and (frame := self._next_frame()) is not None:
            header, message = frames.split(frame, 2)
            self._shake_hands(parse(RequestHeader, header).call_id, message)
        return self.is_established

    def next_call(self) -> Call | None:
        """Once established. None if more bytes are needed."""
        while (frame := self._next_frame()) is not None:
            first, second, request = frames.split(frame, 3)
            header, named = parse(RequestHeader, first), parse(MethodHeader, second)
            call = Call(header.call_id, header.client_id, named.protocol, named.method, request)
            if call.id == frames.PING:
                continue
            if call.id < 0 or not call.method or len(call.client_id) > _CLIENT_ID_BYTES_MAX:
                raise ProtocolError("the frame is not a call")
            return call
        return None

    def _read_preamble(self) -> bool:
        preamble = self._unread[:_PREAMBLE_BYTES]
        if not (MAGIC + bytes([frames.VERSION])).startswith(preamble[: len(MAGIC) + 1]):
            raise ProtocolError(f"this port speaks version {frames.VERSION} of Hadoop IPC")
        if len(preamble) < _PREAMBLE_BYTES:
            return False
        if preamble[-1] not in (_WITHOUT_SASL, _WITH_SASL):
            raise ProtocolError(f"authentication protocol {preamble[-1]} is unknown")
        self._awaiting = _Awaiting.NEGOTIATION if preamble[-1] else _Awaiting.CONTEXT
        del self._unread[:_PREAMBLE_BYTES]
        return True

    def _next_frame(self) -> bytes | None:
        unread = self._unread
        if len(unread) < LENGTH_BYTES:
            return None
        length = int.from_bytes(unread[:LENGTH_BYTES])
        if length > self.frame_bytes_max:
            raise LimitExceeded(
                f"a frame of {length:,} bytes is past the limit of {self.frame_bytes_max:,}"
            )
        end = LENGTH_BYTES + length
        if len(unread) < end:
            return None
        frame = bytes(unread[LENGTH_BYTES:end])
        del unread[:end]
        return frame

    def _shake_hands(self, call_id: int, message: bytes) -> None:
        match self._awaiting, call_id:
            case _Awaiting.NEGOTIATION, frames.SASL:
                self._offer()
                self._awaiting = _Awaiting.PROOF
            case _Awaiting.PROOF, frames.SASL:
                self._verify(parse(Sasl, message))
                self._awaiting = _Awaiting.CONTEXT
            case _Awaiting.CONTEXT, frames.CONTEXT:
                name = parse(ConnectionContext, message).user.name
                self.claimed_user = name if isinstance(name, str) else ""  # Bytes, if not UTF-8.
                self._awaiting = _Awaiting.CALLS
            case _:
                raise ProtocolError(f"frame {call_id} came before the handshake was over")

    def _offer(self) -> None:
        """SIMPLE is offered even where it earns nothing, so that a refusal can say what to do."""
        offer = Sasl(state=Sasl.NEGOTIATE)
        offer.ways.add(
            method="TOKEN",
            mechanism="DIGEST-MD5",
            protocol="",
            server_id=REALM,
            challenge=self._digest.challenge(),
        )
        offer.ways.add(method="SIMPLE", mechanism="")
        self._say(offer)

    def _verify(self, choice: Sasl) -> None:
        if [way.method for way in choice.ways] != ["SIMPLE"]:  # That one awaits no answer.
            self.identifier, proof = self._digest.verify(choice.token)
            self._say(Sasl(state=Sasl.SUCCESS, token=proof))

    def _say(self, message: Sasl) -> None:
        self._send(frames.success(Call(frames.SASL), message.SerializeToString()))
