"""Reads and writes CSV. Nothing is guessed: a file that differs from its declaration is refused."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from howdah.common.errors import InvalidRequest
from howdah.common.settings.tables import CSV_RECORD_BYTES_MAX
from howdah.mapreduce.formats.base import Chunk, Malformed, Piece
from howdah.mapreduce.formats.tables.quoting import Block, Scanner
from howdah.mapreduce.formats.tables.reading import NOT_UTF8, parsed, typed
from howdah.mapreduce.formats.tables.values import arrow_type, spelled
from howdah.mapreduce.formats.tables.writing import SchemaWriter
from howdah.mapreduce.shuffle.columns import BadRecord

if TYPE_CHECKING:
    from howdah.common.config import Config
    from howdah.mapreduce.formats.tables.declared import CsvInput, CsvOutput

_SEPARATORS = ",;\t|"
_TITLE_HINT = "if lines stand above the header, give skip_lines=N"
_GARBLED = 'text follows a closing quote; inside quotes, write a quote as ""'


class CsvReader:
    def __init__(self, declared: CsvInput, file: BinaryIO, config: Config) -> None:
        self._declared = declared
        self._scanner = Scanner(file, declared.separator, config[CSV_RECORD_BYTES_MAX])
        self._types = {name: arrow_type(kind) for name, kind in declared.types.items()}
        self._filling = f"{declared.separator} \t\r\n".encode()
        self._syntax = csv.ParseOptions(delimiter=declared.separator, newlines_in_values=True)
        self._names = declared.names or []
        self._header = b""

    def read(self, piece: Piece) -> Iterator[Chunk]:
        blocks = self._filled(self._scanner.blocks(0, self._declared.skip_lines))
        if not (first := next(blocks, None)):
            return
        first_record = first.offset + int(first.starts[0])
        if not self._names:
            self._read_header(first)
            first = first.only(slice(1, None))
        self._check_names()
        if piece.start > first_record:
            blocks = self._filled(self._scanner.blocks_within(piece.start, first_record))
        else:
            blocks = chain([first], blocks)
        for block in blocks:
            offsets = block.starts + block.offset
            yield from self._chunks(block.only((piece.start <= offsets) & (offsets < piece.end)))
            if len(offsets) and block.offset + block.ends[-1] >= piece.end:
                return

    def _filled(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Without blank rows, which a spreadsheet saves as separators alone."""
        is_filling = np.isin(np.arange(256), [*self._filling])
        for block in blocks:
            is_filled = ~is_filling[np.frombuffer(block.data, np.uint8)[block.starts]]
            for index in np.flatnonzero(~is_filled).tolist():
                is_filled[index] = bool(block.record(index).strip(self._filling))
            if is_filled.any():
                yield block.only(is_filled)

    def _chunks(self, block: Block) -> Iterator[Chunk]:
        problems = dict.fromkeys(np.flatnonzero(block.is_garbled).tolist(), _GARBLED)
        if self._header and self._header in block.data:
            for index in np.flatnonzero(
                block.ends - block.starts <= len(self._header) + 5
            ).tolist():
                if (
                    block.record(index).rstrip(b"\r\n").removeprefix(b"\xef\xbb\xbf")
                    == self._header
                ):
                    problems[index] = "it repeats the header"
        for index, problem in sorted(problems.items()):
            yield Malformed(block.offset + int(block.starts[index]), problem)
        good = block.only(np.delete(np.arange(len(block.starts)), list(problems)))
        yield from parsed(good.data, good.offset, good.starts, good.ends, self._parse)

    def _parse(self, text: bytes) -> pa.RecordBatch:
        conversion = csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.string()),
            include_columns=self._declared.columns,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        try:
            table = self._table(text, self._names, conversion)
        except pa.ArrowInvalid as error:
            raise ValueError(_explained(error)) from None
        columns = {name: table[name] for name in table.column_names}
        for name, column in columns.items():
            if self._declared.trim:
                column = pc.utf8_trim_whitespace(column)
            if self._declared.trim or self._types.get(name, pa.string()) != pa.string():
                columns[name] = pc.if_else(pc.equal(column, ""), None, column)
        return typed(pa.table(columns), self._types)

    def _table(self, text: bytes, names: list[str], conversion: csv.ConvertOptions) -> pa.Table:
        reading = csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names)
        return csv.read_csv(pa.py_buffer(text), reading, self._syntax, conversion)

    def _read_header(self, block: Block) -> None:
        header = block.record(0)
        try:
            names = self._table(header, [], csv.ConvertOptions()).column_names
        except pa.ArrowInvalid, UnicodeDecodeError:
            raise InvalidRequest("the header is not UTF-8; save the file as UTF-8") from None
        self._names = [name.strip() for name in names] if self._declared.trim else names
        others = [each for each in _SEPARATORS if each != self._declared.separator]
        found = [each for each in others if each.encode() in header]
        if header.startswith(b"sep="):
            raise InvalidRequest("the first line names the separator; give it, and skip_lines=1")
        if (
            found
            and (len(names) == 1 or block.is_garbled[0])
            and not re.fullmatch(rb'"[^"]*"\s*', header)
        ):
            raise InvalidRequest(
                f"the header is {_shown(header)}, so give separator={found[0]!r}; {_TITLE_HINT}"
            )
        if len(block.starts) > 1:
            self._check_fits(header, block.record(1))
        if len(names) > 1:  # In one column, a value may well be its name.
            self._header = header.rstrip(b"\r\n")

    def _check_fits(self, header: bytes, row: bytes) -> None:
        """Under a title, every row would count as bad, and the message would mislead."""
        try:
            count = self._table(row, [], csv.ConvertOptions()).num_columns
        except pa.ArrowInvalid:
            return
        if count > len(self._names):
            raise InvalidRequest(
                f"the header {_shown(header)} has fewer columns than the row after it, "
                f"{_shown(row)}; {_TITLE_HINT}"
            )

    def _check_names(self) -> None:
        counts, shown = Counter(self._names), reprlib.repr(self._names)
        used = self._declared.columns or self._names
        if any(name != name.strip() for name in used if name in counts):
            raise InvalidRequest(f"the header {shown} has spaces around names; give trim=True")
        for name in (*used, *self._types):
            if name not in counts:
                hint = _TITLE_HINT
                if name.casefold() in (each.strip().casefold() for each in counts):
                    hint = "case counts, and so do spaces unless you give trim=True"
                raise InvalidRequest(f"there is no column {name!r} among {shown}; {hint}")
            if name not in used:
                raise InvalidRequest(f"{name!r} has a type, but is not one of the chosen columns")
            if not name or counts[name] > 1:
                raise InvalidRequest(
                    f"the header {shown} has a column with no name of its own; "
                    f"{_TITLE_HINT}; otherwise choose the named ones with columns=[...]"
                )


class CsvWriter(SchemaWriter):
    def __init__(self, file: BinaryIO, declared: CsvOutput) -> None:
        super().__init__(file, declared.columns, needs_types=False)
        self._declared = declared

    def begin(self, schema: pa.Schema) -> None:
        if self._declared.header and schema.names:
            names = pa.record_batch([[name] for name in schema.names], schema.names)
            self.file.write(as_csv(names, self._declared.separator))

    def write_rows(self, rows: pa.RecordBatch) -> None:
        could_be_blank = all(column.null_count for column in rows.columns)
        if could_be_blank and pc.any(reduce(pc.and_, map(pc.is_null, rows.columns))).as_py():
            raise BadRecord(
                "a row has only NULLs, which CSV cannot tell from a blank row; use another format"
            )
        self.file.write(as_csv(rows, self._declared.separator))


def as_csv(rows: pa.RecordBatch, separator: str = ",") -> memoryview:
    """Without a header. Text is always in quotes, and NULL is nothing."""
    sink = pa.BufferOutputStream()
    # Arrow quotes no number, date or time, even if it holds the separator.
    columns = [spelled(column) for column in rows.columns]
    if separator not in _SEPARATORS:
        columns = [column.cast(pa.string()) for column in columns]
    options = csv.WriteOptions(include_header=False, delimiter=separator)
    csv.write_csv(pa.record_batch(columns, rows.column_names), sink, options)
    return memoryview(sink.getvalue())


def _explained(error: pa.ArrowInvalid) -> str:
    if "invalid UTF8" in str(error):
        return NOT_UTF8
    return re.sub(r"CSV parse error: (Row #\d+: )?", "", str(error))


def _shown(record: bytes) -> str:
    return repr(record[:200].decode(errors="replace").rstrip("\r\n"))
