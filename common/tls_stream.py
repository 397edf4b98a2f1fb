"""TLS over a blocking socket, with one system call for many records.

`ssl.SSLSocket` makes one to send each record of 16 KiB, and two to receive it.
"""

import socket
import ssl
from functools import cache
from pathlib import Path

from howdah.common.security.credentials import TLS_NAME

_BURST_BYTES = 128 * 1024


class TlsStream:
    """Has the socket's own methods for moving bytes. The handshake is made at once."""

    def __init__(self, stream: socket.socket, context: ssl.SSLContext) -> None:
        self._socket = stream
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._burst = memoryview(bytearray(_BURST_BYTES))
        is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
        name = None if is_server else TLS_NAME
        self._tls = context.wrap_bio(self._incoming, self._outgoing, is_server, name)
        while not self._advance_handshake():
            if not self._receive_burst():
                raise ConnectionResetError("the peer hung up during the TLS handshake")

    def sendall(self, data: bytes | bytearray | memoryview) -> None:
        view = memoryview(data)
        while view:
            view = view[self._tls.write(view[:_BURST_BYTES]) :]
            self._socket.sendall(self._outgoing.read())

    def recv_into(self, buffer: memoryview) -> int:
        """Waits for at least a byte. Zero if the peer hangs up instead."""
        filled, wanted, read = 0, len(buffer), self._tls.read
        while filled < wanted:
            try:
                count: int = read(wanted - filled, buffer[filled:])  # type: ignore[assignment]
            except ssl.SSLWantReadError:
                if filled or not self._receive_burst():
                    break
            else:
                if not count:
                    break
                filled += count
        return filled

    def recv(self, length: int) -> bytes:
        buffer = memoryview(bytearray(length))
        return bytes(buffer[: self.recv_into(buffer)])

    def has_buffered(self) -> bool:
        """Whether bytes have arrived that polling the socket would no longer show."""
        return bool(self._tls.pending() or self._incoming.pending)

    def _advance_handshake(self) -> bool:
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        finally:
            if self._outgoing.pending:  # After a failure, the alert that explains it.
                self._socket.sendall(self._outgoing.read())
        return True

    def _receive_burst(self) -> int:
        return self._incoming.write(self._burst[: self._socket.recv_into(self._burst)])


@cache
def client_context(trusted_pem: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_verify_locations(cadata=trusted_pem.decode())
    return context


def server_context(identity_file: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0  # A ticket would make a connection look readable with nothing to read.
    context.load_cert_chain(identity_file)
    return context
