"""The formats of tables, as a job names them. docs/tables.md is their manual.

`map` gets each row as a dictionary, and `map_batch` gets many as an Arrow RecordBatch.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.base import (
    Chunk,
    InputFormat,
    OutputFormat,
    Piece,
    Writer,
    output_codec,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.common.config import Config

#: By column: a Python type, an Arrow type, or the name of one.
type Types = Mapping[str, Any]
#: Names alone, or with their types.
type Columns = Sequence[str] | Types | pa.Schema | None


class _SplittableInput(InputFormat):
    def is_splittable(self, uri: str) -> bool:
        return True


class CsvInput(_SplittableInput):
    """Values are text unless `types` says otherwise. An empty one without quotes is None."""

    def __init__(
        self,
        *,
        separator: str = ",",
        header: bool | Sequence[str] = True,
        columns: Sequence[str] | None = None,
        types: Types | None = None,
        skip_lines: int = 0,
        trim: bool = False,
    ) -> None:
        if not header or isinstance(header, str):
            raise InvalidRequest('name the columns of a file without a header: header=["a", "b"]')
        self.separator = _checked_separator(separator)
        self.names = None if header is True else list(header)
        self.columns = _checked_names(columns)
        self.types = dict(types or {})
        self.skip_lines = skip_lines
        self.trim = trim

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.tables.csv import CsvReader

        return CsvReader(self, file, config).read(piece)


class JsonLinesInput(_SplittableInput):
    """An object on each line. With `types`, only those fields are read, by Arrow."""

    def __init__(self, *, types: Types | None = None) -> None:
        self.types = dict(types or {})

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.tables.jsonl import read_json_lines

        return read_json_lines(file, piece, config, self.types)


class ParquetInput(_SplittableInput):
    """The key is a row's number in its file. `"a.b"` in `columns` is one field of a struct."""

    def __init__(self, *, columns: Sequence[str] | None = None) -> None:
        self.columns = _checked_names(columns)

    def codec_of(self, uri: str) -> None:
        return None

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.tables.parquet import read_parquet

        return read_parquet(file, piece, self.columns)


class AvroInput(_SplittableInput):
    """The key is the offset of a record's block. `schema` is the reader's."""

    def __init__(self, *, schema: Any = None) -> None:
        self.schema = schema

    def codec_of(self, uri: str) -> None:
        return None

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.tables.avro import read_avro

        return read_avro(file, piece, self.schema)


class TableOutput(OutputFormat):
    """A value that is a dictionary, a named tuple or a table is the whole row.

    Any other row is the key's fields and then the value's, which `columns` names.
    """

    takes_tables = True
    suffix = ""

    def __init__(self, *, columns: Columns = None) -> None:
        self.columns = _checked_names(columns)

    def file_name(self, part: str) -> str | None:
        return part + self.suffix


class CsvOutput(TableOutput):
    suffix = ".csv"

    def __init__(
        self, *, columns: Columns = None, separator: str = ",", header: bool = True
    ) -> None:
        super().__init__(columns=columns)
        self.separator = _checked_separator(separator)
        self.header = header

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.tables.csv import CsvWriter

        return CsvWriter(file, self)


class JsonLinesOutput(TableOutput):
    suffix = ".jsonl"

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.tables.jsonl import JsonLinesWriter

        return JsonLinesWriter(file, self.columns)


class ParquetOutput(TableOutput):
    suffix = ".parquet"
    compresses_itself = True

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.tables.parquet import ParquetWriter

        return ParquetWriter(file, self.columns, output_codec(config))


class AvroOutput(TableOutput):
    """Without Avro's `schema`, one is made from the columns."""

    suffix = ".avro"
    compresses_itself = True

    def __init__(self, *, columns: Columns = None, schema: Any = None) -> None:
        super().__init__(columns=columns)
        self.schema = schema

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.tables.avro import AvroWriter

        return AvroWriter(file, self.columns, self.schema, output_codec(config))


#: By the name that commands and file suffixes use.
FORMATS: dict[str, tuple[type[InputFormat], type[TableOutput]]] = {
    "parquet": (ParquetInput, ParquetOutput),
    "avro": (AvroInput, AvroOutput),
    "csv": (CsvInput, CsvOutput),
    "jsonl": (JsonLinesInput, JsonLinesOutput),
}


def _checked_separator(separator: str) -> str:
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InvalidRequest(f"a separator is one ASCII character, not {separator!r}")
    return separator


def _checked_names(columns: Any) -> Any:
    if isinstance(columns, str):
        raise InvalidRequest(f"columns takes a list, as in columns=[{columns!r}]")
    return columns
