"""The canonical encoding of keys, from which their order, equality and hash all follow.

Keys that Python holds equal have the same bytes, and bytes compare as their keys do. Where Python
cannot compare two keys, the order of the tags below decides. `encode_column` gives the same bytes
as `encode`, many at a time. docs/formats/spills.md has the layout.

An encoding is *closed* if it is never the start of another, so that more may follow it or it may
be inverted. An *open* one saves that cost: text is then plain UTF-8, which never holds a tag.
"""

import dataclasses
import math
import numbers
import reprlib
import struct
import sys
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.mapreduce.shuffle.columns import BadRecord, is_bytes, native_column, to_objects

TEXT, BYTES, NUMBER, DATE, NAIVE, AWARE, DURATION, TIME, TUPLE, CLASS, NONE = (
    bytes([tag]) for tag in range(0xF5, 0x100)
)

_END_OF_TUPLE = b"\x00"
_END_OF_STRING = b"\x00\x01"
_ESCAPED_ZERO = b"\x00\xff"
_EXACT = b"\x80\x00\x00"  # The remainder 0.
_INVERTED = bytes(range(255, -1, -1))
_DEPTH_MAX = 32
_SIGN = 1 << 63
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MICROSECOND = timedelta(microseconds=1)
_NUMBER_ROW = np.dtype([("tag", "S1"), ("nearest", ">u8"), ("remainder", ">u2"), ("end", "u1")])


def encode(key: Any, *, closed: bool = True, depth: int = 0) -> bytes:
    if isinstance(key, str):
        text = key.encode(errors="surrogatepass")
        return _close(TEXT, text) if closed else text
    if isinstance(key, bytes):
        return _close(BYTES, key) if closed else BYTES + key
    if isinstance(key, tuple):
        return _encode_fields(TUPLE, key, depth)
    if isinstance(key, int | float | Decimal | Fraction):
        return NUMBER + _encode_number(key)
    if key is None:
        return NONE
    if isinstance(key, date | time | timedelta):
        return _encode_time(key)
    if isinstance(key, np.number | np.bool_) and isinstance(key.item(), numbers.Real):
        return encode(key.item())
    if isinstance(key, Enum):
        return _encode_fields(CLASS, (type(key).__qualname__, key.value), depth)
    if dataclasses.is_dataclass(key) and not isinstance(key, type):
        fields = [getattr(key, field.name) for field in dataclasses.fields(key) if field.compare]
        return _encode_fields(CLASS, (type(key).__qualname__, *fields), depth)
    raise BadRecord(
        f"the key {reprlib.repr(key)} cannot be ordered, being a {type(key).__name__}; use text, "
        "bytes, numbers, None or dates, or tuples or dataclasses of those"
    )


def encode_objects(keys: Sequence[Any], *, closed: bool) -> pa.Array:
    column = native_column(keys)
    return _type_by_type(keys, closed) if column is None else encode_column(column, closed=closed)


def encode_column(keys: pa.Array, *, closed: bool) -> pa.Array:
    if not closed and keys.type == pa.string() and not keys.null_count:
        return binary.as_binary(keys)
    parts = _column_parts(keys, closed)
    return parts[0] if len(parts) == 1 else binary.join(parts)


def _column_parts(keys: pa.Array, closed: bool) -> list[pa.Array | bytes]:
    kind = keys.type
    if keys.null_count:
        return [_type_by_type(to_objects(keys), closed)]
    if kind == pa.string() or is_bytes(kind):
        tag = TEXT if kind == pa.string() else BYTES
        if not closed:
            return [tag, keys]
        if not binary.parts_of(keys)[1].all():
            keys = pc.replace_substring(binary.as_binary(keys), b"\x00", _ESCAPED_ZERO)
        return [tag, keys, _END_OF_STRING]
    if kind in (pa.int64(), pa.float64(), pa.bool_()):
        return [_encode_numbers(keys.to_numpy(zero_copy_only=False))]
    if kind == pa.date32():
        days = keys.view(pa.int32()).to_numpy() + _EPOCH_DAY
        return [DATE, binary.from_rows(days.astype(">u4"))]
    if pa.types.is_struct(kind):
        fields = [part for field in keys.flatten() for part in _column_parts(field, True)]
        return [TUPLE, *fields, _END_OF_TUPLE]
    pickles = keys.dictionary_encode()  # Each is then loaded and encoded once.
    return [_type_by_type(to_objects(pickles.dictionary), closed).take(pickles.indices)]


def _type_by_type(keys: Sequence[Any], closed: bool) -> pa.Array:
    """Where types are mixed, the keys of each may still make a column."""
    rows_by_type = defaultdict(list)
    for row, kind in enumerate(map(type, keys)):
        rows_by_type[kind].append(row)
    parts = []
    for rows in rows_by_type.values():
        column = native_column(alike := list(map(keys.__getitem__, rows)))
        if column is None or column.null_count:
            parts.append(pa.array([encode(key, closed=closed) for key in alike], pa.binary()))
        else:
            parts.append(binary.as_binary(encode_column(column, closed=closed)))
    places = np.concatenate(list(rows_by_type.values())).argsort(kind="stable")
    return pa.concat_arrays(parts).take(places)


def _close(tag: bytes, content: bytes) -> bytes:
    return tag + content.replace(b"\x00", _ESCAPED_ZERO) + _END_OF_STRING


def _encode_fields(tag: bytes, fields: Sequence[Any], depth: int) -> bytes:
    if depth == _DEPTH_MAX:
        raise BadRecord(f"a key may nest at most {_DEPTH_MAX} deep")
    return tag + b"".join([encode(field, depth=depth + 1) for field in fields]) + _END_OF_TUPLE


def _encode_time(key: date | time | timedelta) -> bytes:
    if isinstance(key, datetime):
        is_aware = key.utcoffset() is not None
        since = key - datetime(1970, 1, 1, tzinfo=UTC if is_aware else None)
        return (AWARE if is_aware else NAIVE) + _encode_time(since)[1:]
    if isinstance(key, date):
        return DATE + key.toordinal().to_bytes(4)
    if isinstance(key, time):
        return TIME + _encode_time(datetime.combine(date(1970, 1, 1), key))
    nanoseconds = key // _MICROSECOND * 1000 + getattr(key, "nanoseconds", 0)  # pandas has those.
    return DURATION + (nanoseconds + 2**79).to_bytes(10)


def _encode_number(number: float | Decimal | Fraction) -> bytes:
    """The nearest float, then what that misses by."""
    try:
        nearest = float(number) + 0.0  # Makes -0.0 into 0.0.
    except OverflowError:
        nearest = math.inf if number > 0 else -math.inf
    if math.isnan(nearest):
        raise _not_a_number()
    is_exact = nearest == number
    if math.isinf(nearest) and not is_exact:
        nearest = math.copysign(sys.float_info.max, nearest)
    bits = int.from_bytes(struct.pack(">d", nearest))
    ordered = (bits ^ (2**64 - 1 if bits & _SIGN else _SIGN)).to_bytes(8)
    if is_exact:
        return ordered + _EXACT
    return ordered + _encode_fraction(*(Fraction(number) - Fraction(nearest)).as_integer_ratio())


def _encode_fraction(numerator: int, denominator: int) -> bytes:
    """As a continued fraction, whose every second term orders in reverse."""
    terms: list[bytes] = []
    while denominator:
        whole, rest = divmod(numerator, denominator)
        term = _encode_whole(whole) + bytes([rest != 0])
        terms.append(term.translate(_INVERTED) if len(terms) % 2 else term)
        numerator, denominator = denominator, rest
    return b"".join(terms)


def _encode_whole(whole: int) -> bytes:
    if abs(whole) < 0x7FFF:
        return (whole + 0x8000).to_bytes(2)
    length = (whole.bit_length() + 7) // 8
    large = b"\xff\xff" + length.to_bytes(4) + abs(whole).to_bytes(length)
    return large if whole > 0 else large.translate(_INVERTED)


def _encode_numbers(values: Vector) -> pa.Array:
    nearest = values.astype(np.float64) + 0.0
    if np.isnan(nearest).any():
        raise _not_a_number()
    bits = nearest.view(np.int64)
    rows = np.zeros(len(values), _NUMBER_ROW)
    rows["tag"] = NUMBER
    rows["nearest"] = (bits ^ (bits >> 63 | -_SIGN)).view(np.uint64)
    rows["remainder"] = 0x8000
    if values.dtype == np.int64 and np.abs(nearest).max() >= 2**53:
        # In halves, since the nearest float may be 2**63. An odd float is small, and so exact.
        remainder = values - (nearest / 2).astype(np.int64) * 2
        rows["remainder"] = np.where(np.abs(nearest) >= 2**53, remainder, 0) + 0x8000
    return binary.from_rows(rows)


def _not_a_number() -> BadRecord:
    return BadRecord("NaN cannot be ordered, so it cannot be in a key; yield None in its place")
