"""What `-text` can decode. A format is one row of `_FORMATS`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from howdah.cli.fs.items import Item
from howdah.common.compression import CODECS, Chunks, Damaged, as_file
from howdah.common.errors import InvalidRequest
from howdah.common.sequence.container import SequenceReader
from howdah.common.sequence.writables import writable_for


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
        yield "".join(map("{}\t{}\n".format, keys, values)).encode(errors="surrogateescape")


_FORMATS = (
    *(_Format(codec.suffix, codec.signature, codec.decompress) for codec in CODECS),
    _Format(".seq", rb"SEQ[\x01-\x08]", _sequence_file),
)


def as_text(item: Item, chunks: Iterator[bytes | memoryview]) -> Iterator[bytes | memoryview]:
    """The file decoded if its first bytes or its name tell of a format, and else as it is."""
    first = bytes(next(chunks, b""))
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
