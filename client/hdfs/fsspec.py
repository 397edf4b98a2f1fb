"""`howdah://` for fsspec, and so for pandas, pyarrow and DuckDB.

A URL is `howdah:///path`, or `howdah://host:port/path` with the configured cluster's address.
"""

import errno
import posixpath
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cached_property, partial
from glob import has_magic
from itertools import groupby
from operator import itemgetter
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.callbacks import DEFAULT_CALLBACK
from fsspec.utils import stringify_path

from howdah.client.hdfs.base import MISSING, BaseFileSystem, attempt, checked, staging_path
from howdah.client.hdfs.files import Reader
from howdah.client.hdfs.filesystem import FileSystem
from howdah.client.hdfs.fsspec_copies import Pair, Planner, copy_small
from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.hdfs.status import FileStatus
from howdah.client.hdfs.uris import split_uri
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unsupported, not_found, os_error


class HowdahFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """`home` is a `HOWDAH_HOME` other than the environment's."""

    protocol = "howdah"
    root_marker = "/"

    def __init__(self, address: str = "", home: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self._address = address
        self._home = home

    @cached_property
    def client(self) -> FileSystem:
        return FileSystem(f"hdfs://{self._address}", config=Config.load(self._home))

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(one) for one in path]
        _, address, plain = split_uri(str(stringify_path(path)))
        if address and ":" not in address:  # As in howdah://data/x, which has no host.
            plain = f"/{address}{plain}"
        return "/" + plain.strip("/")

    @staticmethod
    def _get_kwargs_from_urls(path: str) -> dict[str, str]:
        address = split_uri(path).address
        return {"address": address} if ":" in address else {}

    def _path(self, url: Any) -> str:
        """Each URL's address is checked, since one instance may be handed any URL."""
        address = self._get_kwargs_from_urls(str(url)).get("address", "")
        return self.client.absolute(f"hdfs://{address}{self._strip_protocol(url)}")

    def _paths(self, urls: Any) -> list[str]:
        return [self._path(url) for url in (urls if isinstance(urls, list) else [urls])]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        try:
            return _info(self.client.stat(self._path(path)))
        except MISSING:
            raise not_found(self._path(path)) from None

    def ls(self, path: str, detail: bool = False, **options: Any) -> list[Any]:
        entries = self.client.scandir(self._path(path))
        return [_info(entry) if detail else entry.path for entry in entries]

    def exists(self, path: str, **options: Any) -> bool:
        """fsspec's own would also say no when the cluster is down."""
        return self.client.exists(self._path(path))

    def isdir(self, path: str) -> bool:
        return self.client.is_dir(self._path(path))

    def isfile(self, path: str) -> bool:
        status = self.client.stat_or_none(self._path(path))
        return status is not None and not status.is_dir

    def du(
        self, path: str, total: bool = True, maxdepth: int | None = None, withdirs: bool = False
    ) -> int | dict[str, int]:
        """fsspec's own asks again about each file that it has listed."""
        found = self.find(path, maxdepth, withdirs, detail=True)
        sizes = {name: (info or self.info(name))["size"] for name, info in found.items()}
        return sum(sizes.values()) if total else sizes

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], UTC)

    def mkdir(self, path: str, create_parents: bool = True, **options: Any) -> None:
        if not create_parents:
            self.info(self._parent(path))
        self.makedirs(path)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if not exist_ok and self.exists(path):
            raise os_error(errno.EEXIST, self._path(path))
        self.client.mkdirs(self._path(path))

    def rmdir(self, path: str) -> None:
        if self.isfile(path):
            raise os_error(errno.ENOTDIR, self._path(path))
        self.client.delete(self._path(path))

    def rm_file(self, path: str) -> None:
        self.client.delete(self._path(path))

    def rm(self, path: Any, recursive: bool = False, maxdepth: int | None = None) -> None:
        """For good: only the shell uses the trash."""
        path = self._paths(path)
        whole_trees = recursive and maxdepth is None
        paths = self.expand_path(path, recursive=recursive and not whole_trees, maxdepth=maxdepth)
        checked(self.client.delete_many(reversed(paths), recursive=whole_trees))

    def mv(self, path1: Any, path2: Any, maxdepth: int | None = None, **options: Any) -> None:
        """By renames. fsspec's own copies and then deletes, even what it has copied onto itself."""
        if maxdepth is not None:
            raise Unsupported("a move takes a folder whole, so it has no maxdepth")
        moves = [
            (source, target) for source, target in self._moves(path1, path2) if source != target
        ]
        sources, targets = ({move[end] for move in moves} for end in (0, 1))
        if len(targets) < len(moves) or sources & targets:
            raise InvalidRequest(f"moving {path1} to {path2} would put one source over another")
        for source, target in moves:
            if target.startswith(source.rstrip("/") + "/"):
                raise InvalidRequest(f"{source} cannot be moved into itself")
        checked(self.client.stat_many(sources))
        checked(self.client.mkdirs_many(set(map(posixpath.dirname, targets))))
        checked(self.client.rename_many(moves, overwrite=True))

    def _moves(self, path1: Any, path2: Any) -> Iterable[tuple[str, str]]:
        """As in fsspec, a source that ends in a slash gives its name to no folder."""
        if isinstance(path2, list):
            return zip(map(self._path, path1), map(self._path, path2), strict=True)
        target = self._path(path2)
        if isinstance(path1, list) or has_magic(str(path1)):
            sources = self.expand_path(self._paths(path1))
        elif str(path1).endswith("/") or not (str(path2).endswith("/") or self.isdir(target)):
            return [(self._path(path1), target)]
        else:
            sources = [self._path(path1)]
        return [(source, posixpath.join(target, posixpath.basename(source))) for source in sources]

    def cat(
        self, path: Any, recursive: bool = False, on_error: str = "raise", **options: Any
    ) -> Any:
        if options or not (recursive or isinstance(path, list) or has_magic(str(path))):
            return super().cat(path, recursive, on_error, **options)
        paths = Planner(self).expand_path(path, recursive)
        if paths == [self._strip_protocol(path)]:
            return self.cat_file(paths[0])
        contents = dict(zip(paths, self.client.read_many(paths), strict=True))
        if on_error == "raise":
            checked(contents.values())
        if on_error == "omit":
            return {name: it for name, it in contents.items() if isinstance(it, bytes)}
        return contents

    def cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **options: Any
    ) -> bytes:
        with self._open(path) as file:
            return _read_range(file, start, end)

    def cat_ranges(
        self,
        paths: list[str],
        starts: Any,
        ends: Any,
        max_gap: int | None = None,
        on_error: str = "return",
        **options: Any,
    ) -> list[Any]:
        """Ranges of one file that come in a row share its opening."""
        starts, ends = (it if isinstance(it, list) else [it] * len(paths) for it in (starts, ends))
        results: list[Any] = []
        for path, ranges in groupby(zip(paths, starts, ends, strict=True), itemgetter(0)):
            file = attempt(self._open, path)
            if isinstance(file, Exception):
                results += [file for _ in ranges]
                continue
            with file:
                results += [attempt(_read_range, file, start, end) for _, start, end in ranges]
        return results if on_error == "return" else checked(results)

    def get(
        self,
        rpath: Any,
        lpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        (plan := Planner(self)).get(rpath, lpath, recursive, maxdepth=maxdepth)
        left = self._copy_small(self.client, LocalFileSystem(), plan.pairs, callback, options)
        for source, target in callback.wrap(left):
            with callback.branched(source, target) as child:
                self.get_file(source, target, callback=child, **options)

    def put(
        self,
        lpath: Any,
        rpath: Any,
        recursive: bool = False,
        callback: Any = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **options: Any,
    ) -> None:
        (plan := Planner(self)).put(lpath, rpath, recursive, maxdepth=maxdepth)
        left = self._copy_small(LocalFileSystem(), self.client, plan.pairs, callback, options)
        for source, target in callback.wrap(left):
            with callback.branched(source, target) as child:
                self.put_file(source, target, callback=child, **options)

    def copy(
        self,
        path1: Any,
        path2: Any,
        recursive: bool = False,
        maxdepth: int | None = None,
        on_error: str | None = None,
        **options: Any,
    ) -> None:
        (plan := Planner(self)).copy(path1, path2, recursive, maxdepth=maxdepth)
        left = self._copy_small(self.client, self.client, plan.pairs, DEFAULT_CALLBACK, options)
        sources, targets = ([pair[end] for pair in left] for end in (0, 1))
        super().copy(sources, targets, recursive, on_error=on_error, **options)

    def _copy_small(
        self,
        source_fs: BaseFileSystem,
        target_fs: BaseFileSystem,
        pairs: list[Pair],
        callback: Any,
        options: dict[str, Any],
    ) -> list[Pair]:
        """Returns what is left for fsspec's own way, which knows options and transactions."""
        callback.set_size(len(pairs))
        if options or self._intrans:
            return pairs
        return copy_small(source_fs, target_fs, pairs, callback.relative_update)

    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        if self.info(path1)["type"] == "directory":
            self.client.mkdirs(self._path(path2))
        else:
            with self.client.open_atomic(self._path(path2)) as file:
                file.writelines(self.client.read_chunks(self._path(path1)))

    def pipe_file(self, path: str, value: bytes, mode: str = "overwrite", **options: Any) -> None:
        self.pipe({path: value}, mode=mode)

    def pipe(
        self, path: str | Mapping[str, bytes], value: bytes = b"", mode: str = "overwrite", **_: Any
    ) -> None:
        contents = path if isinstance(path, Mapping) else {path: value}
        files = [(self._path(name), bytes(content)) for name, content in contents.items()]
        if self._intrans:
            for name, content in files:
                super().pipe_file(name, content, mode)
        else:
            checked(self.client.write_many(files, overwrite=mode != "create"))

    def touch(self, path: str, truncate: bool = True, **options: Any) -> None:
        if truncate or not self.exists(path):
            self.pipe_file(path, b"")
        else:
            now_ms = int(datetime.now(UTC).timestamp() * 1000)
            self.client.set_times(self._path(path), modified_ms=now_ms, accessed_ms=now_ms)

    def chmod(self, path: str, mode: int) -> None:
        self.client.chmod(self._path(path), mode)

    def open(self, path: str, *arguments: Any, **options: Any) -> Any:
        return super().open(self._path(path), *arguments, **options)

    def _open(self, path: str, mode: str = "rb", autocommit: bool = True, **options: Any) -> Any:
        """fsspec's `block_size` is a buffer's, so it is not passed on."""
        path, replication = self._path(path), options.get("replication")
        if autocommit or mode == "rb":
            return self.client.open(path, mode, replication=replication)
        if mode == "ab":
            raise Unsupported("a transaction cannot append, since that could not be undone")
        staged = staging_path(path)
        file: Any = self.client.open(staged, "xb", replication=replication)
        file.commit = partial(self.client.rename, staged, path, overwrite=mode == "wb")
        file.discard = partial(self.client.delete, staged, missing_ok=True)
        return file


def _read_range(file: Reader, start: int | None, end: int | None) -> bytes:
    """The bounds are a slice's."""
    span = range(file.size)[start:end]
    return file.pread(len(span), span.start)


def _info(status: FileStatus) -> dict[str, Any]:
    return {
        "name": status.path,
        "type": "directory" if status.is_dir else "file",
        "size": status.size,
        "mtime": status.modified_ms / 1000,
        "mode": status.mode,
        "owner": status.owner,
        "group": status.group,
        "replication": status.replication,
        "block_size": status.block_size,
        "ino": status.file_id,
    }
