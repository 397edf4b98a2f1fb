"""The journal's storage on local disks: the same files in each of several folders.

A folder that fails is dropped and never written again by this process, since a sync that failed
once cannot be trusted to have worked the second time. When none is left, the daemon stops.
"""

import logging
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from howdah.common.errors import FatalError, NotFound, describe
from howdah.common.journal import frames
from howdah.common.journal.disk import Disk, GrowingFile
from howdah.common.journal.survey import (
    CHECKPOINT,
    SEGMENT,
    Copy,
    JournalDamaged,
    Survey,
    file_name,
    txids,
)

log = logging.getLogger(__name__)

SEGMENT_BYTES_MAX = 16 * 1024 * 1024
CHECKPOINTS_KEPT = 2  # The older one, with the records after it, covers for a damaged newer one.
_PARTIAL = ".partial"
_UNREAD_BYTES_MAX = 1024 * 1024


class FolderStore:
    """Blocks on the disk. One thread may write while others checkpoint or read."""

    is_shared = False

    def __init__(self, folders: Sequence[Path], disk: Disk | None = None) -> None:
        self.folders = list(folders)  # Those still in use.
        self.last_txid = 0  # Synced in every folder in use.
        self.checkpoint_txid = 0
        self._disk = disk or Disk()
        self._segment: dict[Path, GrowingFile] = {}  # By folder; opened by the first write.
        self._segment_bytes = 0
        self._writing = threading.RLock()
        # What was written since a follower last read, so that it need not scan a segment each time.
        self._read_txid = self._unread_room_bytes = 0
        self._unread: list[bytes] = []

    def recover(self, *, accept_loss: bool = False) -> Survey:
        """Call it first. Trims a torn tail, and brings every folder level with the best.

        Damage is refused unless `accept_loss`, which sets aside all that lies beyond it.
        """
        survey = Survey(self.folders, self._disk)
        if survey.damage and not accept_loss:
            repair = shlex.join(["hdfs", "namenode", "-recover", *map(str, self.folders)])
            raise JournalDamaged(
                f"{survey.damage}. Nothing was changed. Restore a good copy of the folder, or "
                f"see what would be lost with `{repair}`"
            )
        if survey.damage:
            self._in_each_folder(lambda folder: self._set_aside(survey, folder))
        self._in_each_folder(lambda folder: self._level(survey, folder))
        self.checkpoint_txid, self.last_txid = survey.base_txid, survey.last_txid
        return survey

    def write(self, records: Sequence[bytes]) -> None:
        """Appends the records after `last_txid`, all or none, and syncs them."""
        with self._writing:
            frame = frames.frame(self.last_txid + 1, records)
            self._append(frame)
            self.last_txid += len(records)
            self._unread_room_bytes -= len(frame)
            if self._unread_room_bytes > 0:
                self._unread += records
            if self._segment_bytes > SEGMENT_BYTES_MAX:
                self.roll()

    def roll(self) -> None:
        """Ends the open segment with a seal, which tells later damage from a torn write."""
        with self._writing:
            if self._segment:
                self._append(frames.frame(self.last_txid + 1, []))
                self._in_each_folder(lambda folder: self._segment.pop(folder).close())

    def records_after(self, txid: int) -> Iterator[tuple[int, bytes]]:
        """Synced records, for a follower. Raises NotFound if it needs a checkpoint first."""
        with self._writing:
            read_txid, unread, synced_txid = self._read_txid, self._unread, self.last_txid
            self._read_txid, self._unread = synced_txid, []
            self._unread_room_bytes = _UNREAD_BYTES_MAX
        if txid == read_txid and txid + len(unread) == synced_txid:
            return enumerate(unread, txid + 1)
        survey = Survey(self.folders, self._disk, after_txid=txid)
        if survey.last_txid < synced_txid:
            raise NotFound(f"the journal no longer holds record {survey.last_txid + 1}")
        return (record for record in survey.records() if record[0] <= synced_txid)

    def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None:
        """Stores the state as of `txid`, and deletes what that makes needless.

        If `chunks` raises, nothing changes. A follower's `txid` may be past `last_txid`.
        """
        name = file_name(CHECKPOINT, txid)
        self._store(self.folders, name, _checkpoint_bytes(chunks))
        with self._writing:
            self.roll()
            self.last_txid = max(self.last_txid, txid)
            self.checkpoint_txid = max(self.checkpoint_txid, txid)
            self._in_each_folder(self._purge)

    def _append(self, frame: bytes) -> None:
        is_new = not self._segment
        if is_new:
            frame = frames.file_header() + frame
            self._segment_bytes = 0

        def append(folder: Path) -> None:
            if is_new:
                path = folder / file_name(SEGMENT, self.last_txid + 1)
                self._segment[folder] = self._disk.create(path)
            self._segment[folder].append(frame)
            self._segment[folder].sync()
            if is_new:
                self._disk.sync_folder(folder)

        self._in_each_folder(append)
        self._segment_bytes += len(frame)

    def _in_each_folder(self, act: Callable[[Path], None]) -> None:
        for folder in self.folders:
            try:
                act(folder)
            except OSError as error:
                self.folders = [other for other in self.folders if other != folder]
                if file := self._segment.pop(folder, None):
                    with suppress(OSError):
                        file.close()
                problem = f"the journal's folder {folder} failed: {describe(error)}"
                log.error("%s; it is out of use until a restart", problem)
        if not self.folders:
            raise FatalError("no folder of the journal can be written; the log says why")

    def _store(self, folders: Sequence[Path], name: str, pieces: Iterable[bytes]) -> None:
        """Makes a whole file appear in each folder."""
        partial = f"{name}.{threading.get_ident()}{_PARTIAL}"
        files: list[GrowingFile] = []
        try:
            files.extend(self._disk.create(folder / partial) for folder in folders)
            for piece in pieces:
                for file in files:
                    file.append(piece)
            for folder, file in zip(folders, files, strict=True):
                file.sync()
                self._disk.rename(folder / partial, folder / name)
                self._disk.sync_folder(folder)
        finally:
            for folder, file in zip(folders, files, strict=False):
                self._disk.remove(folder / partial)
                file.close()

    def _level(self, survey: Survey, folder: Path) -> None:
        self._disk.make_folder(folder)
        for name in self._disk.names(folder):
            if name.endswith(_PARTIAL):
                self._disk.remove(folder / name)
        for best in filter(None, [survey.checkpoint, *survey.segments]):
            self._level_file(best, survey.copies.get(folder / best.path.name), folder)
        # A killed writer may have left names that were never synced, and we now rely on them.
        self._disk.sync_folder(folder)

    def _level_file(self, best: Copy, ours: Copy | None, folder: Path) -> None:
        sound_bytes = best.scan.sound_bytes
        if ours and ours.scan.sound_bytes == sound_bytes:
            self._disk.trim_and_sync(ours.path, sound_bytes)
        else:
            log.warning("restoring %s in %s from %s", best.path.name, folder, best.path.parent)
            self._store([folder], best.path.name, [self._disk.read(best.path)[:sound_bytes]])

    def _set_aside(self, survey: Survey, folder: Path) -> None:
        kept = {copy.path.name for copy in filter(None, [survey.checkpoint, *survey.segments])}
        for path in survey.copies:
            if path.parent == folder:
                self._store([folder], f"{path.name}.before-recovery", [self._disk.read(path)])
                if path.name not in kept:
                    self._disk.remove(path)

    def _purge(self, folder: Path) -> None:
        checkpoints = txids(self._disk, [folder], CHECKPOINT)
        if len(checkpoints) < CHECKPOINTS_KEPT:
            return
        oldest_kept = checkpoints[-CHECKPOINTS_KEPT]
        covered = [
            first for first in txids(self._disk, [folder], SEGMENT) if first <= oldest_kept + 1
        ]
        for first in covered[:-1]:
            self._disk.remove(folder / file_name(SEGMENT, first))
        for txid in checkpoints[:-CHECKPOINTS_KEPT]:
            self._disk.remove(folder / file_name(CHECKPOINT, txid))


def _checkpoint_bytes(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield frames.file_header()
    count = 0
    for count, chunk in enumerate(chunks, 1):
        yield frames.frame(count - 1, [chunk])
    yield frames.frame(count, [])
