"""From a job's keys and values to rows, and from rows to one schema for a file."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa

from howdah.mapreduce.formats.base import Writer
from howdah.mapreduce.formats.tables.reading import batch_of
from howdah.mapreduce.formats.tables.values import MISFITS, arrow_type, converted
from howdah.mapreduce.shuffle.columns import PICKLES, BadRecord, to_objects, tuple_class

if TYPE_CHECKING:
    from howdah.mapreduce.formats.tables.declared import Columns

type Rows = pa.RecordBatch | list[dict[str, Any]]

_SAMPLE_BYTES = 16 * 1024**2  # Of rows that are held back, so that the schema suits them all.
_DECIMAL_DIGITS = 38
_DECLARE = "declare the output's columns, as in columns={'name': str, 'total': float}"


class Layout:
    """An output's `columns`."""

    def __init__(self, columns: Columns) -> None:
        if isinstance(columns, pa.Schema):
            columns = dict(zip(columns.names, columns.types, strict=True))
        self.names = list(columns or ())
        self.types: dict[str, pa.DataType] = {}
        if isinstance(columns, Mapping):
            self.types = {name: arrow_type(kind) for name, kind in columns.items()}

    def rows(self, keys: pa.Array, values: pa.Array | pa.RecordBatch) -> Rows:
        """As columns where they came as such."""
        if isinstance(values, pa.RecordBatch):
            return values
        if pa.types.is_struct(values.type) and (kind := tuple_class(values.type)) is not tuple:
            return [dict(zip(kind._fields, row, strict=True)) for row in to_objects(values)]
        if all(map(_is_flat, (keys, values))):
            sides = [
                side.flatten() if pa.types.is_struct(side.type) else [side]
                for side in (keys, values)
            ]
            names, fields = self._named(keys.null_count == len(keys), *sides)
            return pa.record_batch(fields, names)
        return list(map(self._row, to_objects(keys), to_objects(values), strict=True))

    def batch(self, keys: pa.Array, values: pa.Array | pa.RecordBatch) -> pa.RecordBatch:
        rows = self.rows(keys, values)
        return batch_of(rows, self.types) if isinstance(rows, list) else rows

    def _row(self, key: Any, value: Any) -> dict[str, Any]:
        if isinstance(value, dict) or hasattr(value, "_asdict"):
            row = value if isinstance(value, dict) else value._asdict()
            if not all(isinstance(name, str) for name in row):
                raise BadRecord(f"the names of a row's columns must be text, not {list(row)}")
            return row
        sides = (list(side) if isinstance(side, tuple) else [side] for side in (key, value))
        return dict(zip(*self._named(key is None, *sides), strict=True))

    def _named(
        self, lacks_key: bool, key: list[Any], value: list[Any]
    ) -> tuple[list[str], list[Any]]:
        """The names, and the fields. A key of None has a column only if one is declared for it."""
        if lacks_key and len(self.names) != len(key) + len(value):
            key = []
        usual = [
            f"{side}_{index}" if len(fields) > 1 else side
            for side, fields in (("key", key), ("value", value))
            for index in range(len(fields))
        ]
        if self.names and len(self.names) != len(usual):
            raise BadRecord(f"a key and value have {len(usual)} fields, for columns {self.names}")
        return self.names or usual, key + value


class SchemaWriter(Writer):
    """For a file whose rows all have the same columns and, if `needs_types`, the same types."""

    def __init__(self, file: BinaryIO, columns: Columns, *, needs_types: bool = True) -> None:
        super().__init__(file)
        self.layout = Layout(columns)
        self._needs_types = needs_types
        self._schema: pa.Schema | None = None
        self._sample: list[pa.RecordBatch] = []
        self._sample_bytes = 0

    def begin(self, schema: pa.Schema) -> None:
        raise NotImplementedError

    def write_rows(self, rows: pa.RecordBatch) -> None:
        raise NotImplementedError

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        self._sample.append(rows := self.layout.batch(keys, values))
        self._sample_bytes += rows.nbytes + len(rows)
        if self._schema is not None or self.layout.types or self._sample_bytes > _SAMPLE_BYTES:
            self._drain()

    def spill(self) -> None:
        if self._sample:
            self._drain()

    def finish(self) -> None:
        self._drain()

    def _drain(self) -> None:
        if self._schema is None:
            self._schema = self._settled()
            self.begin(self._schema)
        sample, self._sample = self._sample, []
        for rows in sample:
            self.write_rows(self._conformed(rows, self._schema))

    def _settled(self) -> pa.Schema:
        if self.layout.types:
            return pa.schema(self.layout.types)
        schemas = [pa.schema(dict.fromkeys(self.layout.names, pa.null()))]
        for rows in self._sample:
            kinds = rows.schema.types if self._needs_types else [pa.null()] * rows.num_columns
            schemas.append(pa.schema(zip(rows.column_names, map(_roomy, kinds), strict=True)))
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except MISFITS as error:
            raise BadRecord(f"the rows differ in their types ({error}); {_DECLARE}") from None
        return pa.schema(map(schema.field, self.layout.names or schema.names))

    def _conformed(self, rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        if rows.schema == schema:
            return rows
        given = set(rows.column_names)
        if extra := given - set(schema.names):
            raise BadRecord(
                f"a row has {min(extra)!r}, but the file has {schema.names}; {_DECLARE}"
            )
        columns = []
        for field in schema:
            column = rows[field.name] if field.name in given else pa.nulls(len(rows))
            try:
                is_free = not self._needs_types and not self.layout.types
                columns.append(column if is_free else converted(column, field.type))
            except MISFITS as error:
                problem = f"the column {field.name!r} is of {field.type}, and a row is not"
                raise BadRecord(f"{problem} ({error}); {_DECLARE}") from None
        return pa.record_batch(columns, schema.names)


def _is_flat(column: pa.Array) -> bool:
    fields = column.flatten() if pa.types.is_struct(column.type) else [column]
    return not any(each.type == PICKLES or pa.types.is_struct(each.type) for each in fields)


def _roomy(kind: pa.DataType) -> pa.DataType:
    """Later decimals may have more digits than those seen."""
    return pa.decimal128(_DECIMAL_DIGITS, kind.scale) if pa.types.is_decimal128(kind) else kind
