"""A task's mapper, combiner and reducer, each as a function from batches to batches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np
import pyarrow as pa

from howdah.common.errors import LimitExceeded
from howdah.common.settings import streaming as settings
from howdah.common.settings.job import LINE_BYTES_MAX
from howdah.mapreduce.formats.base import Chunk, Piece
from howdah.mapreduce.formats.lines import as_text, join_lines
from howdah.mapreduce.job import Job
from howdah.mapreduce.shuffle.columns import to_column
from howdah.mapreduce.shuffle.sorting import Groups
from howdah.mapreduce.streaming import aggregate
from howdah.mapreduce.streaming.child import run_filter
from howdah.mapreduce.streaming.environment import input_variables, task_environment
from howdah.mapreduce.streaming.fields import split_lines
from howdah.mapreduce.streaming.job import AGGREGATE, StreamingJob, comparator_specs
from howdah.mapreduce.streaming.ordering import KeyOrder
from howdah.mapreduce.task.collecting import Columns, columns_of
from howdah.mapreduce.task.grouping import reduce_calls
from howdah.mapreduce.task.running import Place

_BATCH_BYTES = 256 * 1024  # With the arrays made for its lines, this fits a core's cache.


class TaskSteps:
    """All that they yield are columns of bytes."""

    def __init__(self, job: Job, place: Place, *, is_map: bool) -> None:
        assert isinstance(job, StreamingJob)
        self._job = job
        self._place = place
        self._config = config = job.attempt.config
        self._environment = task_environment(job.attempt, job.steps.variables, is_map=is_map)
        self.order = KeyOrder(comparator_specs(config), config[settings.KEY_FIELD_SEPARATOR])
        self.has_combiner = job.steps.combiner is not None

    def map(self, piece: Piece, chunks: Iterable[Chunk]) -> Iterator[Columns]:
        config = self._config
        records: Iterator[Columns] = map(_columns, chunks)
        if (command := self._job.steps.mapper) is None:
            return ((_as_bytes(keys), _as_bytes(values)) for keys, values in records)
        if config[settings.MAP_IGNORES_KEY]:
            records = ((pa.nulls(len(values)), values) for _, values in records)
        separator = config[settings.MAP_INPUT_SEPARATOR]
        lines = self._run(
            command,
            (join_lines(keys, separator, values) for keys, values in records),
            f"mapping {piece.uri}:{piece.start}+{piece.length}" if piece.uri else "mapping nothing",
            input_variables(piece),
        )
        return _split(lines, config[settings.MAP_OUTPUT_SEPARATOR], config[settings.MAP_KEY_FIELDS])

    def combine(self, batches: Iterator[Groups]) -> Iterator[Columns]:
        config, command = self._config, self._job.steps.combiner
        # Hadoop leaves a combiner's lines in their place. Ours get there by their keys, so those
        # must have as many fields as the mapper's.
        is_alike = config[settings.MAP_OUTPUT_SEPARATOR] == config[settings.REDUCE_OUTPUT_SEPARATOR]
        key_fields = config[settings.MAP_KEY_FIELDS if is_alike else settings.REDUCE_KEY_FIELDS]
        return self._reduce(command, batches, key_fields, is_final=False)

    def reduce(self, batches: Iterator[Groups]) -> Iterator[Columns]:
        key_fields = self._config[settings.REDUCE_KEY_FIELDS]
        return self._reduce(self._job.steps.reducer, batches, key_fields, is_final=True)

    def _reduce(
        self, command: str | None, batches: Iterator[Groups], key_fields: int, *, is_final: bool
    ) -> Iterator[Columns]:
        batches = (batch._replace(keys=self.order.restore(batch.keys)) for batch in batches)
        if command is None:
            return map(_records, batches)
        if command == AGGREGATE:
            step = aggregate.reduce if is_final else aggregate.combine
            return columns_of(self._job, self._place, reduce_calls(step, batches, self._place))
        separator = self._config[settings.REDUCE_INPUT_SEPARATOR]
        blocks = (join_lines(keys, separator, values) for keys, values in map(_records, batches))
        lines = self._run(command, blocks, "reducing" if is_final else "combining", {})
        return _split(lines, self._config[settings.REDUCE_OUTPUT_SEPARATOR], key_fields)

    def _run(
        self, command: str, blocks: Iterator[memoryview], doing: str, variables: Mapping[str, str]
    ) -> Iterator[bytes]:
        environment = {**self._environment, **variables}
        with closing(run_filter(self._job.attempt, command, environment, blocks, doing)) as output:
            yield from whole_lines(output, self._config[LINE_BYTES_MAX])


def whole_lines(blocks: Iterable[bytes], line_bytes_max: int) -> Iterator[bytes]:
    """Batches of lines that each end in LF, whether they ended in LF, CR, CRLF or nothing."""
    held = bytearray()
    whole_bytes = 0  # Of what is held.
    follows_cr = False
    for block in blocks:
        block, follows_cr = block.removeprefix(b"\n" * follows_cr), block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := block.rfind(b"\n") + 1:
            whole_bytes = len(held) + end
        held += block
        if len(held) - whole_bytes > line_bytes_max:
            raise LimitExceeded(
                f"the command wrote a line of over {line_bytes_max} bytes; "
                f"if it meant to, raise {LINE_BYTES_MAX.key}"
            )
        if whole_bytes >= _BATCH_BYTES:
            yield bytes(memoryview(held)[:whole_bytes])
            held, whole_bytes = held[whole_bytes:], 0
    if held:
        yield bytes(held.removesuffix(b"\n") + b"\n")


def _split(batches: Iterator[bytes], separator: bytes, key_fields: int) -> Iterator[Columns]:
    return (split_lines(text, separator, key_fields) for text in batches)


def _columns(chunk: Chunk) -> Columns:
    if chunk.has_exact_columns:
        return chunk.columns()
    keys, values = chunk.records()
    return to_column(keys), to_column(values)


def _as_bytes(column: pa.Array) -> pa.Array:
    return as_text(column).fill_null(b"")


def _records(batch: Groups) -> Columns:
    sizes = np.diff(batch.starts, append=len(batch.values))
    return batch.keys.take(np.arange(len(sizes), dtype=np.int32).repeat(sizes)), batch.values
