"""Lines of UTF-8. Other bytes pass through, as the surrogates of `surrogateescape`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from howdah.common.settings.job import LINE_BYTES_MAX, OUTPUT_SEPARATOR
from howdah.mapreduce.formats.base import Chunk, InputFormat, OutputFormat, Piece, Writer

if TYPE_CHECKING:
    from howdah.common.config import Config


class TextInput(InputFormat):
    """The key is a line's byte offset, and the value is the line without its LF, CR or CRLF."""

    def is_splittable(self, uri: str) -> bool:
        return True

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.lines import read_lines

        return read_lines(file, piece, config[LINE_BYTES_MAX])


class TextOutput(OutputFormat):
    """Key, tab, value. Bytes are written as they are, None not at all, and the rest by `str`."""

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.lines import LineWriter

        return LineWriter(file, config[OUTPUT_SEPARATOR])
