"""What HDFS and the local disk both offer, and the logic that they share.

Paths are literal, except in `glob`. One may be absolute, relative to `working_folder`, or a URI
of this file system. Failures are Python's own: `FileNotFoundError`, `PermissionError`, …
"""

import io
import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, BinaryIO, Literal, Self, TextIO, cast, overload

from howdah.client.hdfs import globs
from howdah.client.hdfs.status import BlockLocation, Capacity, ContentSummary, FileStatus
from howdah.client.hdfs.uris import split_uri
from howdah.common.errors import InvalidRequest

type PathLike = str | os.PathLike[str]
#: What a bulk call gives for one item in place of raising it.
type Failure = OSError | InvalidRequest
FAILURES = (OSError, InvalidRequest)
#: What `stat` raises for a path that names nothing.
MISSING = (FileNotFoundError, NotADirectoryError)
CHUNK_BYTES = 1024 * 1024


class BaseFileSystem(ABC):
    #: The scheme and address, to which an absolute path is appended: `hdfs://host:port`, `file:`.
    uri: str

    @property
    @abstractmethod
    def working_folder(self) -> str: ...

    @property
    @abstractmethod
    def home_folder(self) -> str: ...

    @abstractmethod
    def absolute(self, path: PathLike) -> str:
        """The path from the root, without scheme, `.`, `..` or a trailing slash."""

    def qualify(self, path: PathLike) -> str:
        """The path as a URI, which means the same to every process."""
        return self.uri + self.absolute(path)

    # Looking

    @abstractmethod
    def stat(self, path: PathLike) -> FileStatus: ...

    @abstractmethod
    def scandir(self, path: PathLike) -> Iterator[FileStatus]:
        """A folder's entries by name, fetched as they are needed. A file lists itself."""

    @abstractmethod
    def block_locations(self, path: PathLike) -> list[BlockLocation]:
        """The file's blocks in order. An empty file has none."""

    @abstractmethod
    def capacity(self, path: PathLike = "/") -> Capacity: ...

    @abstractmethod
    def access(self, path: PathLike, mode: int) -> bool:
        """As `os.access`."""

    def listdir(self, path: PathLike) -> list[FileStatus]:
        return list(self.scandir(path))

    def stat_or_none(self, path: PathLike) -> FileStatus | None:
        try:
            return self.stat(path)
        except MISSING:
            return None

    def exists(self, path: PathLike) -> bool:
        return self.stat_or_none(path) is not None

    def is_dir(self, path: PathLike) -> bool:
        status = self.stat_or_none(path)
        return status is not None and status.is_dir

    def walk(self, path: PathLike) -> Iterator[FileStatus]:
        """Everything under a folder, depth first, each folder before its entries."""
        open_folders = [self.scandir(path)]
        while open_folders:
            status = next(open_folders[-1], None)
            if status is None:
                open_folders.pop()
                continue
            yield status
            if status.is_dir:
                open_folders.append(self.scandir(status.path))

    def glob(self, pattern: PathLike) -> list[FileStatus]:
        """What matches a pattern in Hadoop's syntax, by path. No match gives an empty list."""
        found = {
            status.path: status
            for alternative in globs.expand_braces(os.fspath(pattern))
            for status in self._glob(alternative)
        }
        return [found[path] for path in sorted(found)]

    def _glob(self, pattern: str) -> list[FileStatus]:
        if not pattern.startswith("/") and not split_uri(pattern).scheme:
            pattern = f"{globs.escape(self.working_folder)}/{pattern}"
        names = self.absolute(pattern).split("/")
        paths, found = ["/"], []
        for depth, name in enumerate(names, 1):
            if not globs.has_wildcard(name):
                paths = [posixpath.join(path, globs.unescape(name)) for path in paths]
                continue
            matches = globs.matcher(name)
            found = [
                entry for path in paths for entry in self._entries(path) if matches(entry.name)
            ]
            if depth == len(names):
                return found
            paths = [entry.path for entry in found if entry.is_dir]
        return checked(it for it in self.stat_many(paths) if not isinstance(it, MISSING))

    def _entries(self, path: str) -> list[FileStatus]:
        try:
            return [entry for entry in self.scandir(path) if entry.path != path]
        except MISSING:
            return []

    def content_summary(self, path: PathLike) -> ContentSummary:
        folders, files, size = int(self.stat(path).is_dir), 0, 0
        for status in self.walk(path):
            if status.is_dir:
                folders += 1
            else:
                files += 1
                size += status.size
        return ContentSummary(size, files, folders, space_used=size)

    # Changing

    @abstractmethod
    def mkdirs(self, path: PathLike, *, permission: int | None = None) -> None:
        """Makes the folder and its missing parents. It may exist already."""

    @abstractmethod
    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        """Atomically gives `source` the name `target`, whose parent must exist.

        It never moves into a folder: an existing target is a `FileExistsError`, so of two racers
        one wins. With `overwrite`, a file replaces a file, and a folder an empty folder.
        """

    @abstractmethod
    def commit_output(
        self,
        source: PathLike,
        target: PathLike,
        *,
        overwrite: bool = False,
        mark_success: bool = False,
        discard: Iterable[PathLike] = (),
    ) -> None:
        """Atomically renames a job's folder to `target`, making missing parents.

        An existing target is a `FileExistsError`, unless `overwrite` is set and it is a folder
        with `_SUCCESS`, which is then replaced in the same step. `discard` is deleted first, and
        `mark_success` adds an empty `_SUCCESS`.
        """

    @abstractmethod
    def delete(self, path: PathLike, *, recursive: bool = False, missing_ok: bool = False) -> None:
        """For good, without the trash. A folder with entries needs `recursive`."""

    @abstractmethod
    def truncate(self, path: PathLike, size: int) -> bool:
        """Shortens a file. False means that its last block is still being cut."""

    @abstractmethod
    def chmod(self, path: PathLike, mode: int) -> None: ...

    @abstractmethod
    def chown(self, path: PathLike, owner: str | None = None, group: str | None = None) -> None: ...

    @abstractmethod
    def set_times(
        self, path: PathLike, *, modified_ms: int | None = None, accessed_ms: int | None = None
    ) -> None: ...

    # Reading and writing

    @abstractmethod
    def _open_reader(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def _open_writer(
        self,
        path: str,
        kind: str,
        permission: int | None,
        replication: int | None,
        block_size: int | None,
    ) -> BinaryIO:
        """`kind` is w, x or a."""

    @overload
    def open(
        self,
        path: PathLike,
        mode: Literal["rb", "wb", "xb", "ab"],
        *,
        permission: int | None = None,
        replication: int | None = None,
        block_size: int | None = None,
    ) -> BinaryIO: ...

    @overload
    def open(
        self, path: PathLike, mode: Literal["r", "w", "x", "a"] = "r", **options: Any
    ) -> TextIO: ...

    @overload
    def open(self, path: PathLike, mode: str, **options: Any) -> IO[Any]: ...

    def open(
        self,
        path: PathLike,
        mode: str = "r",
        *,
        permission: int | None = None,
        replication: int | None = None,
        block_size: int | None = None,
        **text_options: Any,
    ) -> IO[Any]:
        """As the built-in `open`, without `+`, and UTF-8 by default. Writing makes the parents."""
        kind = mode.replace("b", "", 1) if "b" in mode else mode.replace("t", "", 1)
        if kind not in ("r", "w", "x", "a"):
            raise InvalidRequest(f"the mode must be r, w, x or a, with b or t, not {mode!r}")
        if "b" in mode and text_options:
            raise InvalidRequest(f"a binary file takes no {', '.join(text_options)}")
        if "b" not in mode:
            text_options.setdefault("encoding", "utf-8")
            io.TextIOWrapper(io.BytesIO(), **text_options)  # A bad option must not cost the file.
        path = self.absolute(path)
        if kind == "r":
            file = self._open_reader(path)
        else:
            file = self._open_writer(path, kind, permission, replication, block_size)
        return file if "b" in mode else self._as_text(file, text_options)

    def _as_text(self, file: BinaryIO, options: dict[str, Any]) -> TextIO:
        return io.TextIOWrapper(file, **options)

    @contextmanager
    def open_atomic(
        self, path: PathLike, *, overwrite: bool = True, **options: int | None
    ) -> Iterator[BinaryIO]:
        """A new binary file that gets its name only if the `with` block ends well."""
        path = self.absolute(path)
        staged = staging_path(path)
        try:
            with cast(BinaryIO, self.open(staged, "xb", **options)) as file:
                try:
                    yield file
                except BaseException:
                    self._abandon(file)
                    raise
            self.rename(staged, path, overwrite=overwrite)
        except BaseException as error:
            with suppress(*FAILURES):
                self.delete(staged, missing_ok=True)
            if isinstance(error, OSError) and error.filename == staged:
                error.filename = path
            raise

    def _abandon(self, file: BinaryIO) -> None:
        """Closes a file whose content is no longer wanted."""
        with suppress(OSError):
            file.close()

    def read_chunks(
        self, path: PathLike, offset: int = 0, *, verify: bool = True
    ) -> Iterator[bytes | memoryview]:
        """The fastest way through a file. A chunk is valid only until the next is asked for.

        Without `verify`, HDFS also gives bytes that fail their checksum.
        """
        with self.open(path, "rb") as file:
            if offset:  # A pipe cannot seek.
                file.seek(offset)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def read_bytes(self, path: PathLike) -> bytes:
        with self.open(path, "rb") as file:
            return file.read()

    def write_bytes(
        self,
        path: PathLike,
        data: bytes,
        *,
        overwrite: bool = True,
        permission: int | None = None,
        replication: int | None = None,
    ) -> None:
        mode = "wb" if overwrite else "xb"
        with self.open(path, mode, permission=permission, replication=replication) as file:
            file.write(data)

    # In bulk: a result or a failure for each item, in order. On HDFS, many items to a call.

    def stat_many(self, paths: Iterable[PathLike]) -> list[FileStatus | Failure]:
        return [attempt(self.stat, path) for path in paths]

    def mkdirs_many(self, paths: Iterable[PathLike]) -> list[Failure | None]:
        return [attempt(self.mkdirs, path) for path in paths]

    def rename_many(
        self, pairs: Iterable[tuple[PathLike, PathLike]], *, overwrite: bool = False
    ) -> list[Failure | None]:
        return [attempt(self.rename, *pair, overwrite=overwrite) for pair in pairs]

    def delete_many(
        self, paths: Iterable[PathLike], *, recursive: bool = False
    ) -> list[Failure | None]:
        return [attempt(self.delete, path, recursive=recursive) for path in paths]

    def chmod_many(self, paths: Iterable[PathLike], mode: int) -> list[Failure | None]:
        return [attempt(self.chmod, path, mode) for path in paths]

    def chown_many(
        self, paths: Iterable[PathLike], owner: str | None = None, group: str | None = None
    ) -> list[Failure | None]:
        return [attempt(self.chown, path, owner, group) for path in paths]

    def block_locations_many(
        self, paths: Iterable[PathLike]
    ) -> list[list[BlockLocation] | Failure]:
        return [attempt(self.block_locations, path) for path in paths]

    def read_many(self, paths: Iterable[PathLike]) -> list[bytes | Failure]:
        """The contents of small files."""
        return [attempt(self.read_bytes, path) for path in paths]

    def read_if_small(self, paths: Iterable[PathLike]) -> list[bytes | None]:
        """For files that were listed as small. None leaves one to be streamed, or to fail then."""
        return [it if isinstance(it, bytes) else None for it in self.read_many(paths)]

    def write_many(
        self,
        files: Iterable[tuple[PathLike, bytes]],
        *,
        overwrite: bool = True,
        permission: int | None = None,
        replication: int | None = None,
    ) -> list[Failure | None]:
        """Creates small or empty files from (path, content) pairs. Each appears whole."""
        options = {"permission": permission, "replication": replication}

        def write(path: PathLike, data: bytes) -> None:
            with self.open_atomic(path, overwrite=overwrite, **options) as file:
                file.write(data)

        return [attempt(write, *file) for file in files]

    def close(self) -> None:  # noqa: B027  The local disk holds nothing open.
        """Releases connections. Close the files first."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def staging_path(path: str) -> str:
    """Beside `path`, unique to one writer, and hidden from jobs."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name[:48]}.{os.urandom(6).hex()}._COPYING_"


def attempt[T](operation: Callable[..., T], *arguments: Any, **options: Any) -> T | Failure:
    try:
        return operation(*arguments, **options)
    except FAILURES as failure:
        return failure


def checked[T](results: Iterable[T | Failure]) -> list[T]:
    """A bulk call's results, or its first failure raised."""
    successes = []
    for result in results:
        if isinstance(result, FAILURES):
            raise result
        successes.append(result)
    return successes
