"""Reads every replica now and then, so that rot is found while other replicas are still good."""

import json
import logging
import threading
import time
from pathlib import Path
from typing import NamedTuple

from howdah.common.durable import replace_file
from howdah.common.errors import EXPECTED, describe
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.volume import Volume
from howdah.datanode.throttle import Throttle

log = logging.getLogger(__name__)

_VERSION = 1
_SAVE_EVERY_S = 60
_SEEK_BYTES = 64 * 1024  # What opening a replica counts as.


class Progress(NamedTuple):
    """Kept on disk, so that a DataNode that restarts often still gets to its last replica."""

    started_s: float = 0  # When the latest pass began.
    next_block_id: int | None = None  # None once that pass has ended.


class Scanner:
    """For one pool on one disk."""

    def __init__(self, store: ReplicaStore, volume: Volume, bytes_per_s: int, period_s: float):
        self._store = store
        self._volume = volume
        self._throttle = Throttle(bytes_per_s)
        self._period_s = period_s
        self._path = Path(volume.root, f"{store.pool_id}.scanned")

    def start(self) -> None:
        threading.Thread(target=self._scan_forever, name="scanner", daemon=True).start()

    def scan(self) -> None:
        """Runs a pass, or the rest of the one that a restart cut short."""
        started_s, first_id = self._load()
        if first_id is None:
            started_s, first_id = time.time(), 0
        saved_at = time.monotonic()
        own = (replica for replica in self._store.replicas() if replica.volume is self._volume)
        for block_id in sorted(replica.block_id for replica in own if replica.block_id >= first_id):
            if time.monotonic() - saved_at > _SAVE_EVERY_S:
                self._save(Progress(started_s, block_id))
                saved_at = time.monotonic()
            self._throttle.pace(_SEEK_BYTES)
            self._store.verify(block_id, self._throttle.pace)
        self._save(Progress(started_s))

    def _scan_forever(self) -> None:
        while not self._volume.failure:
            started_s, next_block_id = self._load()
            if next_block_id is None:
                time.sleep(min(max(started_s + self._period_s - time.time(), 0), self._period_s))
            try:
                self.scan()
            except EXPECTED as error:
                log.warning("scanning %s: %s", self._volume.root, describe(error))
                time.sleep(_SAVE_EVERY_S)

    def _load(self) -> Progress:
        """Losing it costs no more than an early pass."""
        try:
            version, *fields = json.loads(self._path.read_bytes())
        except OSError, ValueError:
            return Progress()
        return Progress(*fields) if version == _VERSION else Progress()

    def _save(self, progress: Progress) -> None:
        replace_file(self._path, json.dumps([_VERSION, *progress]).encode())
