"""`-rm`, `-rmdir` and `-expunge`."""

from __future__ import annotations

import errno
import sys
from contextlib import suppress
from itertools import groupby

from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.cli.generic import confirm
from howdah.client.hdfs.trash import Trash
from howdah.common.errors import InvalidRequest
from howdah.common.settings.client import SAFELY_DELETE_FILES_MAX


def rm(call: Call) -> None:
    recursive = call.has("-r", "-R")
    excused = (FileNotFoundError,) if call.has("-f") else ()
    doomed = []
    for item in _matches(call) if call.has("-f") else call.existing():
        with call.reporting(item), suppress(*excused):
            if not recursive:
                item.require_file()
            if item.path == "/":
                raise InvalidRequest(f"`{item.shown}': the root folder cannot be deleted")
            if not _moved_to_trash(call, item) and _confirmed(call, item):
                doomed.append(item)
    for fs, group in groupby(doomed, lambda item: item.fs):
        items = list(group)
        failures = fs.delete_many((item.path for item in items), recursive=recursive)
        for item, failure in zip(items, failures, strict=True):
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


def _moved_to_trash(call: Call, item: Item) -> bool:
    if call.has("-skipTrash") or item.fs.uri == "file:":
        return False
    trashed = Trash(item.hdfs).put(item.path)
    if trashed:
        source, target = item.fs.qualify(item.path), item.fs.qualify(trashed)
        print(f"Moved: '{source}' to trash at: {target}", file=sys.stderr)
    return trashed is not None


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
