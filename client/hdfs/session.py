"""One client's standing with the cluster: its channel, its DataNode links and its lease."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any
from weakref import WeakSet

from howdah.common.config import Config
from howdah.common.errors import EXPECTED, HowdahError
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import NAMENODE_ADDRESS
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.blocks.links import Links

#: Most files are closed sooner, and then the lease costs no call.
_FIRST_RENEWAL_S = 0.25
_RENEWALS_PER_LEASE = 4


class Session:
    """Safe to share among threads. In a forked child it raises, before it takes any lock."""

    def __init__(self, config: Config, credentials: Credentials) -> None:
        self.config = config
        self.credentials = credentials
        self.client_name = f"howdah-{os.getpid()}-{os.urandom(8).hex()}"
        self._channel = Channel("NameNode", config[NAMENODE_ADDRESS], credentials, config)
        self.call = self._channel.call
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._links: Links | None = None
        self._defaults: hdfs_pb2.ServerDefaults | None = None
        self._lease_holds = 0
        self._abandoned: set[int] = set()  # Ids of files that the NameNode has yet to hear of.
        self._is_renewing = False  # True whenever there are holds or abandoned files.
        #: The files to finish before disconnecting.
        self.writers: WeakSet[IO[Any]] = WeakSet()
        _OPEN.add(self)

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._pid

    def refuse_if_inherited(self) -> None:
        if self.is_inherited:
            raise HowdahError(
                "a file system and its open files do not survive a fork: "
                'start the process with multiprocessing.get_context("spawn")'
            )

    @property
    def links(self) -> Links:
        self.refuse_if_inherited()
        from howdah.client.hdfs.blocks.links import Links

        with self._lock:
            if self._links is None:
                self._links = Links(self._channel, self.credentials, self.config, self.client_name)
            return self._links

    @property
    def defaults(self) -> hdfs_pb2.ServerDefaults:
        if self._defaults is None:
            reply = self.call(pb.GetServerDefaultsRequest(), pb.GetServerDefaultsResponse)
            self._defaults = reply.defaults
        return self._defaults

    @contextmanager
    def holding_lease(self) -> Iterator[None]:
        """Keeps this client's open files from being recovered, however long it idles."""
        self.refuse_if_inherited()
        with self._lock:
            self._lease_holds += 1
            if not self._is_renewing:
                self._is_renewing = True
                threading.Thread(target=self._renew, name="howdah-lease", daemon=True).start()
        try:
            yield
        finally:
            if not self.is_inherited:
                with self._lock:
                    self._lease_holds -= 1

    def abandon(self, file_id: int) -> None:
        """While the file's hold lasts. Or its lease would live on with those of other files."""
        if not self.is_inherited:
            with self._lock:
                self._abandoned.add(file_id)

    def reclaim(self, file_id: int) -> None:
        """This client has opened the file anew, so an older writer's word on it is void."""
        with self._lock:
            self._abandoned.discard(file_id)

    def _renew(self) -> None:
        pause_s = _FIRST_RENEWAL_S
        while not self._closed.wait(pause_s):
            with self._lock:
                abandoned = set(self._abandoned)
                if not self._lease_holds and not abandoned:
                    self._is_renewing = False
                    return
            # A writer meets the failure itself; a closed channel raises ValueError.
            with suppress(*EXPECTED, ValueError):
                request = pb.RenewLeaseRequest(
                    client_name=self.client_name, abandoned_file_ids=abandoned
                )
                self.call(request, pb.Done)
                with self._lock:
                    self._abandoned -= abandoned
                pause_s = self.defaults.lease_soft_limit_ms / 1000 / _RENEWALS_PER_LEASE

    def close(self) -> None:
        if self.is_inherited:
            return
        _OPEN.discard(self)
        with ExitStack() as closing:
            closing.callback(self._disconnect)
            for file in list(self.writers):
                closing.callback(file.close)

    def _disconnect(self) -> None:
        self._closed.set()
        if self._links:
            self._links.close()
        self._channel.close()


_OPEN: WeakSet[Session] = WeakSet()


@atexit.register
def _finish_files() -> None:
    """As with a local file, what a script wrote and never closed is kept."""
    with ExitStack() as closing:
        for session in list(_OPEN):
            if session.writers:
                closing.callback(session.close)
