"""Reads a journal's folders, changing nothing, and works out the history that they hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from howdah.common.errors import HowdahError
from howdah.common.journal import frames
from howdah.common.journal.disk import Disk

SEGMENT = "edits"
CHECKPOINT = "checkpoint"
_NAME = re.compile(rf"({SEGMENT}|{CHECKPOINT})-(\d{{20}})")


class JournalDamaged(HowdahError):
    """Records that were once synced cannot be read from any folder."""


class Copy(NamedTuple):
    """One file in one folder. Its `txid` is a segment's first, or the last in a checkpoint."""

    path: Path
    txid: int
    scan: frames.Scan

    def records(self, disk: Disk) -> Iterator[bytes]:
        return frames.records(disk.read(self.path), self.scan.sound_bytes)


def file_name(kind: str, txid: int) -> str:
    return f"{kind}-{txid:020}"


def txids(disk: Disk, folders: Sequence[Path], kind: str) -> list[int]:
    """Those that name a file of this kind in any folder, in order."""
    names = (_NAME.fullmatch(name) for folder in folders for name in disk.names(folder))
    return sorted({int(match[2]) for match in names if match and match[1] == kind})


class Survey:
    """The newest sound checkpoint and the unbroken run of records after it, over all copies.

    With `after_txid`, it ignores checkpoints and follows the records from there.
    """

    def __init__(
        self, folders: Sequence[Path], disk: Disk | None = None, *, after_txid: int | None = None
    ) -> None:
        self._folders = folders
        self._disk = disk or Disk()
        self.checkpoint: Copy | None = None
        self.segments: list[Copy] = []
        #: Every copy looked at, by path: what a repair starts from.
        self.copies: dict[Path, Copy] = {}
        #: The highest txid that some file shows to have been synced.
        self.proven_txid = 0
        self._lost_checkpoint = False
        if after_txid is None:
            self._find_checkpoint()
            after_txid = self.checkpoint.txid if self.checkpoint else 0
        self.base_txid = self.last_txid = after_txid
        self._follow_segments()

    @property
    def is_empty(self) -> bool:
        """Nothing was ever stored here, so it is safe to format."""
        return not (self.checkpoint or self.last_txid or self.damage)

    @property
    def damage(self) -> str | None:
        """What cannot be recovered, if anything."""
        where = ", ".join(map(str, self._folders))
        if self.last_txid < self.proven_txid:
            return (
                f"the journal in {where} is damaged: it can be read up to record "
                f"{self.last_txid}, but it went on to at least {self.proven_txid}"
            )
        if self._lost_checkpoint and not self.checkpoint and not self.last_txid:
            return f"the journal in {where} is damaged: no checkpoint can be read"
        return None

    def checkpoint_chunks(self) -> Iterator[bytes]:
        return self.checkpoint.records(self._disk) if self.checkpoint else iter(())

    def records(self) -> Iterator[tuple[int, bytes]]:
        """Each record after `base_txid`, with its txid."""
        done = self.base_txid
        ends = [segment.txid - 1 for segment in self.segments[1:]] + [self.last_txid]
        for segment, end in zip(self.segments, ends, strict=False):
            numbered = enumerate(segment.records(self._disk), segment.txid)
            yield from islice(numbered, done + 1 - segment.txid, end + 1 - segment.txid)
            done = end

    def _find_checkpoint(self) -> None:
        for txid in reversed(txids(self._disk, self._folders, CHECKPOINT)):
            self.proven_txid = max(self.proven_txid, txid)
            for copy, _ in self._read_copies(CHECKPOINT, txid, first=0):
                if copy.scan.is_sealed:
                    self.checkpoint = copy
            if self.checkpoint:
                return
            self._lost_checkpoint = True

    def _follow_segments(self) -> None:
        firsts = txids(self._disk, self._folders, SEGMENT)
        start = max((first for first in firsts if first <= self.base_txid + 1), default=0)
        for first in firsts:
            if first < start:
                continue
            best = self._best_segment(first)
            self.proven_txid = max(self.proven_txid, first - 1)
            if best and first <= self.last_txid + 1:
                # Only the last frame of the segment before can be one that nobody was told of.
                if self.segments and self.segments[-1].scan.last_frame_number > first:
                    raise _forked(self.segments[-1], best)
                self.segments.append(best)
                self.last_txid = max(self.base_txid, best.scan.next_number - 1)

    def _best_segment(self, first: int) -> Copy | None:
        copies = list(self._read_copies(SEGMENT, first, first))
        if not copies:
            return None
        best, best_content = max(copies, key=lambda pair: pair[0].scan.sound_bytes)
        for copy, content in copies:
            self.proven_txid = max(self.proven_txid, copy.scan.proven_number - 1)
            if not best_content.startswith(memoryview(content)[: copy.scan.sound_bytes]):
                raise _forked(copy, best)
        return best

    def _read_copies(self, kind: str, txid: int, first: int) -> Iterator[tuple[Copy, bytes]]:
        for folder in self._folders:
            path = folder / file_name(kind, txid)
            try:
                content = self._disk.read(path)
            except FileNotFoundError:
                continue
            self.copies[path] = Copy(path, txid, frames.scan(content, first, str(path)))
            yield self.copies[path], content


def _forked(one: Copy, other: Copy) -> JournalDamaged:
    return JournalDamaged(
        f"{one.path} and {other.path} hold different histories: "
        "move away the folder that is stale or belongs to another cluster"
    )
