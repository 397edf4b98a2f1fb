"""Records of a fixed number of bytes, with nothing between them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.base import (
    CHUNK_BYTES,
    ENDLESS,
    Chunk,
    InputFormat,
    OutputFormat,
    Piece,
    Writer,
)

if TYPE_CHECKING:
    from howdah.common.config import Config


class FixedLengthInput(InputFormat):
    """The key is a record's first `key_bytes` and the value is the rest.

    Without `key_bytes`, the key is the record's offset and the value is all of it.
    """

    def __init__(self, record_bytes: int, key_bytes: int = 0) -> None:
        if record_bytes < 1 or not 0 <= key_bytes <= record_bytes:
            raise InvalidRequest(f"no key of {key_bytes} bytes fits a record of {record_bytes}")
        self.record_bytes = record_bytes
        self.key_bytes = key_bytes

    def is_splittable(self, uri: str) -> bool:
        return True

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.formats.rows import RowChunk

        width = self.record_bytes
        is_sized = piece.file_size != ENDLESS
        if is_sized:
            self._require_whole(piece.file_size)
        start, end = (-(-offset // width) * width for offset in (piece.start, piece.end))
        step = max(CHUNK_BYTES // width, 1) * width
        if start:
            file.seek(start)
        for offset in range(start, end, step):
            size = min(step, end - offset)
            data = file.read(size)
            if len(data) < size and is_sized:
                raise InvalidRequest("the file has shrunk since the job started")
            if not data:
                return
            self._require_whole(len(data))
            yield RowChunk(data, offset, width, self.key_bytes)

    def _require_whole(self, size: int) -> None:
        if extra := size % self.record_bytes:
            raise InvalidRequest(
                f"the file ends with a partial record, {extra} bytes of {self.record_bytes}; "
                "check the record length"
            )


class FixedLengthOutput(OutputFormat):
    """The key's bytes, then the value's. Either may be None."""

    def __init__(self, record_bytes: int) -> None:
        self.record_bytes = record_bytes

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        from howdah.mapreduce.formats.rows import RowWriter

        return RowWriter(file, self.record_bytes)
