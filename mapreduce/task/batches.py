"""Takes what `map_batch` yields into the shuffle's own column types."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from howdah.mapreduce.job import PairStream
from howdah.mapreduce.shuffle.columns import (
    BadRecord,
    constant_column,
    decoded,
    is_bytes,
    to_column,
    tuple_column,
)
from howdah.mapreduce.task.collecting import Columns

_KEPT = (pa.int64(), pa.float64(), pa.bool_(), pa.null(), pa.binary(), pa.date32())
_ARRAYS = (pa.Array, pa.ChunkedArray, pa.RecordBatch, pa.Table, list, range)


def collect_batches(batches: PairStream, *, keeps_tables: bool = False) -> Iterator[Columns]:
    """Each side is an array, a table, a constant for every row, or a tuple of those.

    A table's rows become dictionaries, unless they are values and the output `keeps_tables`.
    """
    for batch in batches:
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise BadRecord("map_batch must yield (keys, values), each an array or a constant")
        lengths = set(_lengths(tuple(batch)))
        if len(lengths) > 1:
            raise BadRecord(f"map_batch yielded arrays of different lengths: {sorted(lengths)}")
        if keeps_tables and isinstance(batch[1], pa.RecordBatch | pa.Table):
            parts = pa.table(batch[1]).to_batches()
            yield from ((pa.nulls(len(part)), part) for part in parts if len(part))
        elif rows := lengths.pop() if lengths else 1:
            yield _column(batch[0], rows), _column(batch[1], rows)


def _is_array(side: Any) -> bool:
    return isinstance(side, _ARRAYS) or getattr(side, "ndim", 0) > 0  # As numpy's and pandas'.


def _lengths(side: Any) -> Iterator[int]:
    if isinstance(side, tuple):
        for field in side:
            yield from _lengths(field)
    elif _is_array(side):
        yield len(side)


def _column(side: Any, rows: int) -> pa.Array:
    if isinstance(side, tuple) and side:
        return tuple_column([_column(field, rows) for field in side])
    if isinstance(side, list | range):
        return to_column(side)
    if isinstance(side, pa.RecordBatch | pa.Table):
        return to_column(side.to_pylist())
    if isinstance(side, pa.Array | pa.ChunkedArray):
        return _from_arrow(side)
    if _is_array(side):
        array = np.array(side)  # A copy, since the job may fill its own array again.
        if array.ndim == 1 and array.dtype.kind in "biufM":
            return _from_arrow(pa.array(array))
        return to_column(array.tolist())
    constant = side.as_py() if isinstance(side, pa.Scalar) else side
    constant = constant.item() if isinstance(constant, np.generic) else constant
    return constant_column(constant, rows)


def _from_arrow(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _from_arrow(array.dictionary_decode())
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        # Lines reach `map_batch` unchecked, so that bytes which are not UTF-8 can pass through.
        return decoded(array.cast(pa.string()), "surrogateescape")
    if kind in (pa.int64(), pa.float64()) and array.buffers()[1].is_mutable:
        return pa.concat_arrays([array])  # It may be a view of a numpy array of the job's.
    if kind in _KEPT or (is_bytes(kind) and kind.byte_width and not array.null_count):
        return array
    if is_bytes(kind) or kind in (pa.large_binary(), pa.binary_view()):
        return array.cast(pa.binary())
    if pa.types.is_floating(kind):
        return array.cast(pa.float64())
    if pa.types.is_integer(kind):
        with suppress(pa.ArrowInvalid):  # Unsigned, and too large.
            return array.cast(pa.int64())
    return to_column(array.to_pylist())
