"""Moves PostgreSQL's rows by COPY, and decodes them in bulk.

They come in the binary format, with each field's length before its bytes. Where rows start is
known, so numpy takes one column at a time from all of them. Types that Arrow lacks come as text,
which the server takes back unchanged.
"""

import json
from collections.abc import Generator
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

import numpy as np
import psycopg
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import DOMAIN
from sqlalchemy.ext.compiler import compiles

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.csv import as_csv
from howdah.mapreduce.formats.tables.values import (
    INSTANT,
    MISFITS,
    NARROW_DIGITS_MAX,
    decimal_type,
    is_narrow_decimal,
    spelled,
    to_json,
)
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.transfer.database.copy_stream import copied_rows, numbers
from howdah.transfer.database.generic import Declared, Driver, Types, no_table, none_of, unique

if TYPE_CHECKING:
    from sqlalchemy.engine.interfaces import ReflectedColumn

_DECIMAL_DIGITS_MAX = 76
_POWERS_OF_TEN = 10 ** np.arange(NARROW_DIGITS_MAX + 1)
_NEGATIVE = 0x4000
_RECODED = (
    "the query changes client_encoding, but text must come as UTF-8; leave that setting alone"
)
_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "time": pa.time64("us"),
    "timestamp": pa.timestamp("us"),
    "timestamptz": INSTANT,
    "bytea": pa.binary(),
}
#: The server's epoch, and the first and last moments that Python has, for each type.
_CALENDARS = {
    pa.date32(): (date(2000, 1, 1), date.min, date.max),
    pa.time64("us"): (time.min, time.min, time.max),
    pa.timestamp("us"): (datetime(2000, 1, 1), datetime.min, datetime.max),
    INSTANT: (datetime(2000, 1, 1), datetime.min, datetime.max),
}


class PostgresDriver(Driver):
    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._raw: Any = connection.connection.driver_connection
        # So that text means the same whatever the server's own settings are.
        connection.exec_driver_sql(
            "SET TIME ZONE 'UTC'; SET DateStyle = ISO; SET IntervalStyle = postgres; "
            "SET extra_float_digits = 3"
        )

    def types(self, relation: sa.FromClause) -> Types:
        try:
            described = self._raw.execute(self._sql(none_of(relation))).description
        except psycopg.errors.UndefinedTable:
            if isinstance(relation, sa.TableClause):
                raise no_table(relation.name) from None
            raise
        names = unique([column.name for column in described])
        return dict(zip(names, map(_arrow_type, described), strict=True))

    def read(self, select: sa.Select[Any], types: Types) -> Generator[pa.RecordBatch]:
        columns = [
            column
            if kind in _TYPES.values() or is_narrow_decimal(kind)
            else sa.cast(column, sa.Text)
            for column, kind in zip(select.selected_columns, types.values(), strict=True)
        ]
        query = self._sql(select.with_only_columns(*columns))
        try:
            for data, starts in copied_rows(self._raw.pgconn, query, len(columns)):
                yield _decoded(data, starts, types)
        except BaseException:
            self.connection.invalidate()  # In the middle of a COPY, it cannot even roll back.
            raise
        if self._raw.execute("SHOW client_encoding").fetchone() != ("UTF8",):
            raise InvalidRequest(_RECODED)  # Its text may have passed for UTF-8.

    def write(self, table: sa.TableClause, rows: pa.RecordBatch, declared: Declared) -> None:
        for index, name in enumerate(rows.column_names):
            if name in declared and isinstance(declared[name]["type"], sa.ARRAY):
                texts = spelled(rows[name]).cast(pa.string()).to_pylist()
                rows = rows.set_column(index, name, pa.array(map(_as_array, texts), pa.string()))
        names = map(psycopg.sql.Identifier, rows.column_names)
        statement = psycopg.sql.SQL("COPY {} ({}) FROM STDIN CSV").format(
            psycopg.sql.Identifier(*filter(None, [table.schema, table.name])),
            psycopg.sql.SQL(",").join(names),
        )
        if not self.connection.in_transaction():
            self.connection.begin()
        with self._raw.cursor().copy(statement) as copy:
            copy.write(as_csv(rows).cast("B"))

    def unconstrained(self, column: ReflectedColumn) -> sa.ColumnElement[Any]:
        """A domain brings its constraints along. Beside a NULL, it falls back to its base type."""
        plain = super().unconstrained(column)
        is_domain = isinstance(column["type"], DOMAIN)
        return sa.func.coalesce(plain, sa.null()).label(column["name"]) if is_domain else plain

    def with_own_ids(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return _Overriding(*columns)

    def _sql(self, select: sa.Select[Any]) -> str:
        """COPY takes no parameters, so psycopg quotes them."""
        compiled = select.compile(self.connection)
        return psycopg.ClientCursor(self._raw).mogrify(str(compiled), compiled.params)


class _Overriding(sa.Select[Any]):
    inherit_cache = True


@compiles(_Overriding)
def _spell_overriding(select: _Overriding, compiler: Any, **options: Any) -> str:
    return f"OVERRIDING SYSTEM VALUE {compiler.visit_select(select, **options)}"


def _as_array(text: str | None) -> str | None:
    """A list is spelled as JSON. Other text is left to the server, whose own arrays end in `}`."""
    if not text or not text.endswith("]"):
        return text
    try:
        # A float would round a decimal. But in an object, a number must stay a number.
        return _array_item(json.loads(text, parse_float=float if "{" in text else str))
    except json.JSONDecodeError:
        return text


def _array_item(item: Any) -> str:
    if isinstance(item, list):
        return "{" + ",".join(map(_array_item, item)) + "}"
    if item is None:
        return "NULL"
    text = item if isinstance(item, str) else to_json(item)
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _arrow_type(column: psycopg.Column) -> pa.DataType:
    info = psycopg.postgres.types.get(column.type_code)
    name = info.name if info and info.oid == column.type_code else ""  # Not an array of them.
    precision, scale = column.precision or 0, column.scale or 0
    if name == "numeric" and precision and 0 <= scale <= precision <= _DECIMAL_DIGITS_MAX:
        return decimal_type(precision, scale)
    return _TYPES.get(name, pa.string())


def _decoded(data: Vector, starts: Vector, types: Types) -> pa.RecordBatch:
    columns, positions = {}, starts
    for name, kind in types.items():
        lengths = numbers(data, positions, "i4")
        positions = positions + 4
        ends = positions + np.maximum(lengths, 0)
        try:
            columns[name] = _column(data, positions, ends, lengths < 0, kind)
        except MISFITS as error:
            raise InvalidRequest(
                f"the column {name!r} holds what {kind} cannot ({error}); "
                "cast it to text in a query"
            ) from None
        positions = ends
    return pa.record_batch(columns)


def _column(data: Vector, starts: Vector, ends: Vector, is_null: Vector, kind: Any) -> pa.Array:
    mask = is_null if is_null.any() else None
    if kind == pa.bool_():
        return pa.array(numbers(data, starts, "u1") > 0, mask=mask)
    if kind in _TYPES.values() and kind != pa.binary():
        code = f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.byte_width}"
        values = numbers(data, starts, code)
        if kind in _CALENDARS:
            epoch, first, last = (pa.scalar(moment, kind).value for moment in _CALENDARS[kind])
            if (((values < first - epoch) | (values > last - epoch)) & ~is_null).any():
                raise ValueError("years are from 1 to 9999, and hours from 0 to 23")
            values += epoch
        return pa.array(values, mask=mask).view(kind)
    if is_narrow_decimal(kind):
        unscaled = pa.array(_unscaled(data, starts, is_null, kind.scale), mask=mask)
        return unscaled.view(pa.decimal64(kind.precision, kind.scale)).cast(kind)
    # Every second item of this array is a value, and the others are what lies between them.
    stripes = binary.from_parts(np.column_stack([starts, ends]).ravel(), data, pa.binary())
    raw = stripes.take(pa.array(np.arange(0, 2 * len(starts), 2), mask=mask))
    return raw if kind == pa.binary() else _text(raw).cast(kind)


def _text(raw: pa.Array) -> pa.Array:
    try:
        return raw.cast(pa.string())
    except pa.ArrowInvalid:
        raise InvalidRequest(_RECODED) from None


def _unscaled(data: Vector, starts: Vector, is_null: Vector, scale: int) -> Vector:
    """A numeric is 16-bit numbers: count, weight, sign, scale, and then digits to base 10,000."""
    counts, weights, signs = (numbers(data, starts + at, "i2") * ~is_null for at in (0, 2, 4))
    if (signs & ~_NEGATIVE).any():
        raise ValueError("it is NaN")
    totals = np.zeros(len(starts), np.int64)
    for place in range(counts.max()):
        is_digit = place < counts
        digits = numbers(data, (starts + 8 + 2 * place) * is_digit, "i2") * is_digit
        exponents = 4 * (weights - place) + scale  # Below 0 only where the digit ends in zeros.
        up, down = (_POWERS_OF_TEN.take(way, mode="clip") for way in (exponents, -exponents))
        totals += digits * up // down
    return np.where(signs, -totals, totals)
