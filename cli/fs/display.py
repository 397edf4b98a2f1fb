"""`-cat`, `-head`, `-tail`, `-text` and `-checksum`."""

import fcntl
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TextIO

from howdah.cli.fs import items
from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.client.hdfs.base import CHUNK_BYTES
from howdah.client.hdfs.batches import Chunks

_EXCERPT_BYTES = 1024


def cat(call: Call) -> None:
    _show_files(call, lambda item, chunks: chunks)


def text(call: Call) -> None:
    from howdah.cli.fs.text_formats import as_text

    _show_files(call, as_text)


def _show_files(call: Call, decode: Callable[[Item, Chunks], Chunks]) -> None:
    widen_pipe(sys.stdout)
    for item, chunks in call.contents(call.existing()):
        with call.reporting(item):
            item.require_file()
            _print(decode(item, chunks))


def head(call: Call) -> None:
    item = _one_file(call)
    with item.fs.open(item.path, "rb") as file:
        _print([file.read(_EXCERPT_BYTES)])


def tail(call: Call) -> None:
    item = _one_file(call)
    pause_s = call.number("-s", 1000) / 1000
    with item.fs.open(item.path, "rb") as file:  # Its status leaves out an open block.
        offset = max(file.seek(0, 2) - _EXCERPT_BYTES, 0)
    offset += _print(item.fs.read_chunks(item.path, offset))
    while call.has("-f"):
        time.sleep(pause_s)
        offset += _print(item.fs.read_chunks(item.path, offset))


def checksum(call: Call) -> None:
    for batch in call.batches():
        is_local = batch[0].fs.uri == "file:"
        paths = [item.path for item in batch]
        results = [None] * len(batch) if is_local else batch[0].hdfs.checksum_many(paths)
        for item, found in zip(batch, results, strict=True):
            with call.reporting(item):
                item.require_file()
                if isinstance(found, Exception):
                    raise found
                fields = [found.algorithm, found.value.hex()] if found else ["NONE"]
                if call.has("-v"):
                    fields.append(f"BlockSize={item.status.block_size}")
                print(item.shown, *fields, sep="\t")


def _one_file(call: Call) -> Item:
    (typed,) = call.arguments
    item = items.literal(call.filesystems.holding(typed), typed)
    item.require_file()
    return item


def _print(chunks: Iterable[bytes | memoryview]) -> int:
    output, size = sys.stdout.buffer, 0
    for chunk in chunks:
        size += len(chunk)
        while chunk:  # An unbuffered standard output may take only a part.
            chunk = chunk[output.write(chunk) :]
    output.flush()
    return size


def widen_pipe(stream: TextIO) -> None:
    """A pipe holds 64 KiB, so each chunk would take sixteen turns with its other end."""
    if sys.platform == "linux":
        with suppress(OSError):  # It is not a pipe.
            fcntl.fcntl(stream.fileno(), fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
