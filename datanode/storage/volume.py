"""A DataNode's disks: whose they are, how full, and whether they still work."""

import errno
import itertools
import json
import logging
import os
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from howdah.common.durable import exists, make_folder, replace_file
from howdah.common.errors import ConfigError, describe
from howdah.common.fs_errors import ClusterMismatch
from howdah.common.settings.federation import MAIN
from howdah.datanode.storage.disk import Disk

log = logging.getLogger(__name__)

_IDENTITY_FILE = "VERSION"
_VERSION = 1
_BLOCKS_IN_A_ROW = 4096  # Neighbouring ids share a folder, and so a folder's sync.
_FOLDERS = 256
_FOLDER_NAMES = "[0-9a-f][0-9a-f]"
#: Errors that say nothing about the health of a disk.
_SHORTAGES = {errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.ENOMEM}


class Volume:
    """One disk's folder. Once it has failed, it is left alone until the daemon restarts."""

    def __init__(
        self, root: Path, disk: Disk, *, reserved_bytes: int = 0, capacity_bytes: int = 0
    ) -> None:
        self.root = root
        self.disk = disk
        self.storage_id = f"DS-{uuid.uuid4()}"
        self.node_id = ""  # Empty until the DataNode first joins a cluster.
        self.cluster_ids: dict[str, str] = {}  # By name service.
        self.failure = ""
        self.used_bytes = 0
        self._reserved_bytes = reserved_bytes
        self._capacity_bytes = capacity_bytes
        self._folders: set[str] = set()
        self._lock = threading.Lock()
        try:
            make_folder(root)
            self._read_identity()
        except (OSError, ValueError, KeyError) as error:
            self.fail(error)

    def adopt(self, cluster_ids: dict[str, str], node_id: str) -> None:
        identity = {
            "version": _VERSION,
            "cluster": cluster_ids.get(MAIN, ""),
            "federation": {name: it for name, it in cluster_ids.items() if name != MAIN},
            "datanode": node_id,
            "storage": self.storage_id,
        }
        try:
            replace_file(self.root / _IDENTITY_FILE, json.dumps(identity).encode())
        except OSError as error:
            self.fail(error)
        else:
            self.cluster_ids, self.node_id = cluster_ids, node_id

    def folder(self, pool_id: str, block_id: int) -> str:
        """Where the block's files belong. The folder exists, durably."""
        path = f"{self.root}/{pool_id}/{block_id // _BLOCKS_IN_A_ROW % _FOLDERS:02x}"
        if path not in self._folders:
            with self._lock:
                self.disk.make_folder(path)
                self._folders.add(path)
        return path

    def pool_ids(self) -> list[str]:
        return [path.name for path in self.root.iterdir() if any(path.glob(_FOLDER_NAMES))]

    def folders(self, pool_id: str) -> list[str]:
        return [str(path) for path in (self.root / pool_id).glob(_FOLDER_NAMES)]

    def add_used(self, change_bytes: int) -> None:
        with self._lock:
            self.used_bytes += change_bytes

    def space(self) -> tuple[int, int]:
        """The bytes that replicas may take in all, and the bytes of those that remain."""
        try:
            stats = os.statvfs(self.root)
        except OSError as error:
            self.fail(error)
            return 0, 0
        capacity = stats.f_blocks * stats.f_frsize - self._reserved_bytes
        remaining = stats.f_bavail * stats.f_frsize - self._reserved_bytes
        if self._capacity_bytes:
            capacity = min(capacity, self._capacity_bytes)
            remaining = min(remaining, capacity - self.used_bytes)
        return max(capacity, 0), max(remaining, 0)

    def check(self, *, writing: bool = False) -> None:
        """Fails the volume if it has gone or, when `writing`, no longer takes a write."""
        try:
            if self.node_id:
                (self.root / _IDENTITY_FILE).read_bytes()
            if writing:
                self._probe()
        except OSError as error:
            if error.errno not in _SHORTAGES:
                self.fail(error)

    def suspect(self, error: OSError) -> None:
        """One bad file does not condemn a disk, but it is a reason to look."""
        if error.errno and error.errno not in _SHORTAGES:
            self.check(writing=True)

    @contextmanager
    def syncing(self) -> Iterator[Disk]:
        """After a failed sync the kernel calls the lost pages clean, so no later one is trusted."""
        if self.failure:
            raise OSError(errno.EIO, f"the disk has failed ({self.failure})", str(self.root))
        try:
            yield self.disk
        except OSError as error:
            if error.errno not in (errno.EMFILE, errno.ENFILE):  # The sync never began.
                self.fail(error)
            raise

    def fail(self, error: Exception) -> None:
        if not self.failure:
            self.failure = describe(error)
            log.error("the disk of %s has failed: %s", self.root, self.failure)

    def _probe(self) -> None:
        descriptor = self.disk.create(f"{self.root}/probe")
        try:
            self.disk.write(descriptor, b"\0", 0)
            self.disk.sync(descriptor)
        finally:
            os.close(descriptor)

    def _read_identity(self) -> None:
        path = self.root / _IDENTITY_FILE
        if not exists(path):
            return
        identity = json.loads(path.read_bytes())
        if identity["version"] != _VERSION:
            raise ConfigError(f"{self.root} was written by a newer Howdah; upgrade this one")
        self.cluster_ids = {MAIN: identity["cluster"], **identity.get("federation", {})}
        self.node_id, self.storage_id = identity["datanode"], identity["storage"]


class Volumes:
    """All the disks of one DataNode, which block pools share."""

    def __init__(self, volumes: Sequence[Volume]) -> None:
        self.all = volumes
        self._turns = itertools.count()
        known = [volume for volume in self.working if volume.node_id]
        for other in known[1:]:
            if other.node_id != known[0].node_id:
                raise ConfigError(
                    f"{known[0].root} and {other.root} belong to different DataNodes; "
                    "leave one of them out of dfs.datanode.data.dir"
                )
        self.node_id = known[0].node_id if known else str(uuid.uuid4())
        self.cluster_ids = {name: it for one in known for name, it in one.cluster_ids.items() if it}
        self._joining = threading.Lock()

    @property
    def working(self) -> list[Volume]:
        return [volume for volume in self.all if not volume.failure]

    def require_one_working(self) -> None:
        if not self.working:
            causes = "; ".join(f"{volume.root}: {volume.failure}" for volume in self.all)
            raise ConfigError(f"no disk works ({causes}); repair one and start the DataNode again")

    def join(self, cluster_id: str, service: str = MAIN) -> None:
        """Notes a name service's id on the disks, which its NameNode holds them to from then on."""
        with self._joining:
            for other, its_id in self.cluster_ids.items():
                if its_id == cluster_id and other != service:
                    raise ClusterMismatch(
                        f"the NameNode of {service} runs on the journal of {other}, and each "
                        "would delete the other's blocks. Stop it, and give it its own folder; "
                        "a name service keeps its name for good"
                    )
            self.cluster_ids = self.cluster_ids | {service: cluster_id}
            for volume in self.working:
                if volume.cluster_ids != self.cluster_ids:
                    volume.adopt(self.cluster_ids, self.node_id)

    def choose(self, needed_bytes: int) -> Volume:
        """Disks with room take turns, which spreads concurrent writes."""
        roomy = [volume for volume in self.working if volume.space()[1] >= max(needed_bytes, 1)]
        if not roomy:
            raise OSError(errno.ENOSPC, f"no disk has room for {needed_bytes:,} more bytes")
        return roomy[next(self._turns) % len(roomy)]
