"""`-put`, `-get`, `-cp` and their kin."""

import errno
import select
import sys
from collections.abc import Iterator
from io import BufferedReader
from typing import cast

from howdah.cli.fs.call import Call
from howdah.cli.fs.destination import pair_up, single, split_arguments
from howdah.cli.fs.display import widen_pipe
from howdah.cli.fs.items import Item
from howdah.cli.fs.progress import TransferBar
from howdah.cli.fs.transfer import Transfer
from howdah.client.hdfs.base import CHUNK_BYTES
from howdah.common.errors import InvalidRequest

_STDIN = "-"


def put(call: Call, *, move: bool = False) -> None:
    names, last = split_arguments(call)
    destination = single(call, last)
    if names == [_STDIN]:
        _put_stdin(call, destination)
    else:
        Transfer(call, move=move).run(pair_up(call, list(map(call.local, names)), destination))


def get(call: Call, *, move: bool = False) -> None:
    patterns, last = split_arguments(call)
    if sources := call.items(patterns):
        Transfer(call, move=move).run(pair_up(call, sources, call.local(last)))


def cp(call: Call) -> None:
    patterns, last = split_arguments(call)
    destination = single(call, last)
    if sources := call.items(patterns):
        Transfer(call).run(pair_up(call, sources, destination))


def move_from_local(call: Call) -> None:
    put(call, move=True)


def move_to_local(call: Call) -> None:
    get(call, move=True)


def _put_stdin(call: Call, target: Item) -> None:
    if target.is_dir or target.looks_like_dir:
        raise target.error(errno.EISDIR, "Is a directory, and standard input needs a file's name")
    if target.found and not call.has("-f"):
        raise target.error(errno.EEXIST)
    with TransferBar(call.name, None) as bar:
        Transfer(call).stream(_stdin_chunks(), target, bar)


def _stdin_chunks() -> Iterator[bytes]:
    widen_pipe(sys.stdin)
    stdin = cast(BufferedReader, sys.stdin.buffer).raw
    # A buffer would wait for the rest of a chunk, deaf to a signal that came with its first bytes.
    while (chunk := stdin.read(CHUNK_BYTES)) != b"":
        if chunk:
            yield chunk
        else:  # The input does not block, and has paused.
            select.select([sys.stdin], [], [])


def append_to_file(call: Call) -> None:
    names, last = split_arguments(call)
    if _STDIN in names and len(names) > 1:
        raise InvalidRequest("stdin (-) must be the sole input argument when present")
    sources = [call.local(name) for name in names if name != _STDIN]
    target = single(call, last)
    for source in sources:
        source.require_file()
        if (
            target.found
            and source.fs is target.fs
            and source.status.file_id == target.found.file_id
        ):
            raise InvalidRequest(f"`{source.shown}': cannot be appended to itself")
    inputs = [source.fs.read_chunks(source.path) for source in sources] or [_stdin_chunks()]
    with (
        target.hdfs.append(target.path, new_block=True)
        if call.has("-n") and target.found
        else target.fs.open(target.path, "ab")
    ) as file:
        for chunks in inputs:
            file.writelines(chunks)


def getmerge(call: Call) -> None:
    patterns, last = split_arguments(call)
    target = call.local(last)
    if target.is_dir:
        raise target.error(errno.EISDIR)
    sources = [
        item
        for top in call.existing(patterns)
        for item in (call.children(top) if top.is_dir else [top])
        if not item.is_dir
    ]
    if call.exit_code:
        return
    total_bytes = sum(source.status.size for source in sources)
    with TransferBar(call.name, total_bytes) as bar, target.fs.open_atomic(target.path) as file:
        for source, chunks in call.contents(sources):
            for chunk in chunks:
                bar.advance(file.write(chunk))
            if call.has("-nl") and (source.status.size or not call.has("-skip-empty-file")):
                file.write(b"\n")
