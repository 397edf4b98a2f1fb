"""Reads and writes Parquet. A row group belongs to the piece that holds its middle."""

import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from howdah.common.compression import Codec, Damaged
from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.base import Chunk, Piece
from howdah.mapreduce.formats.tables.reading import TableChunk
from howdah.mapreduce.formats.tables.values import is_narrow_decimal
from howdah.mapreduce.formats.tables.writing import SchemaWriter

if TYPE_CHECKING:
    from howdah.mapreduce.formats.tables.declared import Columns

_BATCH_ROWS_MAX = 64 * 1024
_BATCH_BYTES = 4 * 1024**2
_READ_BYTES = 1024**2  # For each column.
_GROUP_BYTES = 32 * 1024**2  # In memory.
_DICTIONARY_BYTES_MAX = 128 * 1024  # A column that outgrows this soon stops paying for hashing.
_SAMPLE_ROWS = _DICTIONARY_BYTES_MAX // 8
_CODECS = ("snappy", "gzip", "zstd", "lz4")


def read_parquet(file: BinaryIO, piece: Piece, columns: Sequence[str] | None) -> Iterator[Chunk]:
    where = "its footer"
    try:
        reader = pq.ParquetFile(
            file,
            buffer_size=_READ_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit="us",  # In nanoseconds, Spark's year 9999 would wrap.
        )
        _check_columns(reader, columns or ())
        next_row = 0
        for index in range(reader.num_row_groups):
            group = reader.metadata.row_group(index)
            row, next_row = next_row, next_row + group.num_rows
            if not group.num_rows:
                continue
            start, size = _extent(group)
            if not piece.start <= min(start + size // 2, piece.file_size - 1) < piece.end:
                continue
            where = f"the row group at offset {start}"
            fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            batch_rows = min(fitting + 1, _BATCH_ROWS_MAX)
            for rows in reader.iter_batches(batch_rows, [index], columns, use_threads=False):
                offsets = np.broadcast_to(start, len(rows))
                yield TableChunk(offsets, rows, np.arange(row, row := row + len(rows)))
    except (pa.ArrowInvalid, OSError) as error:
        if not isinstance(error, pa.ArrowInvalid) and (type(error) is not OSError or error.errno):
            raise  # From the file system. Arrow's own have no number.
        raise Damaged(f"{where} is not valid Parquet: {error}") from None


def _extent(group: pq.RowGroupMetaData) -> tuple[int, int]:
    chunks = [group.column(index) for index in range(group.num_columns)]
    start = chunks[0].dictionary_page_offset or chunks[0].data_page_offset
    return start, sum(chunk.total_compressed_size for chunk in chunks)


def _check_columns(reader: pq.ParquetFile, columns: Sequence[str]) -> None:
    """Arrow would pass over a name that it does not know."""
    leaves = [f"{column.path}." for column in reader.schema]
    for name in columns:
        if not any(leaf.startswith(f"{name}.") for leaf in leaves):
            raise InvalidRequest(f"there is no column {name!r} among {reader.schema_arrow.names}")


class ParquetWriter(SchemaWriter):
    def __init__(self, file: BinaryIO, columns: Columns, codec: Codec | None) -> None:
        super().__init__(file, columns)
        self._codec = codec.name if codec else _CODECS[0]
        if self._codec not in _CODECS:
            raise InvalidRequest(f"Parquet has the codecs {', '.join(_CODECS)}, not {self._codec}")
        self._group: list[pa.RecordBatch] = []
        self._group_bytes = 0
        # Arrow writes a footer even when it is abandoned, and by then the file is closed.
        self._encoded = io.BytesIO()
        self._writer: Any = None

    def begin(self, schema: pa.Schema) -> None:
        self._columns = schema

    def write_rows(self, rows: pa.RecordBatch) -> None:
        self._group.append(rows)
        self._group_bytes += rows.nbytes + len(rows)
        if self._group_bytes >= _GROUP_BYTES:
            self._write_group()

    def spill(self) -> None:
        super().spill()
        if self._group:
            self._write_group()

    def finish(self) -> None:
        super().finish()
        self._write_group()
        self._writer.close()
        self._pass_on()

    def _write_group(self) -> None:
        group = pa.Table.from_batches(self._group, self._columns)
        self._writer = self._writer or self._writer_for(group)
        if len(group):
            self._writer.write_table(group)
        self._group, self._group_bytes = [], 0
        self._pass_on()

    def _writer_for(self, group: pa.Table) -> pq.ParquetWriter:
        sample = group.slice(0, _SAMPLE_ROWS)
        deltas = {name for name in sample.column_names if _suits_deltas(sample[name])}
        return pq.ParquetWriter(
            self._encoded,
            group.schema,
            compression=self._codec,
            use_dictionary=list(_leaves(group.schema) - deltas) if deltas else True,
            column_encoding=dict.fromkeys(deltas, "DELTA_BINARY_PACKED") or None,
            dictionary_pagesize_limit=_DICTIONARY_BYTES_MAX,
            store_decimal_as_integer=True,
            write_page_checksum=True,
        )

    def _pass_on(self) -> None:
        self.file.write(self._encoded.getvalue())
        self._encoded.seek(0)
        self._encoded.truncate()


def _suits_deltas(sample: pa.ChunkedArray) -> bool:
    """Integers that seldom repeat, as ids and times are, would soon outgrow a dictionary."""
    kind = sample.type
    is_integer = pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or is_narrow_decimal(kind)
    return is_integer and len(pc.unique(sample)) > 0.75 * _SAMPLE_ROWS


def _leaves(schema: pa.Schema) -> set[str]:
    """Parquet's names for the columns, nested ones included."""
    pq.write_metadata(schema, footer := io.BytesIO())
    return {column.path for column in pq.read_metadata(footer).schema}
