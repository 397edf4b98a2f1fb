"""`-rm`, `-rmdir` and `-expunge`."""

import errno
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, repeat

from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.cli.generic import confirm
from howdah.client.hdfs.base import Failure
from howdah.client.hdfs.trash import Trash
from howdah.common.errors import InvalidRequest
from howdah.common.settings.client import SAFELY_DELETE_FILES_MAX


def rm(call: Call) -> None:
    recursive = call.has("-r", "-R")
    excused = (FileNotFoundError,) if call.has("-f") else ()
    named = []
    for item in _matches(call) if call.has("-f") else call.existing():
        with call.reporting(item):
            if not recursive:
                item.require_file()
            if item.path == "/":
                raise InvalidRequest(f"`{item.shown}': the root folder cannot be deleted")
            named.append(item)
    for fs, group in groupby(named, lambda item: item.fs):
        doomed = []
        for item, trashed in _offer_to_trash(call, list(group)):
            with call.reporting(item), suppress(*excused):
                if isinstance(trashed, Exception):
                    raise trashed
                if trashed:
                    source, target = fs.qualify(item.path), fs.qualify(trashed)
                    print(f"Moved: '{source}' to trash at: {target}", file=sys.stderr)
                elif _confirmed(call, item):
                    doomed.append(item)
        failures = fs.delete_many((item.path for item in doomed), recursive=recursive)
        for item, failure in zip(doomed, failures, strict=True):
            if not failure:
                print(f"Deleted {item.shown}")
            elif not isinstance(failure, excused):
                call.report(failure, item)


def _matches(call: Call) -> list[Item]:
    found = []
    for pattern in call.arguments:
        with call.reporting(), suppress(FileNotFoundError):
            found += [item for item in call.expand(pattern) if item.found]
    return found


def _offer_to_trash(call: Call, items: list[Item]) -> Iterator[tuple[Item, str | Failure | None]]:
    if call.has("-skipTrash") or items[0].fs.uri == "file:":
        return zip(items, repeat(None))
    return zip(items, Trash(items[0].hdfs).put_many(item.path for item in items), strict=True)


def _confirmed(call: Call, item: Item) -> bool:
    files_max = call.filesystems.config[SAFELY_DELETE_FILES_MAX] if call.has("-safely") else 0
    if not files_max or (files := item.fs.content_summary(item.path).files) <= files_max:
        return True
    if confirm(f"Proceed deleting {files} files?"):
        return True
    print("Delete aborted at user request.", file=sys.stderr)
    return False


def rmdir(call: Call) -> None:
    def remove(item: Item) -> None:
        item.require_dir()
        try:
            item.fs.delete(item.path)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:
                raise
            if not call.has("--ignore-fail-on-non-empty"):
                raise item.error(errno.ENOTEMPTY) from None

    call.for_each(remove)


def expunge(call: Call) -> None:
    (root,) = call.expand(call.options.get("-fs", "/"))
    Trash(root.hdfs).expunge(everything=call.has("-immediate"))
