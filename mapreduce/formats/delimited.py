"""Text whose records end at a delimiter of the user's choice, in place of a line's end."""

import codecs
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, BinaryIO

import pyarrow as pa

from howdah.common.errors import LimitExceeded
from howdah.common.settings.job import LINE_BYTES_MAX, RECORD_DELIMITER
from howdah.mapreduce.formats.base import CHUNK_BYTES, Chunk, Piece
from howdah.mapreduce.formats.lines import require_text


class DelimitedChunk(Chunk):
    has_exact_columns = True

    def __init__(self, offsets: list[int], texts: list[bytes]) -> None:
        self.offsets = offsets
        self._texts = texts

    def records(self) -> tuple[list[Any], list[Any]]:
        return list(self.offsets), [text.decode(errors="surrogateescape") for text in self._texts]

    def columns(self) -> tuple[pa.Array, pa.Array]:
        return pa.array(self.offsets), pa.array(self._texts, pa.binary()).view(pa.string())


def read_delimited(
    file: BinaryIO, piece: Piece, delimiter: bytes, record_bytes_max: int
) -> Iterator[DelimitedChunk]:
    """The records that start within the piece."""
    # From a delimiter before, so that what is skipped is the rest of an earlier record.
    offset = file.seek(max(piece.start - len(delimiter), 0)) if piece.start else 0
    for texts in _whole_records(file, offset, delimiter, record_bytes_max):
        *starts, offset = accumulate((len(it) + len(delimiter) for it in texts), initial=offset)
        if starts[0] == 0:
            require_text(texts[0])
            texts[0] = texts[0].removeprefix(codecs.BOM_UTF8)
        if own := [at for at, start in enumerate(starts) if piece.start <= start < piece.end]:
            yield DelimitedChunk(starts[own[0] : own[-1] + 1], texts[own[0] : own[-1] + 1])
        if offset >= piece.end:
            return


def _whole_records(
    file: BinaryIO, offset: int, delimiter: bytes, bytes_max: int
) -> Iterator[list[bytes]]:
    begun = b""
    # A long record is read in doubling blocks, and so is searched only a few times.
    while block := file.read(min(max(CHUNK_BYTES, len(begun)), bytes_max)):
        *texts, rest = (begun + block).split(delimiter)
        if (len(texts[0]) if texts else len(rest) - len(delimiter) + 1) > bytes_max:
            raise LimitExceeded(
                f"the record at offset {offset} is over {bytes_max} bytes long; "
                f"check {RECORD_DELIMITER.key}, or raise {LINE_BYTES_MAX.key}"
            )
        offset += len(begun) + len(block) - len(rest)
        begun = rest
        if texts:
            yield texts
    if begun and (offset or begun != codecs.BOM_UTF8):
        yield [begun]
