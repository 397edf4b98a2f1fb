"""The journal's storage for a pair: etcd decides, and each member's folders follow it."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from howdah.common.errors import Standby, Unavailable, require
from howdah.common.journal.etcd import EtcdFull
from howdah.common.journal.etcd_tail import EtcdTail, Head
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import Survey

#: What etcd spends on a small record besides its bytes: a key, and a version of the head.
_RECORD_OVERHEAD_BYTES = 400
_RETRY_PAUSE_S = 0.05


class Mirror:
    """A member's folders. They get only what etcd has committed, so they lag but never differ."""

    def __init__(self, folders: FolderStore) -> None:
        self.folders = folders
        self.tail_bytes = 0  # What etcd has gained since the last checkpoint.
        self._unwritten: deque[tuple[int, Sequence[bytes]]] = deque()
        self._lock = threading.RLock()

    def add(self, after_txid: int, records: Sequence[bytes]) -> None:
        """Never waits for the disk."""
        self._unwritten.append((after_txid, records))
        self.tail_bytes += _weight(records)

    def flush(self) -> None:
        with self._lock:
            runs, txid = [], self.folders.last_txid
            for _ in range(len(self._unwritten)):
                after_txid, records = self._unwritten.popleft()
                require(after_txid <= txid, "a mirror has no gap")
                runs.append(records[txid - after_txid :])  # A checkpoint may have overtaken them.
                txid += len(runs[-1])
            if txid > self.folders.last_txid:
                self.folders.write(list(chain.from_iterable(runs)))

    def read[T](self, reader: Callable[[Survey], T]) -> T:
        """Nothing changes on disk while `reader` runs."""
        with self._lock:
            self.flush()
            survey = Survey(self.folders.folders)
            self.tail_bytes = _weight(record for _, record in survey.records())
            return reader(survey)

    def records_after(self, txid: int) -> list[tuple[int, bytes]]:
        with self._lock:
            self.flush()
            return list(self.folders.records_after(txid))

    def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None:
        with self._lock:
            self.flush()
            if txid > self.folders.checkpoint_txid:
                covered_bytes = self.tail_bytes
                self.folders.save_checkpoint(txid, chunks)
                self.tail_bytes -= covered_bytes


class SharedStore:
    """For the active, for one epoch. Once it raises Standby, the state in memory is void."""

    is_shared = True

    def __init__(self, tail: EtcdTail, head: Head, mirror: Mirror, patience_s: float) -> None:
        self._tail, self._head, self._mirror = tail, head, mirror
        self._patience_s = patience_s

    @property
    def last_txid(self) -> int:
        return self._head.txid

    def write(self, records: Sequence[bytes]) -> None:
        """With no records, it only confirms the epoch."""
        give_up_at = time.monotonic() + self._patience_s
        while True:
            try:
                return self._try_to_write(records)
            except Standby:
                raise
            except Unavailable as error:
                # Making room takes a checkpoint, and only a standby's state is all committed.
                if isinstance(error, EtcdFull) or time.monotonic() > give_up_at:
                    raise Standby(str(error)) from None
                time.sleep(_RETRY_PAUSE_S)

    def roll(self) -> None:
        self._mirror.flush()
        self._mirror.folders.roll()

    def records_after(self, txid: int) -> Iterator[tuple[int, bytes]]:
        self._mirror.flush()
        return self._mirror.folders.records_after(txid)

    def save_checkpoint(self, txid: int, chunks: Iterable[bytes]) -> None:
        self._mirror.save_checkpoint(txid, chunks)

    def _try_to_write(self, records: Sequence[bytes]) -> None:
        if records:
            before, self._head = self._head, self._tail.append(self._head, records)
            self._mirror.add(before.txid, records)
        else:
            self._tail.confirm(self._head)


def _weight(records: Iterable[bytes]) -> int:
    return sum(len(record) + _RECORD_OVERHEAD_BYTES for record in records)
