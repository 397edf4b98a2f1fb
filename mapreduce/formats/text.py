"""Lines of UTF-8. Other bytes pass through, as the surrogates of `surrogateescape`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.common.settings.job import (
    KEY_VALUE_SEPARATOR,
    LINE_BYTES_MAX,
    LINES_PER_MAP,
    OUTPUT_SEPARATOR,
    RECORD_DELIMITER,
)
from howdah.mapreduce.formats.base import Chunk, InputFormat, OutputFormat, Piece, Writer

if TYPE_CHECKING:
    from howdah.common.config import Config
    from howdah.common.settings.kinds import Setting


class TextInput(InputFormat):
    """The key is a line's byte offset, and the value is the line without its LF, CR or CRLF."""

    def is_splittable(self, uri: str) -> bool:
        return True

    def cut(
        self, whole: Piece, open_file: Callable[[], BinaryIO], config: Config
    ) -> Iterable[Piece] | None:
        """Where a delimiter can overlap itself, as two LFs do, only the file's start is certain."""
        delimiter = config[RECORD_DELIMITER]
        overlaps = any(delimiter.startswith(delimiter[at:]) for at in range(1, len(delimiter)))
        return [whole] if overlaps else None

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        if delimiter := config[RECORD_DELIMITER]:
            from howdah.mapreduce.formats.delimited import read_delimited

            return read_delimited(file, piece, delimiter, config[LINE_BYTES_MAX])
        from howdah.mapreduce.formats.lines import read_lines

        return read_lines(file, piece, config[LINE_BYTES_MAX])


class KeyValueInput(TextInput):
    """The key is a line up to its first separator, and the value is the rest, or empty."""

    def __init__(self, separator: str = "\t") -> None:
        self.separator = separator

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.lines import KeyValueChunk

        separator = _chosen(config, KEY_VALUE_SEPARATOR, self.separator)
        if not separator:
            raise InvalidRequest("the separator of key and value cannot be empty")
        for lines in super().read_chunks(file, piece, config):
            yield KeyValueChunk(lines, separator)


class NLineInput(TextInput):
    """Text with a map for every so many lines, for when each line stands for a lot of work."""

    def __init__(self, lines: int = 1) -> None:
        if lines < 1:
            raise InvalidRequest(f"each map needs at least one line, not {lines}")
        self.lines = lines

    def cut(
        self, whole: Piece, open_file: Callable[[], BinaryIO], config: Config
    ) -> Iterator[Piece]:
        if self.codec_of(whole.uri):
            raise InvalidRequest(f"{whole.uri} is compressed, so it cannot be cut into lines")
        lines = _chosen(config, LINES_PER_MAP, self.lines)
        with open_file() as file:
            chunks = self.read_chunks(file, whole, config)
            starts = islice(chain.from_iterable(each.offsets for each in chunks), 0, None, lines)
            for start, end in pairwise(chain(map(int, starts), [whole.end])):
                yield whole._replace(start=start, length=end - start)


class TextOutput(OutputFormat):
    """Key, tab, value. Bytes are written as they are, None not at all, and the rest by `str`."""

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.lines import LineWriter

        return LineWriter(file, config[OUTPUT_SEPARATOR])


def _chosen[T](config: Config, setting: Setting[T], own: T) -> T:
    """What the user set, and else the format's own choice."""
    if setting in config:
        return config[setting]
    return own
