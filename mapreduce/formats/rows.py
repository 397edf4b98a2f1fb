"""Reads and writes fixed-length records, a chunk at a time."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from howdah.mapreduce.formats.base import Chunk, Writer
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.columns import BadRecord, is_bytes


class RowChunk(Chunk):
    has_exact_columns = True

    def __init__(self, data: bytes, offset: int, record_bytes: int, key_bytes: int) -> None:
        self.offsets = range(offset, offset + len(data), record_bytes)
        layout = [("key", f"V{key_bytes}"), ("value", f"V{record_bytes - key_bytes}")]
        self._rows = np.frombuffer(data, layout)

    def records(self) -> tuple[list[Any], list[Any]]:
        keys, values = self.columns()
        return keys.to_pylist(), values.to_pylist()

    def columns(self) -> tuple[pa.Array, pa.Array]:
        keys, values = self._rows["key"], self._rows["value"]
        return (
            binary.from_rows(keys) if keys.itemsize else pa.array(self.offsets, pa.int64()),
            binary.from_rows(values) if values.itemsize else pa.repeat(b"", len(values)),
        )


class RowWriter(Writer):
    def __init__(self, file: BinaryIO, record_bytes: int) -> None:
        super().__init__(file)
        self._record_bytes = record_bytes

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        parts = [column for column in (keys, values) if column.type != pa.null()]
        if not parts or not all(is_bytes(column.type) for column in parts):
            raise BadRecord("FixedLengthOutput takes keys and values that are bytes or None")
        joined = binary.join([part.fill_null(b"") if part.null_count else part for part in parts])
        offsets, data = binary.parts_of(joined)
        lengths = np.diff(offsets)
        if len(wrong := lengths[lengths != self._record_bytes]):
            raise BadRecord(f"a key and value make {wrong[0]} bytes, not {self._record_bytes}")
        self.file.write(data.data)
