"""Blocking sockets for bulk data, plain or TLS, and a listener with a thread for each.

gRPC carries control traffic. Bytes in bulk go through here, where they are not copied needlessly.
"""

import os
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from google.protobuf.message import DecodeError, Message

from howdah.common.addresses import join_address, require_loopback, split_address
from howdah.common.errors import EXPECTED, ConfigError, HowdahError, Unavailable, describe

if TYPE_CHECKING:
    import ssl
    from pathlib import Path

    from howdah.common.tls_stream import TlsStream

Buffer = bytes | bytearray | memoryview

MESSAGE_BYTES_MAX = 4 * 1024 * 1024
VARINT_BYTES_MAX = 5
#: Reads smaller than this are buffered, and writes smaller than this are joined.
_SMALL_BYTES = 16 * 1024
_TLS_FILE_READ_BYTES = 256 * 1024
_TLS_FIRST_BYTE = b"\x16"


class ProtocolError(HowdahError, ConnectionError):
    """The peer sent what the protocol does not allow, so the connection is of no further use."""


class Connection:
    """For one thread at a time, as TLS demands. A peer that is gone raises an `OSError`."""

    def __init__(self, stream: socket.socket, peer: str, tls: ssl.SSLContext | None = None) -> None:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.peer = peer
        self._socket = stream
        self._tls: TlsStream | None = None
        if tls:
            from howdah.common import tls_stream

            self._tls = tls_stream.TlsStream(stream, tls)
        self._stream = self._tls or stream
        self._unread = memoryview(b"")

    def set_timeout(self, timeout_s: float) -> None:
        """How long any one wait for the peer may last."""
        self._socket.settimeout(timeout_s)

    def send(self, *parts: Buffer) -> None:
        small: list[Buffer] = []
        for part in parts:
            if len(part) < _SMALL_BYTES:
                small.append(part)
                continue
            if small:
                self._stream.sendall(b"".join(small))
                small.clear()
            self._stream.sendall(part)
        if small:
            self._stream.sendall(b"".join(small))

    def send_message(self, message: Message) -> None:
        self.send(delimited(message))

    def send_file(self, descriptor: int, offset: int, length: int) -> None:
        """With `sendfile` on a plain link. Raises EOFError if the file ends first."""
        end = offset + length
        while offset < end:
            if not self._tls:
                try:
                    sent = os.sendfile(self._socket.fileno(), descriptor, offset, end - offset)
                except BlockingIOError:
                    self._wait_for_room()
                    continue
            else:
                data = os.pread(descriptor, min(end - offset, _TLS_FILE_READ_BYTES), offset)
                self._stream.sendall(data)
                sent = len(data)
            if not sent:
                raise EOFError(f"the file ends at {offset}, before {end}")
            offset += sent

    def receive_into(self, buffer: memoryview) -> None:
        """Fills the whole buffer."""
        filled = 0
        while filled < len(buffer):
            if self._unread:
                count = min(len(self._unread), len(buffer) - filled)
                buffer[filled : filled + count] = self._unread[:count]
                self._unread = self._unread[count:]
            elif len(buffer) - filled < _SMALL_BYTES:
                count = 0 if self.has_more() else self._closed_early()
            else:
                count = self._stream.recv_into(buffer[filled:]) or self._closed_early()
            filled += count

    def receive(self, length: int) -> bytes:
        if length <= len(self._unread):
            data, self._unread = self._unread[:length], self._unread[length:]
            return bytes(data)
        buffer = bytearray(length)
        self.receive_into(memoryview(buffer))
        return bytes(buffer)

    def receive_message[M: Message](
        self, message_type: type[M], bytes_max: int = MESSAGE_BYTES_MAX
    ) -> M:
        """A protobuf message behind its length as a varint."""
        length = self._receive_varint()
        if length > bytes_max:
            raise ProtocolError(f"a message of {length:,} bytes is past the limit of {bytes_max:,}")
        return parse(message_type, self.receive(length))

    def receive_some(self) -> bytes:
        """Waits for at least a byte. Empty if the peer hangs up instead."""
        return self.receive(len(self._unread)) if self.has_more() else b""

    def peek(self) -> bytes:
        """The next byte, which stays unread. Empty if the peer hangs up instead."""
        return bytes(self._unread[:1]) if self.has_more() else b""

    def has_more(self) -> bool:
        """Waits for a byte. False if the peer hangs up instead."""
        if not self._unread:
            self._unread = memoryview(self._stream.recv(_SMALL_BYTES))
        return bool(self._unread)

    def is_readable(self, timeout_s: float = 0) -> bool:
        """Whether the peer has sent anything, or hung up, by that time."""
        return first_readable([self], timeout_s) is not None

    def interrupt(self) -> None:
        """From any thread: whoever waits on this connection gets an error."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _receive_varint(self) -> int:
        value = 0
        for position in range(VARINT_BYTES_MAX):
            (byte,) = self.receive(1)
            value |= (byte & 0x7F) << (7 * position)
            if byte < 0x80:
                return value
        raise ProtocolError("a message's length is malformed")

    def _has_buffered(self) -> bool:
        return bool(self._unread or (self._tls and self._tls.has_buffered()))

    def _wait_for_room(self) -> None:
        if not _poll([self._socket], select.POLLOUT, self._socket.gettimeout()):
            raise TimeoutError("timed out")

    def _closed_early(self) -> int:
        raise ConnectionResetError("the peer closed the connection")


def first_readable(connections: Sequence[Connection], timeout_s: float) -> Connection | None:
    """Waits until one of the peers sends anything or hangs up. None if the time runs out."""
    is_buffered = any(connection._has_buffered() for connection in connections)
    streams = [connection._socket for connection in connections]
    ready = _poll(streams, select.POLLIN, 0 if is_buffered else timeout_s)
    for connection in connections:
        if connection._has_buffered() or connection._socket.fileno() in ready:
            return connection
    return None


def delimited(message: Message) -> bytes:
    return with_length(message.SerializeToString())


def with_length(body: bytes) -> bytes:
    """Behind its length as a varint."""
    prefix, length = bytearray(), len(body)
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    prefix.append(length)
    return bytes(prefix) + body


def parse[M: Message](message_type: type[M], data: bytes) -> M:
    try:
        return message_type.FromString(data)
    except DecodeError:
        raise ProtocolError(f"the bytes are not a {message_type.DESCRIPTOR.name}") from None


def connect(peer: str, address: str, trusted_pem: bytes | None, timeout_s: float) -> Connection:
    """`peer` is what errors call the other side: "DataNode". Raises `Unavailable`."""
    host, port = split_address(address)
    tls = None
    if trusted_pem:
        from howdah.common.tls_stream import client_context

        tls = client_context(trusted_pem)
    else:
        require_loopback(host)
    try:
        # As bytes, the host spares a command the import of the IDNA codec.
        stream = socket.create_connection((host.encode(), port), timeout_s)  # type: ignore[arg-type]
        try:
            return Connection(stream, address, tls)
        except BaseException:
            stream.close()
            raise
    except OSError as error:
        raise Unavailable(f"cannot reach the {peer} at {address} ({describe(error)})") from None


def open_port(host: str, port: int) -> socket.socket:
    """A listening socket."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise ConfigError(
            f"cannot listen on {join_address(host, port)}: {describe(error)}; "
            "free it, or change it in cluster.yaml"
        ) from None


class Listener:
    """Calls `handle` with each connection, on a thread of its own, and then closes it.

    Past `connections_max`, newcomers wait in the kernel's queue. With an `identity_file` (a
    certificate and its key) every connection is TLS, unless `admits_plain` lets its host choose.
    Authenticating the caller is up to `handle`.
    """

    def __init__(
        self,
        handle: Callable[[Connection], None],
        *,
        host: str,
        port: int,
        identity_file: Path | None,
        connections_max: int,
        timeout_s: float,
        admits_plain: Callable[[str], bool] = lambda host: False,
    ) -> None:
        import logging

        from howdah.common.tls_stream import server_context

        if not identity_file:
            require_loopback(host)
        self._log = logging.getLogger(__name__)
        self._handle = handle
        self._context = server_context(identity_file) if identity_file else None
        self._admits_plain = admits_plain
        self._timeout_s = timeout_s
        self._slots = threading.Semaphore(connections_max)
        self._open: set[Connection] = set()
        self._is_closed = False
        self._socket = open_port(host, port)
        self.port: int = self._socket.getsockname()[1]
        threading.Thread(target=self._accept_forever, name="listener", daemon=True).start()

    def close(self) -> None:
        """Stops accepting, and interrupts the connections in progress."""
        self._is_closed = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        for connection in list(self._open):
            connection.interrupt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _accept_forever(self) -> None:
        while self._slots.acquire() and not self._is_closed:
            try:
                stream, address = self._socket.accept()
                peer = join_address(*address[:2])
                threading.Thread(target=self._serve, args=(stream, peer), daemon=True).start()
            except (OSError, RuntimeError) as error:
                self._slots.release()
                if not self._is_closed:  # Out of descriptors or threads: let some finish.
                    self._log.warning("cannot accept a connection: %s", describe(error))
                    time.sleep(0.1)

    def _serve(self, stream: socket.socket, peer: str) -> None:
        try:
            stream.settimeout(self._timeout_s)
            is_tls = self._context and not self._stays_plain(stream, peer)
            connection = Connection(stream, peer, self._context if is_tls else None)
            self._open.add(connection)
            try:
                self._handle(connection)
            finally:
                self._open.discard(connection)
        except EXPECTED as error:
            self._log.debug("the connection from %s ended: %s", peer, describe(error))
        except Exception:
            self._log.exception("the connection from %s hit a bug", peer)
        finally:
            stream.close()
            self._slots.release()

    def _stays_plain(self, stream: socket.socket, peer: str) -> bool:
        is_admitted = self._admits_plain(split_address(peer)[0])
        return is_admitted and stream.recv(1, socket.MSG_PEEK) != _TLS_FIRST_BYTE


def _poll(streams: list[socket.socket], event: int, timeout_s: float | None) -> dict[int, int]:
    poller = select.poll()
    for stream in streams:
        poller.register(stream, event)
    return dict(poller.poll(None if timeout_s is None else timeout_s * 1000))
