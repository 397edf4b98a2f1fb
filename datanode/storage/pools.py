"""A store for each block pool. Every NameNode has its own pool, and all share the disks."""

import threading

from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.volume import Volumes


class Pools:
    def __init__(self, volumes: Volumes) -> None:
        self.volumes = volumes
        self._stores: dict[str, ReplicaStore] = {}
        self._lock = threading.Lock()
        self._failures_seen = 0
        for volume in volumes.working:
            try:
                for pool_id in volume.pool_ids():
                    self.store(pool_id)
            except OSError as error:
                volume.fail(error)

    def store(self, pool_id: str) -> ReplicaStore:
        """The id becomes a folder's name, so it must come from a NameNode or a checked token."""
        with self._lock:
            if pool_id not in self._stores:
                self._stores[pool_id] = ReplicaStore(pool_id, self.volumes)
            return self._stores[pool_id]

    def stores(self) -> list[ReplicaStore]:
        return list(self._stores.values())

    def check_disks(self) -> None:
        """Gives up the replicas of disks that have failed. Raises if no disk is left."""
        for volume in self.volumes.working:
            volume.check()
        failures = len(self.volumes.all) - len(self.volumes.working)
        if failures > self._failures_seen:
            self._failures_seen = failures
            for store in self.stores():
                store.forget_failed_volumes()
        self.volumes.require_one_working()
