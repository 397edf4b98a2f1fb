"""Records with their Python types, on their way from one job to the next.

A SequenceFile whose values are the shuffle's own frames. Reading one unpickles it, so these are
never chosen by a file's name or content, but only by the job that reads them.
"""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.common.sequence.container import Header, SequenceReader, SequenceWriter
from howdah.common.sequence.writables import writable_for
from howdah.mapreduce.formats.base import Chunk, OutputFormat, Piece, Writer, output_codec
from howdah.mapreduce.formats.sequence import SequenceFileInput

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.common.config import Config

_METADATA = {"howdah.records": "1"}
_FRAME = writable_for(bytes)


class TypedInput(SequenceFileInput):
    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        from howdah.mapreduce.shuffle.records import read_frames

        file.seek(0)
        reader = SequenceReader(file)
        if reader.header.metadata != _METADATA:
            raise InvalidRequest("the file does not hold the typed records of this Howdah")
        for batch in reader.batches(piece.start, piece.end):
            for offset, frame in zip(batch.offsets, _FRAME.unpack(batch.values), strict=True):
                for records in read_frames(io.BytesIO(frame).read):
                    yield _TypedChunk(offset, records.key_column(), records.values)


class TypedOutput(OutputFormat):
    compresses_itself = True

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        classes = writable_for(None).java_class, _FRAME.java_class
        return _TypedWriter(file, Header(*classes, output_codec(config), metadata=_METADATA))


class _TypedChunk(Chunk):
    def __init__(self, offset: int, keys: pa.Array, values: pa.Array) -> None:
        from howdah.mapreduce.shuffle.columns import PICKLES

        self.offsets = [offset] * len(keys)
        self._columns = keys, values
        # Tuples and pickles are columns that only the shuffle can read.
        self.has_exact_columns = all(
            column.type != PICKLES and not column.type.num_fields for column in self._columns
        )

    def records(self) -> tuple[list[Any], list[Any]]:
        from howdah.mapreduce.shuffle.columns import to_objects

        return to_objects(self._columns[0]), to_objects(self._columns[1])

    def columns(self) -> tuple[pa.Array, pa.Array]:
        import pyarrow as pa

        from howdah.mapreduce.shuffle.columns import PICKLES, to_objects

        keys, values = (
            pa.array(to_objects(column)) if column.type == PICKLES else column
            for column in self._columns
        )
        return keys, values


class _TypedWriter(Writer):
    def __init__(self, file: BinaryIO, header: Header) -> None:
        super().__init__(file)
        self._writer = SequenceWriter(file, header)

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        import pyarrow as pa

        from howdah.mapreduce.shuffle.records import Records

        ungrouped = Records(pa.nulls(len(keys)), None, keys, values)
        self._writer.write([b""], _FRAME.pack([b"".join(ungrouped.to_frame())]))
        self._writer.flush()
