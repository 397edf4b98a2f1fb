"""Hadoop's partitioners, with Java's hashes, so that a key lands in the same part file.

Each hash is `h = 31 * h + item` in 32 bits. 31 has an inverse there, so one running sum of
`item / 31**position` gives the hash of any range by a subtraction and a multiplication.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle.binary import Vector, parts_of
from howdah.mapreduce.streaming.fields import KeyFields, Spans
from howdah.mapreduce.streaming.key_specs import KeySpec

_BASE = 31
_INVERSE = pow(_BASE, -1, 2**32)
_ROW_LENGTH = 4096


def by_whole_key(keys: pa.Array, reducers: int) -> Vector:
    """HashPartitioner, on `Text.hashCode`."""
    data, starts, ends = Spans.of(keys)
    return _partitions(_Hasher(data.view(np.int8)).extend(1, starts, ends), reducers)


def by_number(keys: pa.Array, reducers: int) -> Vector:
    """HashPartitioner, on `LongWritable.hashCode`. The keys are decimal digits."""
    numbers = keys.view(pa.string()).cast(pa.int64()).to_numpy()
    return _partitions(numbers.astype(np.uint32), reducers)


def by_key_fields(
    keys: pa.Array, reducers: int, specs: Sequence[KeySpec], separator: bytes
) -> Vector:
    """KeyFieldBasedPartitioner."""
    keys = _as_java_decodes(keys)
    if not specs:
        return _partitions(_string_hashes(keys), reducers)
    hasher = _Hasher(parts_of(keys)[1].view(np.int8))
    fields = KeyFields(keys, separator, drifts=True)
    hashes = np.zeros(len(keys), np.uint32)
    for spec in specs:
        (_, starts, ends), _ = fields.select(spec)
        hashes = hasher.extend(hashes, starts, ends)
    return _partitions(hashes, reducers)


class _Hasher:
    def __init__(self, items: Vector) -> None:
        self._powers = _powers(_BASE, len(items) + 1)
        sums = self._sums = _powers(_INVERSE, len(items) + 1)
        sums[0] = 0
        np.multiply(sums[1:], items, out=sums[1:], dtype=np.uint32, casting="unsafe")
        np.cumsum(sums, out=sums)

    def extend(self, hashes: Vector | int, starts: Vector, ends: Vector) -> Vector:
        """Carries each hash on through its range of the items."""
        ranges: Vector = (self._sums.take(ends) - self._sums.take(starts)) * self._powers.take(ends)
        ranges += hashes * self._powers.take(ends - starts)
        return ranges


def _powers(base: int, count: int) -> Vector:
    """As the product of two short tables, which is many times faster than a running product."""
    low = _running_powers(base, _ROW_LENGTH)
    high = _running_powers(pow(base, _ROW_LENGTH, 2**32), count // _ROW_LENGTH + 1)
    return np.outer(high, low).ravel()[:count]


def _running_powers(base: int, count: int) -> Vector:
    factors = np.full(count, base, np.uint32)
    factors[0] = 1
    return factors.cumprod(dtype=np.uint32)


def _partitions(hashes: Vector, reducers: int) -> Vector:
    hashes &= 0x7FFFFFFF
    hashes -= hashes // reducers * reducers  # numpy's `//` by a constant is faster than `%`.
    return hashes


def _string_hashes(keys: pa.Array) -> Vector:
    """`String.hashCode`, which is of UTF-16 units. The keys are valid UTF-8."""
    data, starts, ends = Spans.of(keys)
    units = np.frombuffer(str(data.data, "utf-8").encode("utf-16-le"), "<u2")
    # A character's first byte stands for one unit, or for two if it leads four bytes.
    units_of_byte = (data & 0xC0 != 0x80).view(np.uint8) + (data >= 0xF0)
    units_before = np.concatenate([[0], units_of_byte.cumsum(dtype=np.intp)])
    return _Hasher(units).extend(0, units_before[starts], units_before[ends])


def _as_java_decodes(keys: pa.Array) -> pa.Array:
    """With U+FFFD in place of what is not UTF-8."""
    try:
        keys.view(pa.string()).validate(full=True)
    except pa.ArrowInvalid:
        return pa.array([key.decode(errors="replace") for key in keys.to_pylist()], pa.binary())
    return keys
