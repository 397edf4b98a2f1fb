"""`-mkdir`, `-mv`, `-touch`, `-touchz`, `-truncate`, `-concat` and `-setrep`."""

import errno
import posixpath
import time

from howdah.cli.fs.call import Call
from howdah.cli.fs.destination import pair_up, single, split_arguments
from howdah.cli.fs.items import Item
from howdah.cli.generic import UsageError
from howdah.common.errors import InvalidRequest, not_found
from howdah.common.fs_paths import REPLICATION_MAX

_POLL_S = 0.2


def mkdir(call: Call) -> None:
    for item in call.items():
        with call.reporting(item):
            parent = posixpath.dirname(item.path)
            if item.found:
                item.require_dir()
                if not call.has("-p"):
                    raise item.error(errno.EEXIST)
            elif call.has("-p") or item.fs.exists(parent):
                item.fs.mkdirs(item.path)
            else:
                raise not_found(item.fs.qualify(parent))


def mv(call: Call) -> None:
    patterns, last = split_arguments(call)
    destination = single(call, last)
    moves = []
    for source, target in pair_up(call, call.items(patterns), destination):
        if source.fs is target.fs:
            moves.append((source, target))
        else:
            call.report(source.error(errno.EXDEV, "Does not match target filesystem"))
    failures = destination.fs.rename_many((source.path, target.path) for source, target in moves)
    for move, failure in zip(moves, failures, strict=True):
        if failure:
            call.report(failure, *move)


def touchz(call: Call) -> None:
    for item in call.items():
        with call.reporting(item):
            if item.found:
                item.require_file()
                if item.status.size:
                    raise item.error(errno.EEXIST, "Not a zero-length file")
            else:
                item.require_parent()
            item.fs.write_bytes(item.path, b"", overwrite=bool(item.found))


def touch(call: Call) -> None:
    time_ms = int(1000 * (_parse_time(call.options["-t"]) if call.has("-t") else time.time()))
    modified_ms = time_ms if call.has("-m") or not call.has("-a") else None
    accessed_ms = time_ms if call.has("-a") or not call.has("-m") else None
    for item in call.items():
        with call.reporting(item):
            if not item.found:
                if call.has("-c"):
                    continue
                item.require_parent()
                item.fs.write_bytes(item.path, b"", overwrite=False)
            if item.found or call.has("-t"):
                item.fs.set_times(item.path, modified_ms=modified_ms, accessed_ms=accessed_ms)


def _parse_time(typed: str) -> float:
    try:
        return time.mktime(time.strptime(typed, "%Y%m%d:%H%M%S"))
    except ValueError:
        raise UsageError(
            f"Unable to parse the specified timestamp {typed}. "
            "The expected format is yyyyMMdd:HHmmss"
        ) from None


def truncate(call: Call) -> None:
    size = _leading_number(call, "Illegal length, a non-negative integer expected")

    def cut(item: Item) -> None:
        item.require_file()
        if size > item.status.size:
            raise UsageError(
                "Cannot truncate to a larger file size. "
                f"Current size: {item.status.size}, truncate size: {size}."
            )
        if not item.fs.truncate(item.path, size):
            if not call.has("-w"):
                print(
                    f"Truncating {item.shown} to length: {size}. "
                    "Wait for block recovery to complete before further updating this file."
                )
                return
            print(f"Waiting for {item.shown} ...", flush=True)
            while not item.hdfs.is_closed(item.path):
                time.sleep(_POLL_S)
        print(f"Truncated {item.shown} to length: {size}")

    call.for_each(cut)


def concat(call: Call) -> None:
    named = list(call.existing())
    if call.exit_code:
        return
    target, *sources = named
    for item in named:
        item.require_file()
    target.hdfs.concat(target.path, [source.fs.qualify(source.path) for source in sources])


def setrep(call: Call) -> None:
    replication = _leading_number(call, "Illegal replication, a positive integer expected")
    if not 1 <= replication <= REPLICATION_MAX:
        raise UsageError(f"replication must be >= 1 and <= {REPLICATION_MAX}")
    changed = []
    for batch in call.batches(recursive=True):
        if files := [item for item in batch if not item.is_dir]:
            failures = files[0].hdfs.set_replication_many([it.path for it in files], replication)
            for item in call.succeeded(files, failures):
                print(f"Replication {replication} set: {item.shown}")
                changed.append(item)
    if call.has("-w") and changed:
        _await_replication(changed, replication)


def _await_replication(files: list[Item], replication: int) -> None:
    from howdah.client.hdfs.admin import Admin

    nodes = Admin(files[0].hdfs).health().live_nodes
    for item in files:
        if nodes < replication and item.status.size:
            raise InvalidRequest(
                f"not waiting for {replication} replicas, as only {nodes} DataNodes are live. "
                "The rest will be made when more join"
            )
        print(f"Waiting for {item.shown} ...", end="", flush=True)
        while any(len(at.nodes) != replication for at in item.fs.block_locations(item.path)):
            time.sleep(_POLL_S)
        print(" done")


def _leading_number(call: Call, complaint: str) -> int:
    typed = call.arguments.pop(0)
    if not typed.isdecimal():
        call.report(InvalidRequest(complaint))
        raise UsageError(f"{typed!r} is not a whole number")
    return int(typed)
