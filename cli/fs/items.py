"""A path named on the command line, which is printed in the form that it was typed in."""

import errno
import os
import posixpath
from typing import TYPE_CHECKING, NamedTuple

from howdah.client.hdfs import globs
from howdah.client.hdfs.base import BaseFileSystem
from howdah.client.hdfs.status import FileStatus
from howdah.client.hdfs.uris import split_uri
from howdah.common.errors import Unsupported, not_found, os_error

if TYPE_CHECKING:
    from howdah.client.hdfs.filesystem import FileSystem


class Item(NamedTuple):
    fs: BaseFileSystem
    path: str
    shown: str
    found: FileStatus | None

    @property
    def status(self) -> FileStatus:
        if self.found is None:
            raise not_found(self.shown)
        return self.found

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_dir(self) -> bool:
        return self.found is not None and self.found.is_dir

    @property
    def hdfs(self) -> FileSystem:
        """The file system, for what only HDFS can do."""
        from howdah.client.hdfs.filesystem import FileSystem

        if not isinstance(self.fs, FileSystem):
            raise Unsupported(f"`{self.shown}': only HDFS can do this")
        return self.fs

    @property
    def looks_like_dir(self) -> bool:
        return self.shown.rpartition("/")[2] in ("", ".", "..")

    def child(self, name: str, found: FileStatus | None) -> Item:
        folder = "" if self.shown == "." else self.shown.removesuffix("/") + "/"
        return Item(self.fs, posixpath.join(self.path, name), folder + name, found)

    def children(self) -> list[Item]:
        return [self.child(status.name, status) for status in self.fs.scandir(self.path)]

    def error(self, code: int, detail: str | None = None) -> OSError:
        # Hadoop's wording differs from the system's in these two.
        hadoops = {errno.ENOTDIR: "Is not a directory", errno.ENOTEMPTY: "Directory is not empty"}
        return os_error(code, self.shown, detail or hadoops.get(code))

    def require_dir(self) -> None:
        if not self.status.is_dir:
            raise self.error(errno.ENOTDIR)

    def require_file(self) -> None:
        if self.status.is_dir:
            raise self.error(errno.EISDIR)

    def require_parent(self) -> None:
        if self.looks_like_dir or not self.fs.exists(posixpath.dirname(self.path)):
            detail = f"{os.strerror(errno.ENOENT)}: `{self.fs.qualify(self.path)}'"
            raise self.error(errno.ENOENT, detail)


def literal(fs: BaseFileSystem, typed: str) -> Item:
    path = fs.absolute(typed)
    return Item(fs, path, typed, fs.stat_or_none(path))


def expand(fs: BaseFileSystem, pattern: str) -> list[Item]:
    """What a glob matches. A plain path gives itself even if it is missing."""
    if globs.has_wildcard(pattern):
        if matches := fs.glob(pattern):
            return [existing(fs, pattern, found) for found in matches]
        raise not_found(pattern)
    item = literal(fs, globs.unescape(pattern))
    return [existing(fs, pattern, item.found) if item.found else item]


def existing(fs: BaseFileSystem, typed: str, found: FileStatus) -> Item:
    return Item(fs, found.path, _as_typed(fs, typed, found), found)


def _as_typed(fs: BaseFileSystem, typed: str, found: FileStatus) -> str:
    scheme, address, path = split_uri(typed)
    if scheme:
        return f"{scheme}://{address}{found.path}"
    return found.path if path[0] == "/" else posixpath.relpath(found.path, fs.working_folder)
