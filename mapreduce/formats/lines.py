"""Reads and writes lines of text, a chunk at a time."""

import codecs
import re
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.common.compression import CODECS
from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.job import LINE_BYTES_MAX
from howdah.mapreduce.formats.base import CHUNK_BYTES, Chunk, Piece, Writer
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.columns import BadRecord, is_bytes, to_objects

_TERMINATOR = re.compile(rb"\r\n?|\n")
_LF, _CR = b"\n\r"
_OVERRUN_BYTES = 4096  # Read past a piece's end, in the hope of finishing its last line.
_NOT_TEXT = {
    rb"\xff\xfe|\xfe\xff": "UTF-16 or UTF-32 text; save it as UTF-8",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, or save it as text",
    rb"\xfd7zXZ\x00": "compressed with xz; unpack it",
    rb"SEQ\x06": "a SequenceFile; read it with SequenceFileInput",
    rb"PAR1\x15": "Parquet; read it with ParquetInput",
    rb"Obj\x01": "Avro; read it with AvroInput",
} | {
    codec.signature: f"compressed with {codec.name}; add {codec.suffix} to its name"
    for codec in CODECS
    if codec.signature
}
_SIGNATURES = {re.compile(signature): advice for signature, advice in _NOT_TEXT.items()}


class LineChunk(Chunk):
    has_exact_columns = True

    def __init__(self, data: bytes, offset: int) -> None:
        """`data` is whole lines from `offset` in their file; the last may lack its terminator."""
        skipped = len(codecs.BOM_UTF8) if offset == 0 and data.startswith(codecs.BOM_UTF8) else 0
        data = data[skipped:]
        if data and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        ends = self._ends = line_ends(data)
        self.offsets: Any = np.concatenate([[offset], ends + (offset + skipped)])[:-1]
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            self._ends = line_ends(data)
        self.data = data  # Every line ends in LF.

    def records(self) -> tuple[list[Any], list[Any]]:
        lines = self.data.decode(errors="surrogateescape").split("\n")
        lines.pop()
        return self.offsets.tolist(), lines

    def columns(self) -> tuple[pa.Array, pa.Array]:
        ended = binary.from_parts(np.concatenate([[0], self._ends]), self.data, pa.binary())
        return pa.array(self.offsets), pc.binary_slice(ended, 0, -1).view(pa.string())


class KeyValueChunk(Chunk):
    """Lines, each divided at its first separator. One without any is all key."""

    has_exact_columns = True

    def __init__(self, lines: Chunk, separator: str) -> None:
        self.offsets = lines.offsets
        self._lines = lines
        self._separator = separator

    def records(self) -> tuple[list[Any], list[Any]]:
        parts = list(map(str.partition, self._lines.records()[1], repeat(self._separator)))
        return list(map(itemgetter(0), parts)), list(map(itemgetter(2), parts))

    def columns(self) -> tuple[pa.Array, pa.Array]:
        lines = binary.as_binary(self._lines.columns()[1])
        parts = pc.split_pattern(lines, _to_bytes(self._separator), max_splits=1)
        bounds = parts.offsets.to_numpy()
        seconds = pa.array(bounds[:-1] + 1, mask=np.diff(bounds) == 1)
        keys, values = parts.values.take(bounds[:-1]), parts.values.take(seconds).fill_null(b"")
        return keys.view(pa.string()), values.view(pa.string())


def read_lines(file: BinaryIO, piece: Piece, line_bytes_max: int) -> Iterator[LineChunk]:
    """The lines that start within the piece."""
    return (LineChunk(data, offset) for offset, data in read_blocks(file, piece, line_bytes_max))


def read_blocks(file: BinaryIO, piece: Piece, line_bytes_max: int) -> Iterator[tuple[int, bytes]]:
    """The same lines as they are in the file, many to a block, each block after its offset."""
    # From the byte before, so that what is skipped is the rest of a line that started earlier.
    offset = file.seek(piece.start - 1) if piece.start else 0
    must_skip = piece.start > 0
    for data in _whole_lines(file, offset, piece.end, line_bytes_max):
        if offset == 0:
            require_text(data)
        start = _end_of_line(data, 0) if must_skip else 0
        end = _end_of_line(data, piece.end - 1 - offset)
        if start < end:
            yield offset + start, data[start:end]
        offset += len(data)
        must_skip = False
        if offset >= piece.end:
            return


def require_text(head: bytes) -> None:
    """Its bytes would pass for lines, and give a result that means nothing."""
    for signature, advice in _SIGNATURES.items():
        if signature.match(head):
            raise InvalidRequest(f"the file is {advice}")


def _whole_lines(file: BinaryIO, offset: int, end: int, line_bytes_max: int) -> Iterator[bytes]:
    """Blocks that end where a line does."""
    begun: list[bytes | memoryview] = []
    begun_bytes = 0
    block_bytes = min(CHUNK_BYTES, line_bytes_max)
    while block := file.read(min(max(end - offset, begun_bytes) + _OVERRUN_BYTES, block_bytes)):
        if begun_bytes + len(block) > line_bytes_max:
            first = _TERMINATOR.search(block)
            follows_cr = begun_bytes and begun[-1][-1] == _CR
            if (
                not follows_cr
                and begun_bytes + (first.start() if first else len(block)) > line_bytes_max
            ):
                raise LimitExceeded(
                    f"the line at offset {offset - begun_bytes} is over {line_bytes_max} bytes "
                    f"long; if the file is text, raise {LINE_BYTES_MAX.key}"
                )
        offset += len(block)
        cut = block.rfind(b"\n") + 1
        cut = max(cut, block.rfind(b"\r", cut, -1) + 1)  # A last CR may be half of a CRLF.
        if cut or (begun_bytes and begun[-1][-1] == _CR):
            yield b"".join([*begun, memoryview(block)[:cut]])
            begun, begun_bytes = [], 0
        begun.append(block[cut:])
        begun_bytes += len(block) - cut
    if begun_bytes:
        yield b"".join(begun)


def _end_of_line(data: bytes, position: int) -> int:
    terminator = _TERMINATOR.search(data, position)
    return terminator.end() if terminator else len(data)


def line_ends(data: bytes) -> binary.Vector:
    codes = np.frombuffer(data, np.uint8)
    is_end = codes == _LF
    if b"\r" in data:
        is_end |= (codes == _CR) & ~np.append(is_end[1:], False)
    return np.flatnonzero(is_end) + 1


class LineWriter(Writer):
    def __init__(self, file: BinaryIO, separator: str) -> None:
        super().__init__(file)
        self._separator = separator

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        self.file.write(join_lines(keys, self._separator, values))


def join_lines(keys: pa.Array, separator: str, values: pa.Array) -> memoryview:
    """A line for each record. None is left out, with the separator."""
    keys, values = as_text(keys), as_text(values)
    between, newline = _to_bytes(separator), b"\n"
    if keys.null_count or values.null_count:
        between = pc.if_else(pc.and_(keys.is_valid(), values.is_valid()), between, b"")
        newline = pc.if_else(pc.or_(keys.is_valid(), values.is_valid()), newline, b"")
        keys, values = keys.fill_null(b""), values.fill_null(b"")
    lines = pc.binary_join_element_wise(keys, between, values, newline, b"")
    return binary.parts_of(lines)[1].data


def as_text(column: pa.Array) -> pa.Array:
    """As bytes, with nulls for None."""
    if column.type in (pa.int64(), pa.null()):
        column = column.cast(pa.string())
    if column.type == pa.string() or is_bytes(column.type):
        return column.cast(pa.binary())
    if column.type == pa.float64() and not column.null_count:
        return _floats_as_text(column)
    return pa.array(
        [
            item if item is None or isinstance(item, bytes) else _to_bytes(str(item))
            for item in to_objects(column)
        ],
        pa.binary(),
    )


def _floats_as_text(column: pa.Array) -> pa.Array:
    """As `repr` writes them. Arrow finds the same digits faster, but has other exponents."""
    numbers = column.to_numpy()
    endings = pc.if_else(np.floor(numbers) == numbers, b".0", b"")
    texts = pc.binary_join_element_wise(column.cast(pa.string()).view(pa.binary()), endings, b"")
    sizes = np.abs(numbers)
    is_plain = (sizes >= 1e-4) & (sizes < 1e10) | (sizes == 0)
    if is_plain.all():
        return texts
    others = pa.array(list(map(repr, numbers[~is_plain].tolist())), pa.binary())
    return pc.replace_with_mask(texts, ~is_plain, others)


def _to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError as error:
        raise BadRecord(f"text with a lone surrogate cannot be written: {error}") from None
