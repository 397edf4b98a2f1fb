"""What the NameNode has yet to hear, and the reports that tell it."""

import threading
from collections.abc import Callable, Iterable, Iterator

from howdah.datanode.storage.replica import State
from howdah.datanode.storage.store import ReplicaStore, Summary
from howdah.proto import datanode_pb2 as wire

#: Small enough that the NameNode serves clients between pages.
PAGE_REPLICAS = 10_000

_STATES = {
    State.FINALIZED: wire.FINALIZED,
    State.WRITING: wire.BEING_WRITTEN,
    State.SALVAGED: wire.INTERRUPTED,
}


class News:
    """Any thread adds, and one reports. Only ids are kept, so a report is never out of date."""

    def __init__(self, store: ReplicaStore, wake: Callable[[], object]) -> None:
        self._store = store
        self._wake = wake
        self._lock = threading.Lock()
        self._changed: set[int] = set()
        self._deleted: set[int] = set()  # Those of them that were deleted on command.
        self._extras = wire.ReplicaReport()
        self._is_awake = False

    def changed(self, block_id: int) -> None:
        with self._lock:
            self._changed.add(block_id)
            self._wake_once()

    def deleted(self, block_id: int) -> None:
        """Told even if a late writer has made the replica since: the NameNode awaits this word."""
        with self._lock:
            self._changed.add(block_id)
            self._deleted.add(block_id)
            self._wake_once()

    def copy_failed(self, block_id: int) -> None:
        with self._lock:
            self._extras.failed_copy_ids.append(block_id)
            self._wake_once()

    def recovering(self, block_id: int, recovery_stamp: int, found: Summary | None) -> None:
        with self._lock:
            entry = self._extras.recovering.add(block_id=block_id, recovery_stamp=recovery_stamp)
            if found:
                entry.found, entry.stamp, entry.length = True, found.stamp, found.length
                entry.state = _state(found)
            self._wake_once()

    def take(self) -> wire.ReplicaReport | None:
        with self._lock:
            block_ids = [self._changed.pop() for _ in range(min(len(self._changed), PAGE_REPLICAS))]
            deleted = self._deleted.intersection(block_ids)
            self._deleted -= deleted
            report, self._extras = self._extras, wire.ReplicaReport()
            if not block_ids and not report.ByteSize():
                self._is_awake = False
                return None
        report.deleted_ids.extend(deleted.union(self._describe(report, block_ids)))
        return report

    def full_report(self) -> Iterator[wire.ReplicaReport]:
        """Each page is made when asked for. Blocks that arrive meanwhile stay news."""
        block_ids = sorted(replica.block_id for replica in self._store.replicas())
        for start in range(0, len(block_ids) or 1, PAGE_REPLICAS):
            end = start + PAGE_REPLICAS
            page = wire.ReplicaReport()
            page.range.start_id = block_ids[start] if start else 0
            if end < len(block_ids):
                page.range.end_id = block_ids[end]
            self._describe(page, block_ids[start:end])
            yield page

    def _describe(self, report: wire.ReplicaReport, block_ids: Iterable[int]) -> list[int]:
        """Returns the ids that have no replica."""
        absent = []
        for block_id in block_ids:
            if summary := self._store.summary(block_id):
                report.block_ids.append(block_id)
                report.stamps.append(summary.stamp)
                report.lengths.append(summary.length)
                report.states.append(_state(summary))
            else:
                absent.append(block_id)
        return absent

    def _wake_once(self) -> None:
        if not self._is_awake:
            self._is_awake = True
            self._wake()


def _state(summary: Summary) -> wire.ReplicaState.ValueType:
    return wire.CORRUPT if summary.is_corrupt else _STATES[summary.state]
