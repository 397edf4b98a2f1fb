"""Reads and writes JSON Lines."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from howdah.common.settings.job import LINE_BYTES_MAX
from howdah.mapreduce.formats.base import Chunk, Malformed, Piece, Writer
from howdah.mapreduce.formats.lines import read_lines
from howdah.mapreduce.formats.tables.reading import NOT_UTF8, DictChunk, TableChunk, parsed, typed
from howdah.mapreduce.formats.tables.values import INSTANT, arrow_type, to_json, utc_text
from howdah.mapreduce.formats.tables.writing import Layout
from howdah.mapreduce.shuffle import binary

if TYPE_CHECKING:
    from howdah.common.config import Config
    from howdah.mapreduce.formats.tables.declared import Columns, Types

_ONE_OBJECT = "JSON Lines has one whole object on each line"
_PLAIN_SCALE_MAX = 6  # Arrow writes smaller decimals with an exponent.


def read_json_lines(file: BinaryIO, piece: Piece, config: Config, types: Types) -> Iterator[Chunk]:
    kinds = {name: arrow_type(kind) for name, kind in types.items()}
    for lines in read_lines(file, piece, config[LINE_BYTES_MAX]):
        yield from _typed_chunks(lines, kinds) if kinds else _loaded_chunks(lines)


def _loaded_chunks(lines: Chunk) -> Iterator[Chunk]:
    """By Python's reader, since Arrow's would make guesses that differ from chunk to chunk."""
    offsets, rows = [], []
    starts, texts = lines.columns()
    for offset, line in zip(starts.to_pylist(), texts.view(pa.binary()).to_pylist(), strict=True):
        try:
            if line.strip():
                rows.append(_load(line))
                offsets.append(offset)
        except ValueError as error:
            yield Malformed(offset, str(error))
    yield DictChunk(offsets, rows)


def _load(line: bytes) -> dict[str, Any]:
    try:
        row = json.loads(line.decode())
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{error.msg} at character {error.colno}; {_ONE_OBJECT}") from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None
    if not isinstance(row, dict):
        raise ValueError(f"it is not an object; {_ONE_OBJECT}")
    return row


def _typed_chunks(lines: Chunk, types: dict[str, pa.DataType]) -> Iterator[Chunk]:
    offsets, texts = lines.columns()
    texts = pc.ascii_trim_whitespace(texts)
    is_object = pc.and_(pc.starts_with(texts, "{"), pc.ends_with(texts, "}"))
    for offset in offsets.filter(pc.and_not(pc.not_equal(texts, ""), is_object)).to_pylist():
        yield Malformed(offset, f"it is not an object; {_ONE_OBJECT}")
    offsets = offsets.filter(is_object).to_numpy()
    ended = pc.binary_join_element_wise(texts.filter(is_object), "\n", "")
    bounds, data = binary.parts_of(ended)
    starts = bounds[:-1]
    for chunk in parsed(data.tobytes(), 0, starts, bounds[1:], partial(_parse, types)):
        if isinstance(chunk, Malformed):  # From places in `data` back to those in the file.
            yield Malformed(int(offsets[np.searchsorted(starts, chunk.offset)]), chunk.problem)
        else:
            yield TableChunk(offsets[np.searchsorted(starts, chunk.offsets)], chunk.columns()[1])


def _parse(types: dict[str, pa.DataType], text: bytes) -> pa.RecordBatch:
    in_json = {
        name: pa.string() if pa.types.is_temporal(kind) or kind == pa.binary() else kind
        for name, kind in types.items()
    }
    try:
        text.decode()
        table = pyarrow.json.read_json(
            pa.py_buffer(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(pa.schema(in_json), unexpected_field_behavior="ignore"),
        )
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None
    except pa.ArrowInvalid as error:
        raise ValueError(re.sub(r" in row \d+", "", str(error))) from None
    return typed(table, types)


class JsonLinesWriter(Writer):
    def __init__(self, file: BinaryIO, columns: Columns) -> None:
        super().__init__(file)
        self._layout = Layout(columns)

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        rows = self._layout.rows(keys, values)
        self.file.write(as_json_lines(rows) if isinstance(rows, list) else _lines_of(rows))


def as_json_lines(rows: list[Any]) -> bytes:
    """A lone surrogate becomes its JSON escape."""
    return "\n".join([*map(to_json, rows), ""]).encode(errors="backslashreplace")


def _lines_of(rows: pa.RecordBatch) -> memoryview:
    """As `as_json_lines` gives them, a column at a time."""
    parts: list[Any] = []
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        parts += [f"{',' if parts else '{'}{to_json(name)}:", _as_json(column).fill_null("null")]
    lines = pc.binary_join_element_wise(*parts or ["{"], pa.repeat("}\n", len(rows)), "")
    return binary.parts_of(lines)[1].data


def _as_json(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type) or column.type == pa.bool_():
        return column.cast(pa.string())
    if (text := _plain_text(column)) is not None:
        return pc.binary_join_element_wise('"', text, '"', "")
    if column.type == pa.float64() and pc.all(pc.is_finite(column)).as_py():
        return pa.array(to_json(column.to_pylist())[1:-1].split(","))
    return pa.array(list(map(to_json, column.to_pylist())), pa.string())


def _plain_text(column: pa.Array) -> pa.Array | None:
    """What stands between the quotes, if it needs no escapes and Arrow can make it."""
    kind = column.type
    if kind == pa.string():
        codes = binary.parts_of(column)[1]
        has_escapes = ((codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))).any()
        return None if has_escapes else column
    if kind == pa.date32() or (pa.types.is_decimal(kind) and 0 <= kind.scale <= _PLAIN_SCALE_MAX):
        return column.cast(pa.string())
    if kind in (INSTANT, pa.timestamp("us")):
        text = pc.binary_replace_slice(utc_text(column), 10, 11, "T")
        zone = "+00:00" if kind.tz else ""
        return pc.binary_join_element_wise(pc.replace_substring(text, ".000000", ""), zone, "")
    return None
