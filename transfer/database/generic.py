"""Moves rows through any of SQLAlchemy's drivers, one Python object for each value."""

import warnings
from collections.abc import Generator, Sequence
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import sqlalchemy as sa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.values import (
    INSTANT,
    arrow_type,
    column_of,
    decimal_type,
    spell_value,
    spelled,
)

if TYPE_CHECKING:
    from sqlalchemy.engine.interfaces import ReflectedColumn

type Declared = dict[str, ReflectedColumn]
#: By column, in order. None leaves a type to the values.
Types = dict[str, pa.DataType | None]

_BATCH_BYTES = 4 * 1024**2
_BATCH_ROWS_MAX = 8192


class Driver:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._is_sqlite = connection.dialect.name == "sqlite"

    def declared(self, table: str, schema: str | None) -> Declared:
        """A table's or a view's columns."""
        try:
            # It warns of each type that it does not know, such as `point`. Those move as they are.
            with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
                columns = sa.inspect(self.connection).get_columns(table, schema)
        except sa.exc.NoSuchTableError:
            raise no_table(table) from None
        return {column["name"]: column for column in columns}

    def types(self, relation: sa.FromClause) -> Types:
        declared = {}
        if isinstance(relation, sa.TableClause):
            declared = self.declared(relation.name, relation.schema)
        names = unique(list(self.connection.execute(none_of(relation)).keys()))
        return {name: self._arrow_type(declared[name]) if declared else None for name in names}

    def read(self, select: sa.Select[Any], types: Types) -> Generator[pa.RecordBatch]:
        result = self.connection.execute(select, execution_options={"stream_results": True})
        count = 1  # A row may be large.
        while rows := result.fetchmany(count):
            columns = zip(types.items(), zip(*rows, strict=True), strict=True)
            batch = pa.record_batch({n: _column(n, items, kind) for (n, kind), items in columns})
            yield batch
            count = min(count * _BATCH_BYTES // (batch.nbytes + 1) + 1, 4 * count, _BATCH_ROWS_MAX)

    def write(self, table: sa.TableClause, rows: pa.RecordBatch, declared: Declared) -> None:
        names = rows.column_names
        columns = [self._bindable(name, rows[name], declared.get(name)) for name in names]
        records = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
        self.connection.execute(table.insert(), records)

    def unconstrained(self, column: ReflectedColumn) -> sa.ColumnElement[Any]:
        """A table that is made from this takes any value of the column's type, and NULL."""
        return sa.column(column["name"])

    def with_own_ids(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        """Rows to insert, whose values stand though the database would number them itself."""
        return sa.select(*columns)

    def _bindable(self, name: str, column: pa.Array, declared: ReflectedColumn | None) -> list[Any]:
        kind = column.type
        if kind == pa.string() and declared is not None:
            if (wanted := self._arrow_type(declared)) in (pa.binary(), pa.bool_()):
                column = column_of(name, column.to_pylist(), wanted)
        elif pa.types.is_nested(kind) or (self._is_sqlite and pa.types.is_decimal(kind)):
            column = spelled(column).cast(pa.string())
        items: list[Any] = column.to_pylist()
        if self._is_sqlite and pa.types.is_temporal(kind):
            return [None if item is None else str(item) for item in items]
        return items

    def _arrow_type(self, column: ReflectedColumn) -> pa.DataType | None:
        declared: Any = column["type"]
        if isinstance(declared, sa.types.NullType):
            return None
        if isinstance(declared, sa.Float):
            return pa.float64()
        if isinstance(declared, sa.Numeric):
            digits = declared.precision, declared.scale or 0
            return decimal_type(digits[0], digits[1]) if digits[0] else pa.string()
        try:
            kind = declared.python_type
        except NotImplementedError:
            return pa.string()
        if kind in (date, time, datetime) and not self._is_sqlite:  # There they are any text.
            return INSTANT if kind is datetime and declared.timezone else arrow_type(kind)
        return arrow_type(kind if kind in (int, bool, bytes) else str)


def no_table(name: str) -> InvalidRequest:
    return InvalidRequest(
        f"there is no table {name!r}; its name is case-sensitive, "
        "and a schema is given apart from it"
    )


def none_of(relation: sa.FromClause) -> sa.Select[Any]:
    """All of its columns, and no row."""
    return sa.select(sa.text("*")).select_from(relation).where(sa.false())


def unique(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise InvalidRequest(f"two of the columns {names} have one name; rename one with AS")
    return names


def _column(name: str, items: Sequence[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is not None and (kind == pa.string() or pa.types.is_decimal(kind)):
        items = [item if item is None or type(item) is str else _text(item) for item in items]
    if kind == pa.bool_() and (others := set(items) - {0, 1, None}):  # SQLite stores anything.
        raise InvalidRequest(
            f"the boolean column {name!r} holds {others.pop()!r}; cast it in a query"
        )
    return column_of(name, items, kind)


def _text(item: Any) -> str:
    return spell_value(item) if isinstance(item, bytes) else str(item)
