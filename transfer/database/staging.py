"""The table in which an export's rows wait, until one transaction moves them all.

It has the target's columns without their constraints, and a tag. The tag names the attempt that
wrote a row, so that only the winners' rows move, and the columns that the row gave, so that the
others keep their defaults. Each attempt begins with a row of no columns, so that a table which
somebody has emptied is not taken for an attempt without rows. One more row is a ticket, which the
transaction turns into a receipt. Whoever finds that knows that the rows have moved.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import sqlalchemy as sa

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.reading import batch_of
from howdah.mapreduce.formats.tables.values import to_json
from howdah.transfer.database.drivers import driver_for

if TYPE_CHECKING:
    from howdah.mapreduce.formats.tables.writing import Rows
    from howdah.transfer.database.formats import DatabaseOutput
    from howdah.transfer.database.generic import Declared

_TAG = "howdah_tag"
_TAG_LENGTH_MAX = 600
_TICKET, _RECEIPT = "ticket", "receipt"


class Stage:
    def __init__(self, connection: sa.Connection, output: DatabaseOutput, job_id: str) -> None:
        self._connection = connection
        self._output = output
        self._name = f"howdah_{job_id}"
        self._driver = driver_for(connection)

    @cached_property
    def _declared(self) -> Declared:
        return self._driver.declared(self._output.table, self._output.schema)

    @cached_property
    def _computed(self) -> set[str]:
        """The columns that the database works out from the others, whatever a row gives."""
        return {name for name, column in self._declared.items() if "computed" in column}

    @cached_property
    def _numbered(self) -> set[str]:
        """The identity columns that no update may change, and an insert only if it insists."""
        identities = ((name, column.get("identity")) for name, column in self._declared.items())
        return {name for name, identity in identities if identity and identity["always"]}

    @cached_property
    def _target(self) -> sa.TableClause:
        columns: Iterator[sa.ColumnClause[Any]] = map(sa.column, self._declared)
        return sa.table(self._output.table, *columns, schema=self._output.schema)

    @cached_property
    def _stage(self) -> sa.TableClause:
        columns: Iterator[sa.ColumnClause[Any]] = map(sa.column, [*self._declared, _TAG])
        return sa.table(self._name, *columns, schema=self._output.schema)

    def create(self) -> None:
        self._check_known(self._output.update_key)
        if not self._exists():
            tag = sa.cast(sa.null(), sa.String(_TAG_LENGTH_MAX)).label(_TAG)
            columns = map(self._driver.unconstrained, self._declared.values())
            shape = sa.select(*columns, tag).select_from(self._target).where(sa.false())
            self._connection.execute(shape.into(self._name, schema=self._output.schema))
        if not self._connection.scalar(sa.select(self._stage.c[_TAG]).limit(1)):
            self._connection.execute(self._stage.insert().values({_TAG: _TICKET}))
        self._connection.commit()

    def enrol(self, attempt_id: str) -> None:
        self._connection.execute(self._stage.insert().values({_TAG: attempt_id}))
        self._connection.commit()

    def add(self, attempt_id: str, rows: Rows) -> None:
        for batch in _alike(rows) if isinstance(rows, list) else [rows]:
            self._check_known(given := batch.column_names)
            if lacking := set(self._output.update_key) - set(given):
                raise InvalidRequest(f"a row lacks {min(lacking)!r}, which is in the update key")
            if set(given) <= self._computed:
                raise InvalidRequest(f"a row has only {given}, which the database computes itself")
            bits = sum(1 << index for index, name in enumerate(self._declared) if name in given)
            tags = pa.repeat(f"{attempt_id}/{bits:x}", len(batch))
            self._driver.write(self._stage, batch.append_column(_TAG, tags), self._declared)
        self._connection.commit()

    def publish(self, attempt_ids: Sequence[str]) -> None:
        tag, winners, found = self._stage.c[_TAG], set(attempt_ids), set()
        if self._exists():
            stamp = self._stage.update().where(tag == _TICKET).values({_TAG: _RECEIPT})
            has_ticket = self._connection.execute(stamp).rowcount
            found = set(self._connection.scalars(sa.select(tag).distinct()))
        if not found >= {_RECEIPT, *winners}:
            raise InvalidRequest(
                f"the table {self._name}, in which the rows waited, was dropped or emptied "
                "while the job ran; run it again"
            )
        if has_ticket:
            self._move([each for each in found if each.rpartition("/")[0] in winners])
            self._connection.commit()

    def drop(self) -> None:
        table = sa.Table(self._name, sa.MetaData(), schema=self._output.schema)
        table.drop(self._connection, checkfirst=True)
        self._connection.commit()

    def _move(self, tags: list[str]) -> None:
        stage, target, key = self._stage, self._target, self._output.update_key
        matching = [target.c[name] == stage.c[name] for name in key]
        is_new = ~sa.exists().where(*matching).correlate(stage) if key else sa.true()
        if key:
            self._check_keys(stage.c[_TAG].in_(tags), is_new)
        by_columns: dict[int, list[str]] = {}
        for tag in tags:
            by_columns.setdefault(int(tag.partition("/")[2], 16), []).append(tag)
        for bits, alike in by_columns.items():
            given = (name for index, name in enumerate(self._declared) if bits >> index & 1)
            names = [name for name in given if name not in self._computed]
            is_ours, kept = stage.c[_TAG].in_(alike), {*key, *self._numbered}
            if key and (changes := {name: stage.c[name] for name in names if name not in kept}):
                self._connection.execute(target.update().values(changes).where(is_ours, *matching))
            if not key or self._output.insert_missing:
                select = self._driver.with_own_ids if self._numbered else sa.select
                rows = select(*(stage.c[name] for name in names)).where(is_ours, is_new)
                self._connection.execute(target.insert().from_select(names, rows))

    def _check_keys(self, is_ours: sa.ColumnElement[bool], is_new: sa.ColumnElement[bool]) -> None:
        key = [self._stage.c[name] for name in self._output.update_key]
        keys = sa.select(*key).where(is_ours).limit(1)
        if row := self._connection.execute(keys.group_by(*key).having(sa.func.count() > 1)).first():
            raise InvalidRequest(f"several rows have the key {row._asdict()}; nothing was changed")
        if self._output.insert_missing:
            return
        if row := self._connection.execute(keys.where(is_new)).first():
            raise InvalidRequest(
                f"{self._output.table} has no row with the key {row._asdict()}; nothing was "
                "changed. To add such rows, use --insert-missing, or insert_missing=True"
            )

    def _check_known(self, names: Sequence[str]) -> None:
        if unknown := [name for name in names if name not in self._declared]:
            raise InvalidRequest(
                f"{self._output.table} has no column {unknown[0]!r}; it has {list(self._declared)}"
            )

    def _exists(self) -> bool:
        return sa.inspect(self._connection).has_table(self._name, self._output.schema)


def _alike(rows: list[dict[str, Any]]) -> list[pa.RecordBatch]:
    """A batch for each set of columns. What is nested is JSON, since its shape may vary."""
    groups: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in rows:
        if not row:
            raise InvalidRequest("a row has no columns")
        flat = {name: to_json(v) if isinstance(v, dict | list) else v for name, v in row.items()}
        groups.setdefault(tuple(row), []).append(flat)
    return list(map(batch_of, groups.values()))
