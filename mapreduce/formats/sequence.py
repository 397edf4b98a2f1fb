"""Hadoop's SequenceFile: binary keys and values that Java's jobs read and write too."""

import reprlib
import struct
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.common.sequence.container import Header, SequenceReader, SequenceWriter
from howdah.common.sequence.writables import Writable, writable_for
from howdah.common.settings.job import OUTPUT_COMPRESSION_TYPE
from howdah.mapreduce.formats.base import (
    Chunk,
    InputFormat,
    OutputFormat,
    Piece,
    Writer,
    output_codec,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.common.config import Config


class SequenceFileInput(InputFormat):
    """Keys and values as Python's types or, with `as_text`, as Hadoop would print them."""

    def __init__(self, *, as_text: bool = False) -> None:
        self.as_text = as_text

    def is_splittable(self, uri: str) -> bool:
        return True

    def codec_of(self, uri: str) -> None:
        return None

    def read_chunks(self, file: BinaryIO, piece: Piece, config: Config) -> Iterator[Chunk]:
        file.seek(0)
        reader = SequenceReader(file)
        key, value = writable_for(reader.header.key_class), writable_for(reader.header.value_class)
        for batch in reader.batches(piece.start, piece.end):
            yield Chunk(
                batch.offsets, self._objects(key, batch.keys), self._objects(value, batch.values)
            )

    def _objects(self, writable: Writable, items: list[bytes]) -> list[Any]:
        objects = writable.unpack(items)
        return list(map(writable.show, objects)) if self.as_text else objects


class SequenceFileOutput(OutputFormat):
    """`key` and `value` are each str, bytes, int, float, bool, None or a Writable's name."""

    compresses_itself = True

    def __init__(self, key: type | str | None = str, value: type | str | None = str) -> None:
        self.classes = writable_for(key).java_class, writable_for(value).java_class

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        mode = config[OUTPUT_COMPRESSION_TYPE]
        codec = None if mode == "NONE" else output_codec(config)
        return _Writer(file, Header(*self.classes, codec, bool(codec) and mode == "BLOCK"))


class _Writer(Writer):
    def __init__(self, file: BinaryIO, header: Header) -> None:
        super().__init__(file)
        self._writer = SequenceWriter(file, header)
        self._key, self._value = writable_for(header.key_class), writable_for(header.value_class)

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        self._writer.write(_packed(keys, self._key, "key"), _packed(values, self._value, "value"))

    def spill(self) -> None:
        self._writer.flush()

    def finish(self) -> None:
        self._writer.flush()


def _packed(column: pa.Array, writable: Writable, side: str) -> list[bytes]:
    from howdah.mapreduce.shuffle.columns import to_objects

    items, wanted = to_objects(column), writable.python_type
    if wanted is str:  # Bytes pass through Text, as they do through lines.
        items = [
            item.decode(errors="surrogateescape") if type(item) is bytes else item for item in items
        ]
    accepted = (int, float) if wanted is float else wanted
    if not all(issubclass(kind, accepted) for kind in set(map(type, items))):
        wrong = next(item for item in items if not isinstance(item, accepted))
        raise InvalidRequest(
            f"the {side} {reprlib.repr(wrong)} is no {writable.name}; "
            f"give its type, as in SequenceFileOutput({side}=int)"
        )
    try:
        return writable.pack(items)
    except (struct.error, OverflowError, UnicodeEncodeError) as error:
        raise InvalidRequest(f"a {side} does not fit a {writable.name}: {error}") from None
