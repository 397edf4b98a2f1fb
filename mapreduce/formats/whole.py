"""Each file as one record."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

from howdah.common.errors import LimitExceeded
from howdah.common.settings.job import WHOLE_FILE_BYTES_MAX
from howdah.mapreduce.formats.base import InputFormat, Piece

if TYPE_CHECKING:
    from howdah.common.config import Config


class WholeFileInput(InputFormat):
    """The key is the file's URI, and the value is its bytes."""

    reads_empty_files = True

    def read(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[tuple[str, bytes]]:
        bytes_max = config[WHOLE_FILE_BYTES_MAX]
        if len(content := file.read(min(piece.length, bytes_max + 1))) > bytes_max:
            raise LimitExceeded(
                f"the file is over {bytes_max} bytes; raise {WHOLE_FILE_BYTES_MAX.key}, "
                "and the task's memory with it"
            )
        yield piece.uri, content
