"""One run of a command. A path that fails is reported, and the others still get their turn."""

import errno
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

from howdah.cli.fs import items
from howdah.cli.fs.items import Item
from howdah.cli.generic import UsageError
from howdah.client.hdfs import globs
from howdah.client.hdfs.batches import Chunks, read_in_turn
from howdah.client.hdfs.uris import FileSystems
from howdah.common.errors import EXPECTED, Unavailable, describe


class Call:
    def __init__(
        self, name: str, options: dict[str, str], arguments: list[str], filesystems: FileSystems
    ) -> None:
        self.name = name
        self.options = options
        self.arguments = arguments
        self.filesystems = filesystems
        self.exit_code = 0

    def has(self, *options: str) -> bool:
        return any(option in self.options for option in options)

    def number(self, option: str, default: int) -> int:
        typed = self.options.get(option, str(default))
        if not typed.isdecimal() or int(typed) < 1:
            raise UsageError(f"{option} takes a positive whole number, not {typed!r}")
        return int(typed)

    def report(self, error: Exception, *about: Item) -> None:
        self.exit_code = 1
        message = describe(error)
        if isinstance(error, OSError) and error.strerror and error.filename:
            shown = next((it.shown for it in about if it.path == error.filename), error.filename)
            message = f"`{shown}': {error.strerror}"
        sys.stdout.flush()
        print(f"{self.name}: {message}", file=sys.stderr)

    @contextmanager
    def reporting(self, *about: Item) -> Iterator[None]:
        """Reports a failure and goes on, unless every later path would fail too."""
        try:
            yield
        except BrokenPipeError, UsageError, Unavailable:
            raise
        except EXPECTED as error:
            self.report(error, *about)

    def expand(self, pattern: str) -> list[Item]:
        return items.expand(self.filesystems.holding(pattern), pattern)

    def local(self, typed: str) -> Item:
        """The user's own shell has expanded any glob already."""
        return items.literal(self.filesystems.holding("file:/"), typed)

    def items(self, patterns: list[str] | None = None) -> list[Item]:
        """What the arguments name, missing plain paths included."""
        patterns = self.arguments if patterns is None else patterns
        named, known = [], self._plain_items(patterns)
        for pattern in patterns:
            with self.reporting():
                named += [known[pattern]] if pattern in known else self.expand(pattern)
        return named

    def _plain_items(self, patterns: list[str]) -> dict[str, Item]:
        """Those that exist and are neither globs nor URIs, in one call: xargs brings thousands."""
        plain = [it for it in patterns if it and ":" not in it and globs.escape(it) == it]
        if len(plain) < 2:
            return {}
        fs = self.filesystems.holding(plain[0])
        return {
            typed: items.existing(fs, typed, found)
            for typed, found in zip(plain, fs.stat_many(plain), strict=True)
            if not isinstance(found, Exception)
        }

    def existing(self, patterns: list[str] | None = None) -> Iterator[Item]:
        for item in self.items(patterns):
            if item.found:
                yield item
            else:
                self.report(item.error(errno.ENOENT))

    def contents(self, files: Iterable[Item]) -> Iterator[tuple[Item, Chunks]]:
        """Each with its chunks. Small files are fetched ahead, many to a call."""
        for fs, group in groupby(files, lambda item: item.fs):
            same = list(group)
            statuses = (item.status for item in same)
            chunks = read_in_turn(fs, statuses, verify=not self.has("-ignoreCrc"))
            yield from zip(same, chunks, strict=True)

    def children(self, folder: Item) -> list[Item]:
        with self.reporting(folder):
            return folder.children()
        return []

    def walk(
        self, top: list[Item], children: Callable[[Item], list[Item]] | None = None
    ) -> Iterator[Item]:
        """These and everything under them, each folder before its entries."""
        pending: list[tuple[Item, tuple[int, ...]]] = [(item, ()) for item in reversed(top)]
        while pending:
            item, ancestors = pending.pop()
            if item.is_dir and item.status.file_id in ancestors:
                self.report(item.error(errno.ELOOP))
                continue
            yield item
            if item.is_dir:
                ancestors += (item.status.file_id,)
                entries = (children or self.children)(item)
                pending += [(entry, ancestors) for entry in reversed(entries)]

    def for_each(
        self,
        action: Callable[[Item], object],
        patterns: list[str] | None = None,
        *,
        recursive: bool = False,
    ) -> None:
        for top in self.existing(patterns):
            for item in self.walk([top]) if recursive else [top]:
                with self.reporting(item):
                    action(item)

    def batches(
        self, patterns: list[str] | None = None, *, recursive: bool = False
    ) -> Iterator[list[Item]]:
        """Each of one file system. A folder ends one, so it is changed before it is listed."""
        for _, tops in groupby(self.existing(patterns), lambda item: item.fs):
            batch = []
            for item in self.walk(list(tops)) if recursive else tops:
                batch.append(item)
                if recursive and item.is_dir:
                    yield batch
                    batch = []
            if batch:
                yield batch

    def succeeded(self, batch: list[Item], failures: Iterable[Exception | None]) -> list[Item]:
        """Reports the others."""
        done = []
        for item, failure in zip(batch, failures, strict=True):
            if isinstance(failure, Unavailable):
                raise failure
            if failure:
                self.report(failure, item)
            else:
                done.append(item)
        return done
