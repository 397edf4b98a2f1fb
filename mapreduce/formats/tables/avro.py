"""Reads and writes Avro's container files. A block belongs to the piece in which it starts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from howdah.common.compression import Codec, Damaged
from howdah.common.errors import InvalidRequest
from howdah.common.extras import optional
from howdah.mapreduce.formats.base import CHUNK_BYTES, Chunk, Piece
from howdah.mapreduce.formats.tables.reading import DictChunk
from howdah.mapreduce.formats.tables.writing import SchemaWriter
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.columns import BadRecord

if TYPE_CHECKING:
    from howdah.mapreduce.formats.tables.declared import Columns

fastavro = optional("fastavro", "avro")

_MAGIC = b"Obj\x01"
_SYNC_BYTES = 16
_DECIMAL_BYTES = 16
_BLOCK_BYTES = 64 * 1024
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_CODECS = {"deflate": "deflate", "snappy": "snappy", "bzip2": "bzip2", "zstd": "zstandard"}
_PRIMITIVES = (
    (pa.types.is_null, "null"),
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_int32, "int"),
    (pa.types.is_integer, "long"),
    (pa.types.is_float32, "float"),
    (pa.types.is_floating, "double"),
    (lambda kind: "string" in str(kind), "string"),
    (lambda kind: "binary" in str(kind), "bytes"),
    (pa.types.is_date, {"type": "int", "logicalType": "date"}),
    (pa.types.is_time, {"type": "long", "logicalType": "time-micros"}),
)


def read_avro(file: BinaryIO, piece: Piece, schema: Any) -> Iterator[Chunk]:
    file.seek(0)
    if file.read(len(_MAGIC)) != _MAGIC:
        raise Damaged("it is not an Avro file")
    file.seek(0)
    with _decoding(0):
        blocks = fastavro.block_reader(file, schema)  # It reads on from wherever the file is.
    if piece.start > (header_end := file.tell()):
        file.seek(header_end - _SYNC_BYTES)
        _seek_past(file, file.read(_SYNC_BYTES), piece)
    while (offset := file.tell()) < piece.end:
        with _decoding(offset):
            rows = list(next(blocks))
        yield DictChunk([offset] * len(rows), rows)


def _seek_past(file: BinaryIO, sync: bytes, piece: Piece) -> None:
    """To the first block that starts within the piece, or else past the piece."""
    for position in range(piece.start - _SYNC_BYTES, piece.end, CHUNK_BYTES):
        file.seek(position)
        if (found := file.read(CHUNK_BYTES + _SYNC_BYTES).find(sync)) >= 0:
            file.seek(position + found + _SYNC_BYTES)
            return
    file.seek(piece.end)


@contextmanager
def _decoding(offset: int) -> Iterator[None]:
    try:
        yield
    except fastavro.read.SchemaResolutionError as error:
        raise InvalidRequest(f"the reader's schema does not fit the file's: {error}") from None
    except Exception as error:  # Damage brings out every kind.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        problem = str(error) or "it is cut short"
        raise Damaged(f"the block at offset {offset} is not valid Avro: {problem}") from None


class AvroWriter(SchemaWriter):
    def __init__(self, file: BinaryIO, columns: Columns, schema: Any, codec: Codec | None) -> None:
        if codec and codec.name not in _CODECS:
            raise InvalidRequest(f"Avro has the codecs {', '.join(_CODECS)}, not {codec.name}")
        super().__init__(file, columns or (schema and [each["name"] for each in schema["fields"]]))
        self._codec = _CODECS[codec.name] if codec else "null"
        self._is_declared = schema is not None
        if self._is_declared:
            self._open(schema)

    def begin(self, schema: pa.Schema) -> None:
        self._open(_avro_type(pa.struct(schema), count()))

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        if not self._is_declared:
            super().write_columns(keys, values)
            return
        rows = self.layout.rows(keys, values)
        self._write(rows if isinstance(rows, list) else rows.to_pylist())

    def write_rows(self, rows: pa.RecordBatch) -> None:
        rows = pa.record_batch(list(map(_as_stored, rows.columns)), rows.column_names)
        # Asking for dictionaries makes Arrow several times slower, whether it finds maps or not.
        may_have_maps = any(map(pa.types.is_nested, rows.schema.types))
        self._write(rows.to_pylist(maps_as_pydicts="strict" if may_have_maps else None))

    def finish(self) -> None:
        if not self._is_declared:
            super().finish()
        self._writer.flush()

    def _open(self, schema: Any) -> None:
        self._writer = fastavro.write.Writer(
            self.file,
            schema,
            self._codec,
            _BLOCK_BYTES,
            validator=self._is_declared,
            options={"strict_allow_default": self._is_declared},
        )

    def _write(self, rows: list[dict[str, Any]]) -> None:
        try:
            for row in rows:
                self._writer.write(row)
        except (ValueError, TypeError, OverflowError, fastavro.validation.ValidationError) as error:
            raise BadRecord(f"a row does not fit the Avro schema: {error}") from None


def _as_stored(column: pa.Array) -> pa.Array:
    """Dates, times and decimals in Avro's form, which saves making objects of them and back."""
    if pa.types.is_decimal128(column.type):
        return _unscaled_bytes(column)
    if pa.types.is_timestamp(column.type) and column.type.unit == "us":
        return column.view(pa.int64())
    return column.view(pa.int32()) if column.type == pa.date32() else column


def _unscaled_bytes(decimals: pa.Array) -> pa.Array:
    """Big-endian, and all as long as the largest needs."""
    integers = decimals.view(pa.decimal128(decimals.type.precision))
    width = int(pc.max(pc.abs(integers)).as_py() or 0).bit_length() // 8 + 1
    _, data = binary.parts_of(integers.view(pa.binary(_DECIMAL_BYTES)))
    digits = data.reshape(-1, _DECIMAL_BYTES)[:, width - 1 :: -1].copy()
    return pc.if_else(decimals.is_valid(), binary.from_rows(digits.view(f"V{width}")[:, 0]), None)


def _avro_type(kind: pa.DataType, numbers: Iterator[int]) -> Any:
    """`numbers` tell the records' names apart."""

    def nullable(inner: pa.DataType) -> Any:
        return "null" if inner == pa.null() else ["null", _avro_type(inner, numbers)]

    if pa.types.is_struct(kind):
        if wrong := [name for name in kind.names if not _NAME.fullmatch(name)]:
            raise BadRecord(f"Avro's names have only letters, digits and _, so rename {wrong[0]!r}")
        name = f"Row{next(numbers) or ''}"
        fields = [{"name": f.name, "type": nullable(f.type), "default": None} for f in kind]
        return {"type": "record", "name": name, "fields": fields}
    if pa.types.is_map(kind):
        return {"type": "map", "values": nullable(kind.item_type)}
    if pa.types.is_dictionary(kind):
        return _avro_type(kind.value_type, numbers)
    if pa.types.is_nested(kind):
        return {"type": "array", "items": nullable(kind.value_type)}
    if pa.types.is_decimal(kind):
        digits = {"precision": kind.precision, "scale": kind.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if pa.types.is_timestamp(kind):
        return {"type": "long", "logicalType": f"{'' if kind.tz else 'local-'}timestamp-micros"}
    for matches, avro in _PRIMITIVES:
        if matches(kind):
            return avro
    raise BadRecord(f"Avro has no type for {kind}; convert that column first")
