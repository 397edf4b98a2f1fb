"""The reducer's sort: in memory if the records fit, or else in runs on disk that are merged."""

import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from howdah.mapreduce.counters import SPILLED_RECORDS
from howdah.mapreduce.shuffle.records import Pile, Records, read_frames
from howdah.mapreduce.shuffle.sorting import BATCH_BYTES, Sorted, work_bytes
from howdah.mapreduce.task.attempt import Progress


class Sorter:
    """Stable: records that tie come out in the order in which they were added."""

    def __init__(
        self,
        budget_bytes: int,
        runs_max: int,
        scratch: Path,
        progress: Progress,
        *,
        in_any_order: bool = False,
    ) -> None:
        self.rows = 0
        self._budget_bytes = budget_bytes
        self._runs_max = runs_max
        self._scratch = scratch
        self._progress = progress
        self._in_any_order = in_any_order
        # A merge holds up to two batches of each run, and then their copy, being sorted.
        self._batch_bytes = max(min(budget_bytes // (8 * runs_max), BATCH_BYTES), 1)
        self._pile = Pile()
        self._work_bytes = 0
        self._runs: list[IO[bytes]] = []
        self._files = ExitStack()

    def add(self, records: Records) -> None:
        pile = self._pile
        pile.add(records)
        self.rows += len(records)
        self._work_bytes += work_bytes(records)
        # First the batches and their joined copy are held; then that copy and the sort's arrays.
        if pile.nbytes + max(pile.nbytes, self._work_bytes) > self._budget_bytes:
            self._spill_pile()

    def finish(self) -> Iterator[Sorted]:
        """Each part's records come before the next part's."""
        if not self._runs:
            if self._pile.rows:
                yield self._sort_pile(in_any_order=self._in_any_order)
            return
        if self._pile.rows:
            self._spill_pile()
        runs, start = self._runs, 0
        while (excess := len(runs) - self._runs_max) > 0:
            # Only neighbours are merged, which keeps ties in order, and no more than must be.
            start = start if start + 1 < len(runs) else 0
            merged = slice(start, start + min(excess + 1, self._runs_max))
            runs[merged] = [self._write_run(self._merge(runs[merged]))]
            start += 1
        yield from self._merge(runs)

    def close(self) -> None:
        self._files.close()

    def _sort_pile(self, *, in_any_order: bool) -> Sorted:
        records, self._work_bytes = self._pile.take_all(), 0
        pa.default_memory_pool().release_unused()  # The batches' memory, which numpy now needs.
        return Sorted(records, self._batch_bytes, in_any_order=in_any_order)

    def _spill_pile(self) -> None:
        self._runs.append(self._write_run([self._sort_pile(in_any_order=False)]))

    def _write_run(self, parts: Iterable[Sorted]) -> IO[bytes]:
        file = self._files.enter_context(tempfile.TemporaryFile(dir=self._scratch))  # noqa: SIM115
        for part in parts:
            for records in part.batches():
                file.writelines(records.to_frame())
                self._progress.counters.add(SPILLED_RECORDS, len(records))
                self._progress.tick()
        file.seek(0)
        return file

    def _merge(self, files: list[IO[bytes]]) -> Iterator[Sorted]:
        """Takes from every run what nothing unread can precede, and sorts that window."""
        runs = [_Run(file) for file in files]
        while runs := [run for run in runs if run.fill()]:
            bound, limiting = min((run.last_position(), index) for index, run in enumerate(runs))
            # The limiting run may hold more that ties with the bound, so later runs keep theirs.
            window = [
                records
                for index, run in enumerate(runs)
                for records in run.take(bound, inclusive=index <= limiting)
            ]
            yield Sorted(Records.concatenate(window), self._batch_bytes)


class _Run:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._frames = read_frames(file.read)
        self._held: list[Records] = []

    def fill(self) -> bool:
        """Holds a whole frame beyond the one begun, so that no window is small."""
        self._held += islice(self._frames, 2 - len(self._held))
        if not self._held:
            self._file.close()  # Frees its disk.
        return bool(self._held)

    def last_position(self) -> tuple[bytes, bytes]:
        return self._held[-1].position(-1)

    def take(self, bound: tuple[bytes, bytes], *, inclusive: bool) -> Iterator[Records]:
        search = bisect_right if inclusive else bisect_left
        while self._held:
            records = self._held[0]
            count = search(range(len(records)), bound, key=records.position)
            if count < len(records):
                if count:
                    self._held[0] = records.slice(count, len(records))
                    yield records.slice(0, count)
                return
            yield self._held.pop(0)
