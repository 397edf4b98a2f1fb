"""`-cat`, `-head`, `-tail`, `-text` and `-checksum`."""

from __future__ import annotations

import fcntl
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from howdah.cli.fs import items
from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.client.hdfs.base import CHUNK_BYTES

_EXCERPT_BYTES = 1024


def cat(call: Call) -> None:
    def show(item: Item) -> None:
        item.require_file()
        _print(item.fs.read_chunks(item.path, verify=not call.has("-ignoreCrc")))

    _widen_pipe()
    call.for_each(show)


def text(call: Call) -> None:
    from howdah.cli.fs.text_formats import as_text

    def show(item: Item) -> None:
        item.require_file()
        _print(as_text(item, item.fs.read_chunks(item.path, verify=not call.has("-ignoreCrc"))))

    call.for_each(show)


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
    def show(item: Item) -> None:
        item.require_file()
        fields = ["NONE"]
        if item.fs.uri != "file:":
            found = item.hdfs.checksum(item.path)
            fields = [found.algorithm, found.value.hex()]
        if call.has("-v"):
            fields.append(f"BlockSize={item.status.block_size}")
        print(item.shown, *fields, sep="\t")

    call.for_each(show)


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


def _widen_pipe() -> None:
    """A pipe holds 64 KiB, so each chunk would take sixteen turns with its reader."""
    if sys.platform == "linux":
        with suppress(OSError):  # It is not a pipe.
            fcntl.fcntl(sys.stdout.fileno(), fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
