"""Column types, and how values that text has no form for are spelled in it."""

import json
import re
import reprlib
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.shuffle.columns import NATIVE_TYPES, BadRecord

#: What Arrow raises for a value that does not fit.
MISFITS = (pa.ArrowException, ValueError, TypeError, OverflowError)
INSTANT = pa.timestamp("us", "UTC")
NARROW_DIGITS_MAX = 18

_NAMED = {
    **NATIVE_TYPES,
    time: pa.time64("us"),
    datetime: pa.timestamp("us"),
    "timestamptz": INSTANT,
}
_DECIMAL = re.compile(r"decimal\((\d+), *(\d+)\)")
_DECIMAL128_DIGITS = 38
_HEX_PREFIX = "\\x"  # As PostgreSQL writes bytes.


def arrow_type(declared: Any) -> pa.DataType:
    if isinstance(declared, pa.DataType):
        return declared
    try:
        if declared in _NAMED:
            return _NAMED[declared]
        if digits := _DECIMAL.fullmatch(declared):
            return decimal_type(int(digits[1]), int(digits[2]))
        return pa.type_for_alias(declared)
    except MISFITS:
        raise InvalidRequest(
            f"{declared!r} is not a column type; use str, int, float, bool, bytes, date, time, "
            'datetime, "timestamptz", "decimal(12,2)" or an Arrow type'
        ) from None


def is_narrow_decimal(kind: pa.DataType) -> bool:
    """Whether it is a decimal that fits 64 bits."""
    return bool(pa.types.is_decimal128(kind) and kind.precision <= NARROW_DIGITS_MAX)


def decimal_type(precision: int, scale: int) -> pa.DataType:
    return (pa.decimal128 if precision <= _DECIMAL128_DIGITS else pa.decimal256)(precision, scale)


def converted(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises one of `MISFITS` rather than lose anything. Text is parsed."""
    if column.type == kind:
        return column
    if column.type == pa.string() and kind == pa.binary():
        return pa.array(_each(_from_hex, column), kind)
    if column.type == pa.string() and pa.types.is_time(kind):
        return pa.array(_each(time.fromisoformat, column), kind)
    if pa.types.is_decimal(kind) and not pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # A direct cast would round a float.
    if pa.types.is_timestamp(column.type) and kind != pa.string():
        keeps_all = pa.types.is_timestamp(kind) and bool(kind.tz) == bool(column.type.tz)
        if not keeps_all:
            raise ValueError(f"they are of {column.type}")
    if extra := _field_paths(column.type) - _field_paths(kind):
        raise ValueError(f"there is no place for {'.'.join(min(extra))}")
    return column.cast(kind)


def column_of(name: str, items: Sequence[Any], kind: pa.DataType | None = None) -> pa.Array:
    try:
        if kind is not None and pa.types.is_map(kind):
            return pa.array(items, kind)
        _refuse_mixtures(items)
        column = pa.array(items)
        return column if kind is None else converted(column, kind)
    except MISFITS as error:
        wanted = "of one type" if kind is None else kind
        raise BadRecord(f"the values of the column {name!r} are not {wanted}: {error}") from None


def spelled(column: pa.Array) -> pa.Array:
    """As a column that Arrow's CSV writer takes, and that `converted` or a database reads back."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return spelled(column.dictionary_decode())
    if pa.types.is_nested(kind):
        spell: Callable[[Any], str] = to_json
    elif "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        spell = spell_value
    elif kind == INSTANT:  # The same text as Arrow's, which looks the zone up for each value.
        return pc.binary_join_element_wise(utc_text(column), "Z", "")
    elif pa.types.is_duration(kind):
        return pc.binary_join_element_wise(column.cast(pa.string()), kind.unit, "")
    else:
        return column
    return pa.array(_each(spell, column), pa.string())


def utc_text(times: pa.Array) -> pa.Array:
    """Such as `2027-01-02 03:04:05.000000`."""
    return times.cast(pa.timestamp("us")).cast(pa.string())


def spell_value(item: Any) -> str:
    if isinstance(item, str | Decimal | UUID):
        return format(item, "f") if isinstance(item, Decimal) else str(item)
    if isinstance(item, bytes):
        return _HEX_PREFIX + item.hex()
    if isinstance(item, date | time):
        return item.isoformat()
    raise BadRecord(f"{reprlib.repr(item)} has no form in text; convert it first")


def _plain(item: Any) -> Any:
    return item.tolist() if hasattr(item, "tolist") else spell_value(item)  # As numpy's have.


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def _field_paths(kind: pa.DataType) -> set[tuple[str, ...]]:
    """A cast drops the fields that its target lacks."""
    fields = [kind.field(index) for index in range(kind.num_fields)]
    if not pa.types.is_struct(kind):
        return {path for field in fields for path in _field_paths(field.type)}
    return {(field.name, *path) for field in fields for path in {(), *_field_paths(field.type)}}


def _each(convert: Callable[[Any], Any], column: pa.Array) -> list[Any]:
    return [None if item is None else convert(item) for item in column.to_pylist()]


def _from_hex(text: str) -> bytes:
    if not text.startswith(_HEX_PREFIX):
        raise ValueError(f"bytes are written as {_HEX_PREFIX}00ff, not {reprlib.repr(text)}")
    return bytes.fromhex(text.removeprefix(_HEX_PREFIX))


def _refuse_mixtures(items: Sequence[Any]) -> None:
    """Arrow would make one kind of these without a word."""
    kinds = set(map(type, items))
    if {str, bytes} <= kinds or {date, datetime} <= kinds:
        raise ValueError("they mix text with bytes, or dates with times")
    if datetime in kinds and len({item.tzinfo is None for item in items if item}) > 1:
        raise ValueError("only some of the times have a zone")
