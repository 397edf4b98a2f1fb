"""What `-text` can decode. A format is one row of `_FORMATS`."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from howdah.cli.fs.items import Item
from howdah.common.compression import CODECS, Chunks, Damaged, as_file
from howdah.common.errors import InvalidRequest
from howdah.common.sequence.container import SequenceReader
from howdah.common.sequence.writables import writable_for

# Parquet and Avro: these are read by seeking, and printed as JSON Lines.
_TABLE = re.compile(rb"(?P<parquet>PAR1\x15)|(?P<avro>Obj\x01)")


class _Format(NamedTuple):
    suffix: str
    signature: bytes | None  # A pattern for its first bytes, if it has a telling one.
    decode: Callable[[Chunks], Chunks]


def _sequence_file(chunks: Chunks) -> Iterator[bytes]:
    reader = SequenceReader(as_file(chunks))
    key, value = writable_for(reader.header.key_class), writable_for(reader.header.value_class)
    for batch in reader.batches():
        keys = map(key.show, key.unpack(batch.keys))
        values = map(value.show, value.unpack(batch.values))
        yield "".join(map("{}\t{}\n".format, keys, values, strict=True)).encode(
            errors="surrogateescape"
        )


_FORMATS = (
    *(_Format(codec.suffix, codec.signature, codec.decompress) for codec in CODECS),
    _Format(".seq", rb"SEQ[\x01-\x08]", _sequence_file),
)


def _table(item: Item, name: str) -> Iterator[bytes]:
    from howdah.common.config import Config
    from howdah.mapreduce.formats.base import Piece
    from howdah.mapreduce.formats.tables.declared import FORMATS
    from howdah.mapreduce.formats.tables.jsonl import as_json_lines

    size = item.fs.stat(item.path).size
    with item.fs.open(item.path, "rb") as file:
        try:
            for chunk in FORMATS[name][0]().read_chunks(file, Piece("", 0, size, size), Config()):
                yield as_json_lines(chunk.records()[1])
        except Damaged as error:
            raise InvalidRequest(f"`{item.shown}' cannot be read: {error}") from None


def as_text(item: Item, chunks: Iterator[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    """The file decoded if its first bytes or its name tell of a format, and else as it is."""
    first = bytes(next(chunks, b""))
    if table := _TABLE.match(first):
        yield from _table(item, str(table.lastgroup))
        return
    signed = (known for known in _FORMATS if known.signature and re.match(known.signature, first))
    named = (known for known in _FORMATS if item.name.endswith(known.suffix))
    known = next(chain(signed, named), None)
    content = chain([first], chunks)
    if not known or not first:
        yield from content
        return
    try:
        yield from known.decode(content)
    except Damaged as error:
        raise InvalidRequest(
            f"`{item.shown}' is not a whole {known.suffix} file: {error}"
        ) from None
