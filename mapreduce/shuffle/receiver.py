"""Takes in map outputs as they come, and hands on their records in the order of the maps.

So a reducer sees a key's values in the same order whatever finished first or had to run again.
"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from howdah.client.yarn.outputs import OutputLost, Partition
from howdah.common.errors import require
from howdah.mapreduce.counters import FAILED_SHUFFLES, REDUCE_SHUFFLE_BYTES, SHUFFLED_MAPS
from howdah.mapreduce.shuffle.records import Records, read_frames
from howdah.mapreduce.task.attempt import MapOutputs, Progress

#: How much of a reducer's progress is the fetching.
FETCH_SHARE = 1 / 3


class _OnDisk(NamedTuple):
    start: int
    end: int


def receive(
    outputs: MapOutputs, maps: int, budget_bytes: int, scratch: Path, progress: Progress
) -> Iterator[Records]:
    """No record is handed on until all of its map's output has arrived intact."""
    with tempfile.TemporaryFile(dir=scratch) as file:
        waiting = _Waiting(file, budget_bytes, progress)
        next_map = 0
        for map_number, partition in outputs:
            try:
                waiting.put(map_number, partition)
            except OutputLost as error:
                progress.counters.add(FAILED_SHUFFLES)
                outputs.failed(map_number, error)
                continue
            progress.counters.add(SHUFFLED_MAPS)
            progress.counters.add(REDUCE_SHUFFLE_BYTES, partition.length)
            progress.advance(FETCH_SHARE * progress.counters[SHUFFLED_MAPS] / maps)
            while next_map in waiting.outputs:
                yield from waiting.take(next_map)
                next_map += 1
        require(next_map == maps and not waiting.outputs, "every map's output arrives once")


class _Waiting:
    def __init__(self, file: IO[bytes], budget_bytes: int, progress: Progress) -> None:
        self.outputs: dict[int, pa.Buffer | _OnDisk] = {}
        self._file = file
        self._room_bytes = budget_bytes
        self._progress = progress

    def put(self, map_number: int, partition: Partition) -> None:
        if partition.length <= self._room_bytes:
            buffer = pa.allocate_buffer(partition.length)
            if partition.length:
                partition.readinto(buffer)
            self.outputs[map_number] = buffer
            self._room_bytes -= partition.length
            return
        start = self._file.seek(0, os.SEEK_END)
        for chunk in partition.chunks():
            self._file.write(chunk)
            self._progress.tick()
        self.outputs[map_number] = _OnDisk(start, self._file.tell())

    def take(self, map_number: int) -> Iterator[Records]:
        output = self.outputs.pop(map_number)
        if not isinstance(output, _OnDisk):
            self._room_bytes += len(output)
            yield from read_frames(pa.BufferReader(output).read_buffer)
            return
        file = self._file
        file.seek(output.start)
        yield from read_frames(lambda size: file.read(min(size, output.end - file.tell())))
        if not any(isinstance(other, _OnDisk) for other in self.outputs.values()):
            file.truncate(0)
