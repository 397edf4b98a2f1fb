"""The replicas of one block pool, and every change of their state.

    create ──► WRITING ── finalize ──► FINALIZED ◄── finalize ── COPYING ◄── stage
                │  ▲ ▲───── reopen ───────┘ ▲
        restart ▼  │ reopen                 │
              SALVAGED ── finish_recovery ──┘

A replica has one writer at most. Whoever takes it over fences that writer, under the block's
lock, so no thread ever has to wait for another to notice.
"""

import errno
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from howdah.common.blocks.checksums import ChecksumError
from howdah.common.errors import describe, require
from howdah.common.fs_errors import NoReplica
from howdah.datanode.storage.loading import find_replicas
from howdah.datanode.storage.replica import Header, Replica, ReplicaReader, State
from howdah.datanode.storage.volume import Volumes
from howdah.datanode.storage.writer import Fenced, ReplicaWriter

log = logging.getLogger(__name__)

_LOCKS = 1021  # Blocks share them. A prime, since ids come in steps.
_FENCES_MAX = 100_000


class Summary(NamedTuple):
    stamp: int
    length: int
    state: State
    is_corrupt: bool


class ReplicaStore:
    """Safe to share among threads."""

    def __init__(self, pool_id: str, volumes: Volumes) -> None:
        self.pool_id = pool_id
        self.volumes = volumes
        #: Told of each block that is finalized, found corrupt or gone.
        self.on_change: Callable[[int], None] = lambda block_id: None
        self._replicas: dict[int, Replica] = {}
        self._staged: dict[int, Replica] = {}  # Those that are COPYING.
        self._corrupt: set[int] = set()
        self._fences: dict[int, int] = {}  # By block, the newest recovery's stamp.
        self._locks = [threading.RLock() for _ in range(_LOCKS)]
        self._load()

    def lock(self, block_id: int) -> threading.RLock:
        return self._locks[block_id % _LOCKS]

    def replicas(self) -> list[Replica]:
        return list(self._replicas.values())

    def summary(self, block_id: int) -> Summary | None:
        """Takes no lock, so a slow disk never holds up a report."""
        replica = self._replicas.get(block_id)
        if not replica or replica.volume.failure:
            return None
        return Summary(replica.stamp, replica.length, replica.state, block_id in self._corrupt)

    def get(self, block_id: int, stamp_min: int = 0) -> Replica:
        replica = self._replicas.get(block_id)
        if not replica or replica.volume.failure:
            raise NoReplica(f"it has no replica of block {block_id}")
        if replica.stamp < stamp_min:
            raise NoReplica(f"its replica of block {block_id} is outdated")
        return replica

    def open_reader(self, block_id: int, stamp_min: int = 0, length_min: int = 0) -> ReplicaReader:
        with self.lock(block_id):
            replica = self.get(block_id, stamp_min)
            _require_length(replica, length_min)
            return ReplicaReader(replica)

    def verify(self, block_id: int, pace: Callable[[int], None] = lambda count: None) -> None:
        """Reads a finalized replica through, and marks it if it is damaged."""
        with self.lock(block_id):
            before = self.summary(block_id)
            if not before or before.state is not State.FINALIZED:
                return
            replica = self._replicas[block_id]
        try:
            with self.open_reader(block_id) as reader:
                if reader.header.synced_length != reader.length:
                    raise ChecksumError("the replica's data file has the wrong length")
                for _, data, _ in reader.verified(0, reader.length):
                    pace(len(data))
        except OSError as error:
            replica.volume.suspect(error)
            if _is_damage(error):
                self._mark_corrupt(replica, before, error)

    @contextmanager
    def watching(self, block_id: int) -> Iterator[None]:
        """Verifies the replica if reading it fails in a way that looks like damage."""
        try:
            yield
        except (OSError, EOFError) as error:
            if _is_damage(error):
                self.verify(block_id)
            raise

    # ---- Writing. Each of these returns a writer, which must be given to `release`.

    def create(self, block_id: int, stamp: int, chunk_bytes: int, room_bytes: int) -> ReplicaWriter:
        with self.lock(block_id):
            self._require_unfenced(block_id, stamp)
            if self.summary(block_id):
                raise FileExistsError(errno.EEXIST, f"it already has block {block_id}")
            writer = self._new(block_id, stamp, State.WRITING, chunk_bytes, room_bytes)
            self._replicas[block_id] = writer.replica
            return writer

    def stage(self, block_id: int, stamp: int, chunk_bytes: int, room_bytes: int) -> ReplicaWriter:
        """A copy, which takes the place of any replica that is no newer once it is whole."""
        with self.lock(block_id):
            self._require_replaceable(block_id, stamp)
            if rival := self._staged.pop(block_id, None):
                _fence(rival)
                rival.remove_files()
            writer = self._new(block_id, stamp, State.COPYING, chunk_bytes, room_bytes)
            self._staged[block_id] = writer.replica
            return writer

    def reopen(
        self, block_id: int, stamp: int, new_stamp: int, length_min: int, *, to_append: bool = False
    ) -> ReplicaWriter:
        """For a rebuilt pipeline, or for an append, which may keep the stamp as some clients do."""
        with self.lock(block_id):
            replica = self.get(block_id, stamp)
            self._require_unfenced(block_id, new_stamp)
            may_keep_stamp = to_append and replica.state is State.FINALIZED
            if new_stamp < replica.stamp + (0 if may_keep_stamp else 1):
                raise Fenced(f"block {block_id} has passed to a newer pipeline")
            _require_length(replica, length_min)
            if to_append and replica.length != length_min:
                raise NoReplica(f"its replica of block {block_id} is longer than the block")
            if block_id in self._corrupt:
                raise ChecksumError(f"its replica of block {block_id} is corrupt")
            writer = self._take_over(replica)
            with self._releasing_on_error(writer):
                writer.cut(replica.length)
                replica.acknowledged = length_min
                replica.become(State.WRITING, new_stamp)
            return writer

    def finalize(self, writer: ReplicaWriter, stamp: int = 0) -> None:
        """Returns once the replica would survive a power cut."""
        self.install(writer, State.FINALIZED, stamp or writer.replica.stamp)
        self.on_change(writer.replica.block_id)

    def install(self, writer: ReplicaWriter, state: State, stamp: int) -> None:
        with writer.lock:
            writer.sync_contents()
            replica = writer.replica
            if replica.state is State.COPYING:
                self._require_replaceable(replica.block_id, stamp)
                if old := self._replicas.get(replica.block_id):
                    self._remove(old)
                    if not old.volume.failure:
                        old.sync_names()
            replica.become(state, stamp)
            replica.writer = None
            if self._staged.get(replica.block_id) is replica:
                self._replicas[replica.block_id] = self._staged.pop(replica.block_id)

    def release(self, writer: ReplicaWriter) -> None:
        """An unfinished copy is removed. An unfinished replica stays, for a recovery."""
        replica = writer.replica
        with writer.lock:
            writer.close()
            if replica.writer is writer:
                replica.writer = None
                if self._staged.get(replica.block_id) is replica:
                    with suppress(OSError):  # The next start removes what stays behind.
                        self._staged.pop(replica.block_id).remove_files()

    def reserve(self, replica: Replica) -> None:
        """For a new block that is written whole, without a writer. `publish` ends it."""
        with self.lock(replica.block_id):
            self._require_unfenced(replica.block_id, replica.stamp)
            if replica.block_id in self._replicas or replica.block_id in self._staged:
                raise FileExistsError(errno.EEXIST, f"it already has block {replica.block_id}")
            self._staged[replica.block_id] = replica

    def publish(self, replica: Replica, *, is_durable: bool) -> None:
        with self.lock(replica.block_id):
            if self._staged.get(replica.block_id) is not replica:
                return
            del self._staged[replica.block_id]
            if is_durable:
                self._replicas[replica.block_id] = replica
                self.on_change(replica.block_id)
            else:
                with suppress(OSError):
                    replica.remove_files()

    # ---- On the NameNode's command

    def begin_recovery(self, block_id: int, recovery_stamp: int) -> Summary | None:
        """From now on the replica stays as described, until a newer stamp comes."""
        with self.lock(block_id):
            self._fences[block_id] = max(recovery_stamp, self._fences.pop(block_id, 0))
            if len(self._fences) > _FENCES_MAX:
                self._fences.pop(next(iter(self._fences)), None)
            replica = self._replicas.get(block_id)
            if replica and replica.stamp < recovery_stamp:
                _fence(replica)
            return self.summary(block_id)

    def finish_recovery(self, block_id: int, recovery_stamp: int, length: int) -> None:
        with self.lock(block_id):
            replica = self.get(block_id)
            self._require_unfenced(block_id, recovery_stamp)
            if replica.stamp >= recovery_stamp:  # A repeated command.
                self.on_change(block_id)
                return
            _require_length(replica, length)
            writer = self._take_over(replica)
            with self._releasing_on_error(writer):
                replica.become(State.SALVAGED, replica.stamp)  # A finalized one never changes.
                writer.cut(length)
                self.finalize(writer, recovery_stamp)
            self.release(writer)

    def copy_prefix(self, block_id: int, new_block_id: int, stamp: int, length: int) -> None:
        """Truncates into a new block, since a snapshot still needs the old one."""
        with self.open_reader(block_id, length_min=length) as reader:
            writer = self.stage(new_block_id, stamp, reader.chunk_bytes, length)
            try:
                for offset, data, _ in reader.verified(0, length):
                    writer.write(offset, data[: length - offset])
                self.finalize(writer)
            finally:
                self.release(writer)

    def delete(self, block_id: int, stamp_max: int) -> None:
        """A late command spares a replica that has been renewed since."""
        with self.lock(block_id):
            replica = self._replicas.get(block_id)
            if replica and replica.stamp <= stamp_max:
                self._remove(replica)
        self.on_change(block_id)

    def forget_failed_volumes(self) -> None:
        for replica in self.replicas():
            if replica.volume.failure:
                with self.lock(replica.block_id):
                    if self._replicas.get(replica.block_id) is replica:
                        self._remove(replica)
                self.on_change(replica.block_id)

    def check_invariants(self) -> None:
        for block_id, replica in self._replicas.items():
            require(replica.block_id == block_id, "a replica is filed under its own id")
            require(replica.state is not State.COPYING, "a copy is not served")
            require(replica.visible_length <= replica.length, "what is visible is on disk")
            require(not replica.writer or replica.state is State.WRITING, "only WRITING grows")
        require(self._corrupt <= self._replicas.keys(), "only a replica can be corrupt")

    def _load(self) -> None:
        for volume in self.volumes.working:
            try:
                for replica in find_replicas(volume, self.pool_id):
                    # A disk that failed and came back may hold an older twin.
                    twin = self._replicas.setdefault(replica.block_id, replica)
                    if _rank(replica) > _rank(twin):
                        self._replicas[replica.block_id] = replica
            except OSError as error:
                volume.fail(error)

    def _new(
        self, block_id: int, stamp: int, state: State, chunk_bytes: int, room_bytes: int
    ) -> ReplicaWriter:
        while True:
            volume = self.volumes.choose(room_bytes)
            try:
                folder = volume.folder(self.pool_id, block_id)
                replica = Replica(block_id, stamp, state, volume, folder)
                replica.create_files(Header(chunk_bytes).pack())
                return ReplicaWriter(replica, self.lock(block_id))
            except OSError as error:
                volume.suspect(error)
                if not volume.failure:
                    raise

    def _take_over(self, replica: Replica) -> ReplicaWriter:
        _fence(replica)
        return ReplicaWriter(replica, self.lock(replica.block_id))

    def _remove(self, replica: Replica) -> None:
        _fence(replica)
        del self._replicas[replica.block_id]
        self._corrupt.discard(replica.block_id)
        if not replica.volume.failure:
            try:
                replica.remove_files()
            except OSError as error:
                log.warning("cannot remove a replica: %s", describe(error))
                replica.volume.suspect(error)

    def _mark_corrupt(self, replica: Replica, as_read: Summary, cause: OSError) -> None:
        with self.lock(replica.block_id):
            is_same = self._replicas.get(replica.block_id) is replica
            if is_same and self.summary(replica.block_id) == as_read:
                log.warning("%s is corrupt: %s", replica.data_path, describe(cause))
                self._corrupt.add(replica.block_id)
                self.on_change(replica.block_id)

    def _require_unfenced(self, block_id: int, stamp: int) -> None:
        if stamp < self._fences.get(block_id, 0):
            raise Fenced(f"block {block_id} has been recovered for another writer")

    def _require_replaceable(self, block_id: int, stamp: int) -> None:
        self._require_unfenced(block_id, stamp)
        old = self._replicas.get(block_id)
        if old and (old.stamp > stamp or (old.stamp == stamp and old.writer)):
            raise FileExistsError(errno.EEXIST, f"it has a newer replica of block {block_id}")

    @contextmanager
    def _releasing_on_error(self, writer: ReplicaWriter) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.release(writer)
            raise


def _fence(replica: Replica) -> None:
    writer, replica.writer = replica.writer, None
    if writer:
        writer.on_fenced()


def _require_length(replica: Replica, length_min: int) -> None:
    if replica.length < length_min:
        raise NoReplica(
            f"its replica of block {replica.block_id} has {replica.length} bytes, not {length_min}"
        )


def _is_damage(error: OSError | EOFError) -> bool:
    return isinstance(error, ChecksumError | EOFError) or error.errno in (errno.ENOENT, errno.EIO)


def _rank(replica: Replica) -> tuple[int, bool, int]:
    return replica.stamp, replica.state is State.FINALIZED, replica.length
