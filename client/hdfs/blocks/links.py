"""What a client's block streams share: the NameNode, idle connections, and who has failed."""

import math
import os
import threading
import time
from collections.abc import Iterable
from typing import Protocol
from weakref import WeakSet

from google.protobuf.message import Message

from howdah.common import transport
from howdah.common.addresses import node_name
from howdah.common.blocks import operations
from howdah.common.config import Config
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.datanode import SOCKET_TIMEOUT_S
from howdah.common.transport import Connection
from howdah.proto.datatransfer_pb2 import Reply
from howdah.proto.hdfs_pb2 import DatanodeInfo

_IDLE_CONNECTIONS_MAX = 16
_SUSPICION_S = 60
#: Above this, a node's speed does not count against it.
_FAST_BYTES_PER_S = 16 * 1024 * 1024
#: How long a reader waits for a DataNode while another has the same block.
_IMPATIENT_S = 10


class Idler(Protocol):
    def keep_alive(self) -> None: ...


class Links:
    """Safe to share among threads."""

    def __init__(
        self, namenode: Channel, credentials: Credentials, config: Config, client_name: str
    ) -> None:
        self.namenode = namenode
        self.config = config
        self.client_name = client_name
        self.client_node = node_name(config)
        self.trusted_pem = credentials.trusted_pem
        self.timeout_s = config[SOCKET_TIMEOUT_S]
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._idle: list[Connection] = []
        self._demerits: dict[str, tuple[float, float]] = {}  # By address: how bad, and until when.
        self._writers: WeakSet[Idler] = WeakSet()
        self._keeper: threading.Thread | None = None
        self._closed = threading.Event()

    @property
    def is_forked(self) -> bool:
        """A child must touch neither its parent's connections nor its locks."""
        return os.getpid() != self._pid

    def connect(self, address: str, *, impatient: bool = False) -> Connection:
        timeout_s = min(self.timeout_s, _IMPATIENT_S) if impatient else self.timeout_s
        while connection := self._take_idle(address):
            if not connection.is_readable():  # Otherwise the DataNode has hung up.
                connection.set_timeout(timeout_s)
                return connection
            connection.close()
        return transport.connect("DataNode", address, self.trusted_pem, timeout_s)

    def release(self, connection: Connection) -> None:
        """Keeps a connection whose operation has ended for the next one."""
        if self.is_forked or self._closed.is_set():
            connection.close()
            return
        with self._lock:
            self._idle.append(connection)
            if len(self._idle) > _IDLE_CONNECTIONS_MAX:
                self._idle.pop(0).close()

    def ask(self, address: str, request: Message, *, impatient: bool = False) -> Reply:
        """An operation that ends with its reply."""
        connection = self.connect(address, impatient=impatient)
        try:
            operations.send_request(connection, request)
            reply = operations.receive_reply(connection)
        except BaseException:
            connection.close()
            raise
        self.release(connection)
        return reply

    def suspect(self, address: str) -> None:
        self._demerits[address] = math.inf, time.monotonic() + _SUSPICION_S

    def rate(self, address: str, bytes_per_s: float) -> bool:
        """Whether that is slow. Grades are a factor of four apart, so equals stay equal."""
        is_slow = bytes_per_s < _FAST_BYTES_PER_S
        if is_slow:
            grade = math.ceil(math.log(_FAST_BYTES_PER_S / bytes_per_s, 4))
            self._demerits[address] = grade, time.monotonic() + _SUSPICION_S
        return is_slow

    def by_preference(self, nodes: Iterable[DatanodeInfo]) -> list[DatanodeInfo]:
        """In the NameNode's order, but then those that were slow lately, and those that failed."""

        def demerit(node: DatanodeInfo) -> float:
            grade, until = self._demerits.get(operations.address_of(node), (0, 0))
            return grade if until > time.monotonic() else 0

        return sorted(nodes, key=demerit) if self._demerits else list(nodes)

    def keep_alive(self, writer: Idler) -> None:
        with self._lock:
            self._writers.add(writer)
            if not self._keeper:
                self._keeper = threading.Thread(target=self._keep_all_alive, daemon=True)
                self._keeper.start()

    def close(self) -> None:
        if self.is_forked:
            return
        self._closed.set()
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take_idle(self, address: str) -> Connection | None:
        if self.is_forked:
            return None
        with self._lock:
            for connection in self._idle:
                if connection.peer == address:
                    self._idle.remove(connection)
                    return connection
        return None

    def _keep_all_alive(self) -> None:
        while not self._closed.wait(self.timeout_s / 4):
            with self._lock:
                writers = list(self._writers)
            while writers:
                writers.pop().keep_alive()
