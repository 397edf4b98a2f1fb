"""`-ls`, `-stat` and `-test`."""

import os
import re
import sys
import time

from howdah.cli.fs.call import Call
from howdah.cli.fs.formatting import human_size, local_minute, mode_letters
from howdah.cli.fs.items import Item
from howdah.cli.generic import UsageError
from howdah.client.hdfs.status import FileStatus


def ls(call: Call) -> None:
    listing = _Listing(call)
    for item in call.existing(call.arguments or ["."]):
        if not item.is_dir or call.has("-d"):
            listing.print(listing.fit([item])[0])
            continue
        entries = listing.entries(item)
        if entries and not call.has("-R", "-C"):
            print(f"Found {len(entries)} items")
        for entry in call.walk(entries, listing.entries) if call.has("-R") else entries:
            listing.print(entry)


class _Listing:
    """Columns widen to fit each folder as it is reached, and never narrow."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._options = call.options
        self._hides_controls = call.has("-q") or sys.stdout.isatty()
        self._owner_width = self._group_width = 0
        self._size_width = 10

    def entries(self, folder: Item) -> list[Item]:
        entries = self._call.children(folder)
        reverse = "-r" in self._options
        if "-t" in self._options:
            entries.sort(key=lambda item: self._time_ms(item.status), reverse=not reverse)
        elif "-S" in self._options:
            entries.sort(key=lambda item: item.status.size, reverse=not reverse)
        elif reverse:
            entries.reverse()
        return self.fit(entries)

    def fit(self, entries: list[Item]) -> list[Item]:
        for entry in entries:
            status = entry.status
            self._owner_width = max(self._owner_width, len(status.owner))
            self._group_width = max(self._group_width, len(status.group))
            self._size_width = max(self._size_width, len(str(status.size)))
        return entries

    def print(self, item: Item) -> None:
        line = item.shown if "-C" in self._options else f"{self._details(item.status)} {item.shown}"
        if self._hides_controls:
            line = "".join(character if character.isprintable() else "?" for character in line)
        print(line)

    def _details(self, status: FileStatus) -> str:
        kind, replicas = ("d", "-") if status.is_dir else ("-", status.replication)
        size = human_size(status.size) if "-h" in self._options else status.size
        policy = "Replicated " if "-e" in self._options else ""
        return (
            f"{kind}{mode_letters(status.mode)} {replicas:>3} "
            f"{status.owner:{self._owner_width}} {status.group:{self._group_width}} "
            f"{policy}{size:>{self._size_width}} {local_minute(self._time_ms(status))}"
        )

    def _time_ms(self, status: FileStatus) -> int:
        return status.accessed_ms if "-u" in self._options else status.modified_ms


def stat(call: Call) -> None:
    template = call.arguments.pop(0) if "%" in call.arguments[0] else "%y"
    if not call.arguments:
        raise UsageError("Not enough arguments: expected 1 but got 0")

    def show(item: Item) -> None:
        fields = _stat_fields(item.status)
        print(re.sub("%(.?)", lambda match: str(fields.get(match[1], match[1])), template))

    call.for_each(show, recursive=call.has("-R"))


def _stat_fields(status: FileStatus) -> dict[str, object]:
    def utc(time_ms: int) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time_ms // 1000))

    return {
        "a": f"{status.mode:o}",
        "A": mode_letters(status.mode),
        "b": status.size,
        "F": "directory" if status.is_dir else "regular file",
        "g": status.group,
        "n": status.name,
        "o": status.block_size,
        "r": status.replication,
        "u": status.owner,
        "x": utc(status.accessed_ms),
        "X": status.accessed_ms,
        "y": utc(status.modified_ms),
        "Y": status.modified_ms,
    }


def test(call: Call) -> None:
    if len(call.options) != 1:
        raise UsageError("Only one test flag is allowed" if call.options else "No test flag given")
    (flag,) = call.options
    if not all(item.found and _holds(flag, item) for item in call.items()):
        call.exit_code = 1


def _holds(flag: str, item: Item) -> bool:
    if flag in ("-r", "-w"):
        return item.fs.access(item.path, os.R_OK if flag == "-r" else os.W_OK)
    empty = item.status.size == 0
    return {"-e": True, "-d": item.is_dir, "-f": not item.is_dir, "-s": not empty, "-z": empty}[
        flag
    ]
