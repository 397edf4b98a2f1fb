"""The map side of the shuffle: records in, one run of frames for each reducer out.

Nothing is sorted here. A reducer sorts once, which costs less than sorting and then merging.
"""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from howdah.mapreduce.counters import (
    MAP_OUTPUT_BYTES,
    SPILLED_RECORDS,
    Counters,
)
from howdah.mapreduce.shuffle.partitioning import Partitioner
from howdah.mapreduce.shuffle.records import Pile, Records

if TYPE_CHECKING:
    from howdah.client.yarn.outputs import OutputWriter

_BATCH_BYTES = 1024**2
_FRAME_BYTES = 64 * 1024  # Smaller frames cost more in calls than in bytes.
_FRAME_OVERHEAD_BYTES = 512


class Sender:
    """Partition 0 goes straight out. The others wait their turn, in memory or else on disk."""

    def __init__(
        self,
        output: OutputWriter,
        partitioner: Partitioner,
        reducers: int,
        budget_bytes: int,
        scratch: Path,
        counters: Counters,
    ) -> None:
        self._output = output
        self._partitioner = partitioner
        self._counters = counters
        self._batch_bytes = min(max(_BATCH_BYTES, reducers * _FRAME_BYTES), budget_bytes // 8)
        self._held_bytes_max = budget_bytes - 3 * self._batch_bytes
        self._pile = Pile()
        self._held: list[list[Any]] = [[] for _ in range(reducers)]
        self._held_bytes = self._held_rows = 0
        self._spill = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115  `close` does.
        self._spilled: list[list[tuple[int, int]]] = [[] for _ in range(reducers)]  # Start, end.

    def add(self, records: Records) -> None:
        # A combiner or `map_batch` may give a great many at once, and frames must stay small.
        step = max(len(records) * 2 * self._batch_bytes // (records.nbytes + 1), 1)
        for start in range(0, len(records), step):
            self._pile.add(records.slice(start, start + step))
            if self._pile.nbytes >= self._batch_bytes:
                self._scatter(self._pile.take_all())

    def finish(self) -> None:
        if self._pile.rows:
            self._scatter(self._pile.take_all())
        for extents, buffers in zip(self._spilled, self._held, strict=True):
            for start, end in extents:
                self._spill.seek(start)
                for offset in range(start, end, _BATCH_BYTES):
                    self._output.write(self._spill.read(min(end - offset, _BATCH_BYTES)))
            self._output.writelines(buffers)
            self._counters.add(MAP_OUTPUT_BYTES, self._output.tell())
            self._output.end_partition()

    def close(self) -> None:
        self._spill.close()

    def _scatter(self, records: Records) -> None:
        reducers = len(self._held)
        if reducers == 1:
            self._output.writelines(records.to_frame())
            return
        partitions = self._partitioner(records).astype(np.min_scalar_type(reducers))
        records = records.take(partitions.argsort(kind="stable"))
        start = 0
        for partition, count in enumerate(np.bincount(partitions).tolist()):
            if count:
                self._send(partition, records.slice(start, start + count))
                start += count
        if self._held_bytes > self._held_bytes_max:
            self._spill_held()

    def _send(self, partition: int, records: Records) -> None:
        frame = records.to_frame()
        if partition == 0:
            self._output.writelines(frame)
            return
        self._held[partition] += frame
        self._held_bytes += sum(map(len, frame)) + _FRAME_OVERHEAD_BYTES
        self._held_rows += len(records)

    def _spill_held(self) -> None:
        for extents, buffers in zip(self._spilled, self._held, strict=True):
            if buffers:
                start = self._spill.tell()
                self._spill.writelines(buffers)
                extents.append((start, self._spill.tell()))
                buffers.clear()
        self._counters.add(SPILLED_RECORDS, self._held_rows)
        self._held_bytes = self._held_rows = 0
