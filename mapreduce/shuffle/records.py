"""A batch of records in the shuffle, and the frame that stores it."""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from howdah.common.errors import HowdahError
from howdah.mapreduce.shuffle.binary import Vector, as_binary, drop_first_byte
from howdah.mapreduce.shuffle.columns import concatenate, decoded, row_bytes, to_objects

_HEADER = struct.Struct(">3sBIQ")  # The magic, the version, and the sizes of schema and batch.
_MAGIC = b"HSF"
_VERSION = 1


@dataclass(frozen=True, slots=True)
class Records:
    """Never empty. The shuffle orders by the bytes of `group` and `rank`, and carries the rest."""

    group: pa.Array  # Records with equal bytes here go to one call of the reducer.
    rank: pa.Array | None  # None if a group's records may stay as they come.
    keys: pa.Array | None  # None if `group` is the open encoding of only text, or only bytes.
    values: pa.Array
    has_surrogates: bool = False  # Whether the text that `group` encodes may not be UTF-8.

    def __len__(self) -> int:
        return len(self.group)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self._columns().values())

    def row_bytes(self) -> Vector | int:
        return sum(map(row_bytes, self._columns().values()))

    def key_column(self, rows: Vector | None = None) -> pa.Array:
        """The keys of these rows, or of all."""
        column = self.group if self.keys is None else self.keys
        column = column if rows is None else column.take(rows)
        if self.keys is not None:
            return column
        if not self._is_text():
            return drop_first_byte(column)
        texts = as_binary(column).view(pa.string())
        return decoded(texts, "surrogatepass") if self.has_surrogates else texts

    def position(self, row: int) -> tuple[bytes, bytes]:
        """Compares as the record does."""
        return self.group[row].as_py(), b"" if self.rank is None else self.rank[row].as_py()

    def take(self, rows: Vector) -> Records:
        indices = pa.array(rows)
        return self._each(lambda column: column.take(indices))

    def slice(self, start: int, end: int) -> Records:
        return self._each(lambda column: column[start:end])

    @staticmethod
    def concatenate(batches: Sequence[Records]) -> Records:
        if len(batches) == 1:
            return batches[0]
        implies_keys = Records._imply_keys(batches)
        return Records(
            concatenate([batch.group for batch in batches]),
            None if batches[0].rank is None else concatenate([batch.rank for batch in batches]),
            None if implies_keys else concatenate([batch.key_column() for batch in batches]),
            concatenate([batch.values for batch in batches]),
            implies_keys and any(it.has_surrogates or it.keys is not None for it in batches),
        )

    def to_frame(self) -> list[Any]:
        """Buffers to write one after the other."""
        batch = pa.record_batch(self._columns())
        schema, body = batch.schema.serialize(), batch.serialize()
        return [_HEADER.pack(_MAGIC, _VERSION, schema.size, body.size) + schema.to_pybytes(), body]

    @staticmethod
    def _imply_keys(batches: Sequence[Records]) -> bool:
        implied = [batch for batch in batches if batch.keys is None]
        others = [batch.keys for batch in batches if batch.keys is not None]
        are_text = {batch._is_text() for batch in implied}
        if not others:
            return len(are_text) == 1
        # Text with a surrogate comes as pickles. A little of it need not make pickles of the rest.
        is_mostly_text = are_text == {True} and sum(map(len, others)) < sum(map(len, implied))
        return is_mostly_text and all({*map(type, to_objects(keys))} == {str} for keys in others)

    def _is_text(self) -> bool:
        return bool(self.group[0].as_py() < b"\xf5")  # No tag is lower, and no UTF-8 as high.

    def _columns(self) -> dict[str, pa.Array]:
        group = "loose" if self.has_surrogates else "group"
        columns = {group: self.group, "rank": self.rank, "keys": self.keys, "values": self.values}
        return {name: column for name, column in columns.items() if column is not None}

    def _each(self, change: Callable[[pa.Array], pa.Array]) -> Records:
        return _from_columns({name: change(column) for name, column in self._columns().items()})


class Pile:
    """Batches waiting to be worked on as one."""

    def __init__(self) -> None:
        self._batches: list[Records] = []
        self.rows = 0
        self.nbytes = 0

    def add(self, records: Records) -> None:
        self._batches.append(records)
        self.rows += len(records)
        self.nbytes += records.nbytes

    def take_all(self) -> Records:
        batches, self._batches, self.rows, self.nbytes = self._batches, [], 0, 0
        return Records.concatenate(batches)


def read_frames(read: Callable[[int], Any]) -> Iterator[Records]:
    """`read(n)` gives the next n bytes, and fewer only at the end."""
    while header := read(_HEADER.size):
        magic, version, schema_bytes, body_bytes = _HEADER.unpack(_whole(header, _HEADER.size))
        if magic != _MAGIC:
            raise HowdahError("the shuffle's data is damaged: a frame has no header")
        if version != _VERSION:
            raise HowdahError(
                f"map output is in format {version}, a newer Howdah's; run one version on all nodes"
            )
        schema = pa.ipc.read_schema(_whole(read(schema_bytes), schema_bytes))
        batch = pa.ipc.read_record_batch(_whole(read(body_bytes), body_bytes), schema)
        yield _from_columns(dict(zip(schema.names, batch.columns, strict=True)))


def _whole(data: Any, size: int) -> pa.Buffer:
    if len(data) < size:
        raise HowdahError("the shuffle's data is damaged: a frame is cut short")
    return pa.py_buffer(data)


def _from_columns(columns: dict[str, pa.Array]) -> Records:
    name, group = next(iter(columns.items()))
    rank, keys = columns.get("rank"), columns.get("keys")
    return Records(group, rank, keys, columns["values"], has_surrogates=name == "loose")
