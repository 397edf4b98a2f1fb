"""Arrow's columns of byte strings, seen through numpy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type Vector = NDArray[Any]

_BLOCK_ROWS = 32 * 1024  # Temporary arrays of this many stay in the cache.
#: Keeps the first n bytes of a big-endian word.
_FIRST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def parts_of(column: pa.Array) -> tuple[Vector, Vector]:
    """Offsets from 0, one more than there are strings, and the bytes that they point into."""
    first, count = column.offset, len(column)
    data = np.frombuffer(column.buffers()[-1] or b"", np.uint8)
    if pa.types.is_fixed_size_binary(column.type):
        width = column.type.byte_width
        offsets = np.arange(count + 1, dtype=np.int32) * width
        return offsets, data[first * width : (first + count) * width]
    offset_type = np.int64 if column.type == pa.large_binary() else np.int32
    offsets = np.frombuffer(column.buffers()[1], offset_type, first + count + 1)[first:]
    return offsets - offsets[0] if offsets[0] else offsets, data[offsets[0] : offsets[-1]]


def from_parts(offsets: Vector, data: Any, kind: pa.DataType) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers)


def from_rows(rows: Vector) -> pa.Array:
    """One byte string of each item of a one-dimensional array."""
    data = pa.py_buffer(np.ascontiguousarray(rows).view(np.uint8))
    return pa.Array.from_buffers(pa.binary(rows.itemsize), len(rows), [None, data])


def as_binary(column: pa.Array) -> pa.Array:
    """Strings or fixed-size bytes as plain binary, on the same data."""
    return column if column.type == pa.binary() else from_parts(*parts_of(column), pa.binary())


def as_rows(column: pa.Array) -> Vector | None:
    """The strings as items of one size, if they have one and it is not 0."""
    offsets, data = parts_of(column)
    width = int(offsets[1])
    if not width or len(data) != width * len(column) or (np.diff(offsets) != width).any():
        return None
    return data.view(f"V{width}")


def join(parts: Sequence[pa.Array | bytes]) -> pa.Array:
    """Row by row; a constant goes into every row. At least one part is a column."""
    count = next(len(part) for part in parts if not isinstance(part, bytes))
    rows = [np.void(part) if isinstance(part, bytes) else as_rows(part) for part in parts]
    even = [part for part in rows if part is not None]
    if len(even) < len(parts):
        columns = [part if isinstance(part, bytes) else as_binary(part) for part in parts]
        return pc.binary_join_element_wise(*columns, b"")
    joined = np.empty(count, [(str(index), part.dtype) for index, part in enumerate(even)])
    for index, part in enumerate(even):
        joined[str(index)] = part
    return from_rows(joined)


def drop_first_byte(column: pa.Array) -> pa.Array:
    rows = as_rows(column)
    if rows is None or rows.itemsize == 1:
        return pc.binary_replace_slice(as_binary(column), 0, 1, b"")
    return from_rows(rows.view([("first", "V1"), ("rest", f"V{rows.itemsize - 1}")])["rest"])


def invert(column: pa.Array) -> pa.Array:
    offsets, data = parts_of(column)
    return from_parts(offsets, ~data, pa.binary())


class Words:
    """Reads eight bytes of many strings at once, as numbers that compare as the bytes do."""

    def __init__(self, column: pa.Array) -> None:
        offsets, self.data = parts_of(column)
        self.starts = offsets[:-1]
        self.lengths = np.diff(offsets)
        padded = np.concatenate([self.data, np.zeros(8, np.uint8)])
        self._at = np.ndarray(len(self.data) + 1, np.uint64, padded, strides=(1,))

    def load(self, starts: Vector, lengths: Vector, depth: int) -> Vector:
        """Bytes `depth` to `depth + 8` of these strings, with zeros past their ends."""
        words = np.empty(len(starts), np.uint64)
        for first in range(0, len(starts), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            loaded = self._at[np.minimum(starts[block] + depth, len(self.data), dtype=np.intp)]
            words[block] = loaded.view(">u8")
            if lengths[block].min() < depth + 8:
                words[block] &= _FIRST_BYTES.take(lengths[block] - depth, mode="clip")
        return words
