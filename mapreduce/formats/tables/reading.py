"""What the readers share: chunks of rows, and finding the bad record in a chunk."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from howdah.mapreduce.formats.base import Chunk, Malformed
from howdah.mapreduce.formats.tables.values import INSTANT, MISFITS, column_of, converted
from howdah.mapreduce.shuffle.binary import Vector

NOT_UTF8 = "it is not UTF-8; save the file as UTF-8"
_PROBLEM_LENGTH_MAX = 300
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TableChunk(Chunk):
    """Rows that were read as columns. The keys are the offsets, unless given."""

    has_exact_columns = True

    def __init__(self, offsets: Any, rows: pa.RecordBatch, keys: Vector | None = None) -> None:
        self.offsets = offsets
        self._numbers = offsets if keys is None else keys
        self._rows = rows

    def records(self) -> tuple[list[Any], list[Any]]:
        return self._numbers.tolist(), rows_of(self._rows)

    def columns(self) -> tuple[pa.Array, pa.RecordBatch]:
        return pa.array(self._numbers), self._rows


class DictChunk(Chunk):
    """Rows that were read as dictionaries. The keys are the offsets."""

    def __init__(self, offsets: list[int], rows: list[Any]) -> None:
        super().__init__(offsets, offsets, rows)

    def columns(self) -> tuple[pa.Array, pa.RecordBatch]:
        offsets, rows = self.records()
        return pa.array(offsets), batch_of(rows)


def rows_of(batch: pa.RecordBatch) -> list[dict[str, Any]]:
    if INSTANT not in batch.schema.types:
        return list(batch.to_pylist())
    names, columns = batch.column_names, map(_objects, batch.columns)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _objects(column: pa.Array) -> list[Any]:
    if column.type != INSTANT:
        return list(column.to_pylist())
    # Arrow would look the zone up for each value.
    spans = column.view(pa.duration("us")).to_numpy(zero_copy_only=False).tolist()
    return [None if span is None else _EPOCH + span for span in spans]


def batch_of(rows: Sequence[dict[str, Any]], types: Any = None) -> pa.RecordBatch:
    """It has every column that any row has."""
    names, types = dict.fromkeys(chain.from_iterable(rows)), types or {}
    return pa.record_batch(
        {name: column_of(name, [row.get(name) for row in rows], types.get(name)) for name in names}
    )


def typed(table: pa.Table, types: dict[str, pa.DataType]) -> pa.RecordBatch:
    """Raises ValueError."""
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    for name, kind in types.items():
        try:
            columns[name] = converted(columns[name], kind)
        except MISFITS as error:
            raise ValueError(f"in the column {name!r}: {error}") from None
    return pa.record_batch(columns)


def parsed(
    data: bytes, offset: int, starts: Vector, ends: Vector, parse: Callable[[bytes], pa.RecordBatch]
) -> Iterator[Chunk]:
    """The records at these places in `data`. If `parse` refuses them, it gets half as many."""
    if not len(starts):
        return
    if np.array_equal(starts[1:], ends[:-1]):
        text = data[starts[0] : ends[-1]]
    else:
        text = b"".join(
            map(data.__getitem__, map(slice, starts.tolist(), ends.tolist(), strict=True))
        )
    try:
        if len(rows := parse(text)) != len(starts):
            raise ValueError("it is not one record")
    except ValueError as error:  # As Arrow's are.
        problem = str(error)[:_PROBLEM_LENGTH_MAX]
    else:
        yield TableChunk(starts + offset, rows)
        return
    if len(starts) == 1:
        yield Malformed(offset + int(starts[0]), repr(problem)[1:-1].replace("\\'", "'"))
        return
    for half in (slice(len(starts) // 2), slice(len(starts) // 2, None)):
        yield from parsed(data, offset, starts[half], ends[half], parse)
