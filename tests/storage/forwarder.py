"""A port forwarder on loopback, which can damage or slow down what passes through."""

import socket
import threading
import time
from contextlib import suppress

_BULK_BYTES = 10_000  # Only packets of data come in pieces this large.


class Forwarder:
    def __init__(self):
        self.target_port = None
        self.flips_left = 0
        self.bytes_per_s = float("inf")
        self.passed_bytes = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for stream in self._sockets:
            with suppress(OSError):
                stream.shutdown(socket.SHUT_RDWR)
            stream.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection(("127.0.0.1", self.target_port))
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with suppress(OSError):
            while piece := bytearray(source.recv(65536)):
                if self.flips_left and len(piece) > _BULK_BYTES:
                    self.flips_left -= 1
                    piece[_BULK_BYTES] ^= 1
                time.sleep(len(piece) / self.bytes_per_s)
                self.passed_bytes += len(piece)
                sink.sendall(piece)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
