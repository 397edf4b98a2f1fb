"""What a `DatabaseInput` reads, and its division into ranges.

The first range and the last are open, and the first has the NULLs. So whatever the bounds are,
every row is in exactly one.
"""

import json
import zlib
from collections.abc import Generator
from datetime import date
from decimal import Decimal
from itertools import pairwise
from math import isfinite
from operator import floordiv, truediv
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import sqlalchemy as sa

from howdah.common.errors import InvalidRequest
from howdah.transfer.database.drivers import driver_for

if TYPE_CHECKING:
    from howdah.transfer.database.formats import DatabaseInput


class Selection:
    def __init__(self, connection: sa.Connection, source: DatabaseInput) -> None:
        if (source.table is None) == (source.query is None):
            raise InvalidRequest("give either a table or a query")
        if source.connections < 1:
            raise InvalidRequest(f"at least one connection is needed, not {source.connections}")
        if not source.check_column and (source.after, source.until) != (None, None):
            raise InvalidRequest("a last value needs a check column")
        self._connection = connection
        self._source = source
        self._driver = driver_for(connection)
        self._relation: sa.FromClause
        if source.table is None:
            query = str(source.query).strip().removesuffix(";")
            self._relation = _verbatim(query).columns().subquery("query")
        else:
            self._relation = sa.table(source.table, schema=source.schema)
        self._available = self._driver.types(self._relation)
        names = [self._column(name).name for name in source.columns or self._available]
        self.types = {name: self._available[name] for name in names}
        self._name = source.table or "query"
        # Each task finds the columns anew, and all must find those that the ranges were made for.
        self._columns_crc = zlib.crc32(str([*map(str, self.types.values()), *names]).encode())

    def ranges(self, count: int) -> list[str]:
        """At most that many. Each is JSON: the table, the column, its two bounds, whether it
        has the NULLs, and a checksum of the columns."""
        key = self._primary_key()
        name = self._source.split_by or key
        bounds = self._bounds(self._column(name), count) if name else []
        # To ask for NULLs as well would keep the database from using its index.
        is_nullable = name != key or self._connection.dialect.name == "sqlite"
        return [
            json.dumps(
                [self._name, name, low, high, is_nullable and low is None, self._columns_crc],
                default=str,
            )
            for low, high in pairwise([None, *bounds, None])
        ]

    def read(self, named_range: str) -> Generator[pa.RecordBatch]:
        _, name, low, high, has_nulls, columns_crc = json.loads(named_range)
        if columns_crc != self._columns_crc:
            raise InvalidRequest(
                f"the columns of {self._name} changed while the job ran; run it again"
            )
        select = self._select(*map(self._column, self.types))
        if low is not None:
            select = select.where(self._column(name) >= _untyped(low))
        if high is not None:
            below = self._column(name) < _untyped(high)
            select = select.where(below | self._column(name).is_(None) if has_nulls else below)
        return self._driver.read(select, self.types)

    def newest(self) -> Any:
        """The check column's highest value. None if there are no rows."""
        checked = self._column(str(self._source.check_column))
        some = self._connection.execute(self._select(checked).limit(1)).first()
        newest = self._connection.scalar(self._select(sa.func.max(checked)))
        if some and newest is None:
            raise InvalidRequest(f"the check column {checked.name!r} has only NULLs; give another")
        return newest

    def _comparable(self, column: sa.ColumnClause[Any], value: Any) -> Any:
        """A value of the check column, in the form in which the database finds it equal."""
        dialect = self._connection.dialect.name
        if dialect == "postgresql" and isinstance(value, float):
            return str(value)  # As a number, 0.1 is less than a `real` of 0.1.
        if dialect != "sqlite" or not isinstance(value, str):
            return value
        # SQLite would hold a number that came as text to be above every number.
        some = sa.select(column).select_from(self._relation).where(column.is_not(None)).limit(1)
        if not isinstance(self._connection.scalar(some), int | float):
            return value
        try:
            return int(value) if value.removeprefix("-").isdecimal() else float(value)
        except ValueError:
            raise InvalidRequest(f"{column.name} holds numbers, unlike {value!r}") from None

    def _select(self, *columns: Any) -> sa.Select[Any]:
        source = self._source
        select = sa.select(*columns).select_from(self._relation)
        if source.where:
            select = select.where(_verbatim(f"({source.where}\n)"))
        if source.check_column:
            checked = self._column(source.check_column)
            if source.after is not None:
                select = select.where(checked > _untyped(self._comparable(checked, source.after)))
            if source.until is not None:  # A first import takes the NULLs too.
                within = checked <= _untyped(self._comparable(checked, source.until))
                select = select.where(within | checked.is_(None))
        return select

    def _column(self, name: str) -> sa.ColumnClause[Any]:
        if name not in self._available:
            raise InvalidRequest(f"there is no column {name!r} among {list(self._available)}")
        return sa.column(name)

    def _primary_key(self) -> str | None:
        if self._source.table is None:
            return None
        key = sa.inspect(self._connection).get_pk_constraint(
            self._source.table, self._source.schema
        )
        return next(iter(key["constrained_columns"]), None)

    def _bounds(self, column: sa.ColumnClause[Any], count: int) -> list[Any]:
        """In the database's order: at even distances for numbers and times, and else by rank."""
        ordered = self._select(column).where(column.is_not(None))
        low, high = (
            self._connection.scalar(ordered.order_by(order).limit(1))
            for order in (column, column.desc())
        )
        if low == high or isinstance(low, bytes) or isinstance(high, bytes):
            return []
        if _are_measurable(low, high):
            divide = floordiv if type(low) is int else truediv
            bounds = [low + divide((high - low) * index, count) for index in range(1, count)]
        else:
            rows = self._connection.scalar(ordered.with_only_columns(sa.func.count())) or 0
            ranked = ordered.order_by(column).limit(1)
            bounds = [
                self._connection.scalar(ranked.offset(rows * index // count))
                for index in range(1, count)
            ]
        return [bound for bound in dict.fromkeys(bounds) if bound not in (low, None)]


def _are_measurable(low: Any, high: Any) -> bool:
    if type(low) is not type(high):
        return False
    return isinstance(low, date) or (type(low) in (int, float, Decimal) and isfinite(high - low))


def _untyped(value: Any) -> sa.BindParameter[Any]:
    """The database reads it as the type of the column that it is compared with."""
    return sa.bindparam(None, value, type_=sa.types.NullType())


def _verbatim(sql: str) -> sa.TextClause:
    """A colon is no parameter, and a last comment ends."""
    return sa.text(sql.replace(":", r"\:") + "\n")
