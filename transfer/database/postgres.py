"""Moves PostgreSQL's rows by COPY, with no Python for each of them.

They come in the binary format: a count of fields, and then each field's length and bytes. The
server sends each row as a message, so where rows start is known, and numpy takes one column at a
time from all of them. Types that Arrow lacks come as text, which the server takes back unchanged.
"""

from __future__ import annotations

import io
from collections.abc import Generator, Iterator
from datetime import date, datetime
from functools import partial
from itertools import accumulate, takewhile
from operator import itemgetter
from typing import Any

import numpy as np
import psycopg
import pyarrow as pa
import sqlalchemy as sa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.csv import as_csv
from howdah.mapreduce.formats.tables.values import INSTANT, MISFITS, decimal_type
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.binary import Vector
from howdah.transfer.database.generic import Driver, Types, none_of, unique

_BATCH_BYTES = 1024**2
_HEADER_BYTES = 19  # It shares a message with the first row.
_COUNT_BYTES = 2  # The last message is a count alone.
_END = (-1, b"")
_DECIMAL_DIGITS_MAX = 76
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
    pa.timestamp("us"): (datetime(2000, 1, 1), datetime.min, datetime.max),
    INSTANT: (datetime(2000, 1, 1), datetime.min, datetime.max),
}


class PostgresDriver(Driver):
    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._raw: Any = connection.connection.driver_connection
        # So that text means the same whatever the server's own settings are.
        connection.exec_driver_sql("SET TIME ZONE 'UTC'; SET DateStyle = ISO")

    def types(self, relation: sa.FromClause, declared: dict[str, Any]) -> Types:
        described = self._raw.execute(self._sql(none_of(relation))).description
        names = unique([column.name for column in described])
        return dict(zip(names, map(_arrow_type, described), strict=True))

    def read(self, select: sa.Select[Any], types: Types) -> Generator[pa.RecordBatch]:
        columns = [
            column if kind in _TYPES.values() else sa.cast(column, sa.Text)
            for column, kind in zip(select.selected_columns, types.values(), strict=True)
        ]
        query = self._sql(select.with_only_columns(*columns))
        server = self._raw.pgconn
        self._expect(server.exec_(f"COPY ({query}) TO STDOUT BINARY".encode()), "COPY_OUT")
        messages = map(itemgetter(1), iter(partial(server.get_copy_data, 0), _END))
        try:
            for data, starts in _batches(messages):
                yield _decoded(data, starts, types)
            self._expect(server.get_result(), "COMMAND_OK")  # It may have failed half-way.
        except BaseException:
            self.connection.invalidate()  # In the middle of a COPY, it cannot even roll back.
            raise
        server.get_result()

    def write(self, table: sa.TableClause, rows: pa.RecordBatch, declared: dict[str, Any]) -> None:
        names = map(psycopg.sql.Identifier, rows.column_names)
        statement = psycopg.sql.SQL("COPY {} ({}) FROM STDIN CSV").format(
            psycopg.sql.Identifier(*filter(None, [table.schema, table.name])),
            psycopg.sql.SQL(",").join(names),
        )
        if not self.connection.in_transaction():
            self.connection.begin()
        with self._raw.cursor().copy(statement) as copy:
            copy.write(as_csv(rows).cast("B"))

    def _sql(self, select: sa.Select[Any]) -> str:
        """COPY takes no parameters, so psycopg quotes them."""
        compiled = select.compile(self.connection)
        return psycopg.ClientCursor(self._raw).mogrify(str(compiled), compiled.params)

    @staticmethod
    def _expect(result: Any, status: str) -> None:
        if result.status != psycopg.pq.ExecStatus[status]:
            raise psycopg.errors.error_from_result(result)


def _arrow_type(column: psycopg.Column) -> pa.DataType:
    info = psycopg.postgres.types.get(column.type_code)
    name = info.name if info and info.oid == column.type_code else ""  # Not an array of them.
    precision, scale = column.precision or 0, column.scale or 0
    if name == "numeric" and precision and 0 <= scale <= precision <= _DECIMAL_DIGITS_MAX:
        return decimal_type(precision, scale)
    return _TYPES.get(name, pa.string())


def _batches(messages: Iterator[memoryview]) -> Iterator[tuple[bytes, Vector]]:
    """Rows end to end, and where each starts."""
    first = _HEADER_BYTES
    while True:
        buffer = io.BytesIO()
        ends = takewhile(_BATCH_BYTES.__gt__, accumulate(map(buffer.write, messages)))
        starts = np.append(first, np.fromiter(ends, np.int64))
        if not (size := buffer.tell()):
            return
        buffer.write(bytes(8))  # A NULL is read as if it had a value.
        if len(starts := starts[starts < size - _COUNT_BYTES]):
            yield buffer.getvalue(), starts
        first = 0


def _decoded(data: bytes, starts: Vector, types: Types) -> pa.RecordBatch:
    columns, positions = {}, starts + _COUNT_BYTES
    for name, kind in types.items():
        lengths = _numbers(data, positions, "i4")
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


def _column(data: bytes, starts: Vector, ends: Vector, is_null: Vector, kind: Any) -> pa.Array:
    mask = is_null if is_null.any() else None
    if kind == pa.bool_():
        return pa.array(_numbers(data, starts, "u1") > 0, mask=mask)
    if kind in _TYPES.values() and kind != pa.binary():
        code = f"{'f' if pa.types.is_floating(kind) else 'i'}{kind.byte_width}"
        numbers = _numbers(data, starts, code)
        if kind in _CALENDARS:
            epoch, first, last = (pa.scalar(moment, kind).value for moment in _CALENDARS[kind])
            if (((numbers < first - epoch) | (numbers > last - epoch)) & ~is_null).any():
                raise ValueError("a year is not from 1 to 9999")
            numbers += epoch
        return pa.array(numbers, mask=mask).view(kind)
    # Every second item of this array is a value, and the others are what lies between them.
    raw = pa.binary() if kind == pa.binary() else pa.string()
    stripes = binary.from_parts(np.column_stack([starts, ends]).ravel(), data, raw)
    return stripes.take(pa.array(np.arange(0, 2 * len(starts), 2), mask=mask)).cast(kind)


def _numbers(data: bytes, positions: Vector, code: str) -> Vector:
    width = np.dtype(code).itemsize
    everywhere = np.ndarray(len(data) - width + 1, f">{code}", data, strides=(1,))
    return everywhere[positions].astype(code)
