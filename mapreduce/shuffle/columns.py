"""Python objects as Arrow columns, and back again with their types intact.

A column's Arrow type says how to read it. Objects of one simple type, None among them, are stored
natively. Tuples of one length are a struct. Anything else, or any mix, is a column of pickles.
"""

import pickle
import struct
from collections.abc import Sequence
from datetime import date
from functools import lru_cache, partial
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.shuffle.binary import Vector, as_binary, from_parts, parts_of

PICKLES = pa.large_binary()

NATIVE_TYPES: dict[Any, pa.DataType] = {
    str: pa.string(),
    bytes: pa.binary(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    date: pa.date32(),
}
_SMALL = frozenset({int, float, bool, NoneType, date})
_LEAVES = _SMALL | {str, bytes}
_PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError)
_OBJECT_BYTES = 48
_GLANCE_ROWS = 16
_WORD_BYTES_MAX = 20
_TUPLE_DEPTH_MAX = 8
_TUPLE_FIELDS_MAX = 64


class BadRecord(InvalidRequest):
    """The job yielded something that no attempt could ever shuffle or write."""


class Pickled(bytes):
    """An object as it was when it was yielded."""

    __slots__ = ()


def freeze(item: Any) -> tuple[Any, int]:
    """What stands for `item` whatever happens to it later, and roughly the bytes that holds."""
    kind = type(item)
    if kind is tuple:
        if size := tuple_bytes(item, 0):
            return item, size
    elif kind in _SMALL:
        return item, _OBJECT_BYTES
    elif (kind in _LEAVES or issubclass(kind, tuple)) and (size := _immutable_bytes(item, 0)):
        return item, size
    pickled = Pickled(_dumps(item))
    return pickled, len(pickled) + _OBJECT_BYTES


def to_column(items: Sequence[Any]) -> pa.Array:
    column = native_column(items)
    return _pickle_column(items) if column is None else column


def native_column(items: Sequence[Any], depth: int = 0) -> pa.Array | None:
    """None if no Arrow type holds exactly these objects."""
    if len({*map(type, items[:_GLANCE_ROWS]), NoneType}) > 2:
        return None
    kinds = set(map(type, items))
    if kinds <= {NoneType}:
        return pa.nulls(len(items))
    if kinds == {str} and (column := text_column(items)) is not None:
        return column
    if kinds == {int} or kinds == {float}:
        return _number_column(items)
    if len(kinds) == 1 and _is_plain_tuple(kind := type(items[0])):
        return _struct_column(items, kind, depth)
    kinds.discard(NoneType)
    if len(kinds) > 1 or (kind := kinds.pop()) not in NATIVE_TYPES:
        return None
    try:
        return pa.array(items, NATIVE_TYPES[kind], from_pandas=False)
    except OverflowError, UnicodeEncodeError:  # Past 64 bits, or an escaped surrogate.
        return None


def text_column(items: Sequence[Any]) -> pa.Array | None:
    """Several times faster than Arrow's conversion. None unless all is UTF-8 text without NUL."""
    try:
        joined = "\0".join(items).encode()
    except TypeError, UnicodeEncodeError:
        return None
    codes = np.frombuffer(joined, np.uint8)
    is_gap = codes == 0
    gaps = np.flatnonzero(is_gap)
    if len(gaps) != len(items) - 1:
        return None
    # numpy's cost is for each byte, and Python's for each gap.
    are_words = len(joined) < _WORD_BYTES_MAX * len(items)
    data = codes.compress(~is_gap) if are_words else joined.replace(b"\0", b"")
    offsets = np.arange(-1, len(items), dtype=np.int32)
    np.subtract(gaps, offsets[1:-1], out=offsets[1:-1])
    offsets[0], offsets[-1] = 0, len(data)
    return from_parts(offsets, data, pa.string())


def decoded(texts: pa.Array, errors: str) -> pa.Array:
    """The column for strings that may not be UTF-8. `errors` is as for `bytes.decode`."""
    if parts_of(texts)[1].max(initial=0) < 0x80:
        return texts
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raw = texts.view(pa.binary()).to_pylist()
        return to_column([None if text is None else text.decode(errors=errors) for text in raw])
    return texts


def constant_column(item: Any, rows: int) -> pa.Array:
    if item is None:
        return pa.nulls(rows)
    if type(item) is int and abs(item) < 2**63:
        return _repeated_integer(item, rows.bit_length())[:rows]
    return to_column([item]).take(np.zeros(rows, np.int32))


def to_objects(column: pa.Array) -> list[Any]:
    if column.type == PICKLES:
        return list(map(pickle.loads, column.to_pylist()))
    if pa.types.is_struct(column.type):
        rows = zip(*map(to_objects, column.flatten()), strict=True)
        kind = tuple_class(column.type)
        return list(rows if kind is tuple else map(partial(tuple.__new__, kind), rows))
    objects: list[Any] = column.to_pylist()
    return objects


def tuple_column(fields: Sequence[pa.Array], kind: type = tuple) -> pa.Array:
    """A named tuple's class is in the first field's name, and so is part of the column's type."""
    names = [str(position) for position in range(len(fields))]
    if kind is not tuple:
        names[0] = _name_of_class(kind)
    return pa.StructArray.from_arrays(fields, names)


def tuple_class(kind: pa.DataType) -> Any:
    name = kind.field(0).name
    return tuple if name == "0" else _class_of_name(name)


def concatenate(columns: Sequence[pa.Array]) -> pa.Array:
    """Columns that differ in type meet in one that loses nothing."""
    if len(columns) == 1:
        return columns[0]
    kinds = {column.type for column in columns}
    if len(kinds) == 1:
        return pa.concat_arrays(columns)
    if all(map(pa.types.is_struct, kinds)):
        shapes = {(tuple_class(kind), kind.num_fields) for kind in kinds}
        if len(shapes) == 1:
            fields = zip(*(column.flatten() for column in columns), strict=True)
            return tuple_column([concatenate(field) for field in fields], shapes.pop()[0])
    if all(map(is_bytes, kinds)):
        return pa.concat_arrays([as_binary(column) for column in columns])
    kinds.discard(pa.null())
    if len(kinds) == 1 and (kind := kinds.pop()) in NATIVE_TYPES.values():
        return pa.concat_arrays([column.cast(kind) for column in columns])
    return pa.concat_arrays([_as_pickles(column) for column in columns])


def is_bytes(kind: pa.DataType) -> bool:
    return bool(kind == pa.binary() or pa.types.is_fixed_size_binary(kind))


def row_bytes(column: pa.Array) -> Vector | int:
    """Roughly what each row takes; one number if they all take the same."""
    if pa.types.is_struct(column.type):
        return sum(map(row_bytes, column.flatten()))
    if column.type in (pa.string(), pa.binary(), PICKLES):
        return np.diff(parts_of(column)[0]) + 4
    return int(column.type.byte_width) if pa.types.is_fixed_size_binary(column.type) else 8


def _immutable_bytes(item: Any, depth: int) -> int:
    """0 for what might change."""
    kind = type(item)
    if kind is str or kind is bytes:
        return len(item) + _OBJECT_BYTES
    if kind in _SMALL:
        return _OBJECT_BYTES
    return tuple_bytes(item, depth) if depth < _TUPLE_DEPTH_MAX and _is_plain_tuple(kind) else 0


def tuple_bytes(item: tuple[Any, ...], depth: int) -> int:
    """0 if a field might change."""
    total = _OBJECT_BYTES * (len(item) + 1)
    for field in item:
        kind = type(field)
        if kind is str:
            total += len(field)
        elif kind is not int and kind not in _SMALL:
            if not (size := _immutable_bytes(field, depth + 1)):
                return 0
            total += size
    return total


def _is_plain_tuple(kind: Any) -> bool:
    """A tuple, or a named tuple that can hold nothing but its fields."""
    return kind is tuple or (
        issubclass(kind, tuple) and hasattr(kind, "_fields") and not kind.__dictoffset__
    )


@lru_cache(maxsize=4)
def _repeated_integer(integer: int, length_bits: int) -> pa.Array:
    return pa.array(np.full(1 << length_bits, integer, np.int64))


def _number_column(items: Sequence[Any]) -> pa.Array | None:
    code = "q" if type(items[0]) is int else "d"
    try:
        data = pa.py_buffer(struct.Struct(f"{len(items)}{code}").pack(*items))
    except struct.error:  # Past 64 bits.
        return None
    return pa.Array.from_buffers(NATIVE_TYPES[type(items[0])], len(items), [None, data])


def _struct_column(items: Sequence[Any], kind: type, depth: int) -> pa.Array | None:
    width = len(items[0])
    if not 0 < width <= _TUPLE_FIELDS_MAX or depth == _TUPLE_DEPTH_MAX:
        return None
    if len(set(map(len, items))) > 1:
        return None
    fields = [native_column(list(map(itemgetter(at), items)), depth + 1) for at in range(width)]
    return None if any(field is None for field in fields) else tuple_column(fields, kind)


def _as_pickles(column: pa.Array) -> pa.Array:
    if column.type == PICKLES:
        return column
    if column.type == pa.string() and not column.null_count:  # Most often keys, which repeat.
        encoded = column.dictionary_encode()
        return _pickle_column(encoded.dictionary.to_pylist()).take(encoded.indices)
    return _pickle_column(to_objects(column))


def _pickle_column(items: Sequence[Any]) -> pa.Array:
    dumps, protocol = pickle.dumps, pickle.HIGHEST_PROTOCOL
    try:
        pickles = [item if type(item) is Pickled else dumps(item, protocol) for item in items]
    except _PICKLING_ERRORS:
        pickles = [item if type(item) is Pickled else _dumps(item) for item in items]
    return pa.array(pickles, PICKLES)


def _dumps(item: Any) -> bytes:
    try:
        return pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
    except _PICKLING_ERRORS:
        from howdah.mapreduce.pickling import by_value  # Slower, but takes a notebook's classes.

        try:
            return by_value(item)
        except (pickle.PicklingError, TypeError) as error:
            raise BadRecord(f"keys and values must be picklable: {error}") from None


@lru_cache(maxsize=256)
def _name_of_class(kind: type) -> str:
    return _dumps(kind).hex()


@lru_cache(maxsize=256)
def _class_of_name(name: str) -> Any:
    return pickle.loads(bytes.fromhex(name))
