"""The interfaces of input and output formats.

A format implements the method that deals in Python records or, for speed, the one that deals in
chunks. Either serves both fronts.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from howdah.common.compression import Codec, codec_named, codec_of
from howdah.common.settings.job import OUTPUT_CODEC, OUTPUT_IS_COMPRESSED

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.client.hdfs.uris import FileSystems
    from howdah.common.config import Config
    from howdah.mapreduce.task.attempt import Attempt

CHUNK_BYTES = 512 * 1024  # With what is made of it, this fits a core's cache.
ENDLESS = 2**62  # The size of a compressed file's content, as far as anyone can know.
_CHUNK_RECORDS = 4096


class Piece(NamedTuple):
    """A byte range of a file. A format reads each record from exactly one piece of a file."""

    uri: str
    start: int
    length: int
    file_size: int

    @property
    def end(self) -> int:
        return self.start + self.length


class Chunk:
    """Consecutive input records. A subclass may make its two views straight from the bytes."""

    #: Whether the columns hold just what the records do, types included.
    has_exact_columns = False

    def __init__(self, offsets: Sequence[int], keys: list[Any], values: list[Any]) -> None:
        #: Where each record starts in its file, for error messages and progress.
        self.offsets = offsets
        self._keys = keys
        self._values = values

    def records(self) -> tuple[list[Any], list[Any]]:
        """The keys and the values, for `map`."""
        return self._keys, self._values

    def columns(self) -> tuple[pa.Array, pa.Array]:
        """The keys and the values, for `map_batch`."""
        import pyarrow as pa

        keys, values = self.records()
        return pa.array(keys), pa.array(values)


class Malformed(Chunk):
    """Stands for a record that cannot be read. The job fails, unless it allows for some."""

    def __init__(self, offset: int, problem: str) -> None:
        super().__init__([], [], [])
        self.offset = offset
        self.problem = problem


class InputFormat:
    #: Whether a file without a byte still holds a record.
    reads_empty_files = False
    #: Whether a file that Hadoop would give to one map stays whole, though cores may then idle.
    cuts_sparingly = False

    def is_splittable(self, uri: str) -> bool:
        """Whether a piece may be less than the whole file."""
        return False

    def codec_of(self, uri: str) -> Codec | None:
        """What undoes the file's compression. `read` then gets one piece of ENDLESS length."""
        return codec_of(uri)

    def cut(
        self, whole: Piece, open_file: Callable[[], BinaryIO], config: Config
    ) -> Iterable[Piece] | None:
        """Pieces of a file that are to have a map each. None has it cut and packed by size."""
        return None

    def read(self, file: BinaryIO, piece: Piece, config: Config) -> Iterable[tuple[Any, Any]]:
        """The piece's (key, value) records. `file` is at `piece.start`; it can seek unless
        it is being decompressed."""
        raise NotImplementedError(f"{type(self).__name__} must define read or read_chunks")

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        offset = piece.start
        offsets, keys, values = [], [], []
        for key, value in self.read(file, piece, config):
            offsets.append(offset)
            keys.append(key)
            values.append(value)
            offset = file.tell()
            if len(keys) == _CHUNK_RECORDS or offset - offsets[0] >= CHUNK_BYTES:
                yield Chunk(offsets, keys, values)
                offsets, keys, values = [], [], []
        if keys:
            yield Chunk(offsets, keys, values)


class Source(InputFormat):
    """Input that is not files, such as a database. Its job is given no input paths."""

    #: Defaults for the job's settings.
    settings: Mapping[str, str] = {}

    def plan(self, file_systems: FileSystems, slots: int) -> Iterable[Sequence[Piece]]:
        """Each map's pieces, where `slots` maps can run at once.

        A piece's fields mean what the source likes. Its `uri` shows in the job's history,
        and its `length` weighs its work and is never 0.
        """
        raise NotImplementedError(f"{type(self).__name__} must define plan")

    def fetch(self, piece: Piece, config: Config) -> Iterator[Chunk]:
        """A chunk's offsets lie between the piece's start and its end, and show progress."""
        raise NotImplementedError(f"{type(self).__name__} must define fetch")


class Writer:
    """Writes one part file, which the engine opens and closes."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    def write(self, key: Any, value: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define write or write_columns")

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        from howdah.mapreduce.shuffle.columns import to_objects

        for key, value in zip(to_objects(keys), to_objects(values), strict=True):
            self.write(key, value)

    def spill(self) -> None:
        """Writes what it has been holding back, because the task needs the memory."""

    def finish(self) -> None:
        """Writes what follows the last record."""


class OutputFormat:
    #: Whether the format applies `output_codec` inside its files. If not, it wraps them whole.
    compresses_itself = False
    #: Whether the values of `write_columns` may be a RecordBatch, as `map_batch` yielded it.
    takes_tables = False

    def file_name(self, part: str) -> str | None:
        """`part` is a name such as `part-r-00000`. None writes no file."""
        return part

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        raise NotImplementedError(f"{type(self).__name__} must define writer")

    def sink(self, attempt: Attempt) -> AbstractContextManager[Callable[[Any, Any], None]]:
        """Where there is no file: takes the columns, as `Writer.write_columns` does."""
        return nullcontext(lambda keys, values: None)


class NullOutput(OutputFormat):
    """Discards the records, for a job that is run for its counters or its side effects."""

    def file_name(self, part: str) -> None:
        return None


def output_codec(config: Config) -> Codec | None:
    return codec_named(config[OUTPUT_CODEC]) if config[OUTPUT_IS_COMPRESSED] else None
