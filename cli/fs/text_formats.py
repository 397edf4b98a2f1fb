"""What `-text` can decode. A format is one row of `_FORMATS`."""

from __future__ import annotations

import bz2
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from howdah.cli.fs.items import Item
from howdah.client.hdfs.base import CHUNK_BYTES
from howdah.common.errors import InvalidRequest

Chunks = Iterable[bytes | memoryview]


class _Format(NamedTuple):
    suffix: str
    signature: bytes | None  # A pattern for its first bytes, if it has a telling one.
    decode: Callable[[Chunks], Chunks]


def _decompress(new_decoder: Callable[[], Any], chunks: Chunks) -> Iterator[bytes]:
    """Any number of streams, end to end, a bounded piece at a time."""
    decoder = None
    for chunk in chunks:
        pending, has_more = bytes(chunk), True
        while has_more:
            decoder = decoder or new_decoder()
            piece = decoder.decompress(pending, CHUNK_BYTES)
            yield piece
            if decoder.eof:
                pending, decoder = decoder.unused_data, None
                has_more = bool(pending)
            else:
                pending = getattr(decoder, "unconsumed_tail", b"")  # bz2 keeps its own.
                has_more = len(piece) == CHUNK_BYTES
    if decoder:
        raise EOFError("it ends in the middle of a stream")


_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_FORMATS = (
    _Format(".gz", rb"\x1f\x8b", partial(_decompress, partial(zlib.decompressobj, _GZIP_WINDOW))),
    _Format(".bz2", rb"BZh[1-9]1AY&SY", partial(_decompress, bz2.BZ2Decompressor)),
    _Format(".deflate", None, partial(_decompress, zlib.decompressobj)),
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
    except (EOFError, zlib.error, OSError) as error:
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise  # Reading failed. A bare OSError is how bz2 reports bad data.
        raise InvalidRequest(
            f"`{item.shown}' is not a whole {known.suffix} file: {error}"
        ) from None
