"""Any of fsspec's file systems, S3 among them, behind the interface of HDFS.

An object store has neither folders nor renames. Here a rename is a copy and a delete, so it is
not atomic, and `mkdirs` leaves a hidden marker that keeps the folder in being and holds its id.
"""

import errno
import os
import posixpath
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, BinaryIO, NoReturn, cast

import fsspec

from howdah.client.hdfs.base import MISSING, BaseFileSystem, PathLike
from howdah.client.hdfs.status import BlockLocation, FileStatus
from howdah.client.hdfs.uris import normalize, split_uri
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unsupported, os_error
from howdah.common.extras import optional
from howdah.common.fs_paths import SUCCESS_NAME
from howdah.common.settings.tables import S3_ACCESS_KEY, S3_ENDPOINT, S3_SECRET_KEY

_MARKER = ".howdah-folder"
#: What says that a folder is whole. They are the first to leave it, and the last to arrive.
_SEALS = (SUCCESS_NAME, _MARKER)
_CLAIM_PREFIX = ".howdah-claim-"
_CLAIM_PATIENCE_S = 10.0
_CLAIM_POLL_S = 0.1
_BLOCK_BYTES = 16 * 1024**2
_S3_OPTIONS = {"endpoint_url": S3_ENDPOINT, "key": S3_ACCESS_KEY, "secret": S3_SECRET_KEY}


class ForeignFileSystem(BaseFileSystem):
    working_folder = home_folder = "/"

    def __init__(self, scheme: str, address: str, config: Config) -> None:
        if ":" in address.rpartition("@")[0]:
            raise InvalidRequest(
                "a password in a URL would show in the job's history; "
                f"give it as -D fs.{scheme}.password=..."
            )
        self.uri = f"{scheme}://{address}"
        options = _options(scheme, config)
        try:
            self._fs, _ = fsspec.url_to_fs(
                f"{self.uri}/", use_listings_cache=False, skip_instance_cache=True, **options
            )
        except (ImportError, ValueError, TypeError) as error:
            raise InvalidRequest(f'No FileSystem for scheme "{scheme}": {error}') from None
        self._is_store = bool(self._fs.async_impl)

    def absolute(self, path: PathLike) -> str:
        return normalize(f"/{split_uri(os.fspath(path)).path}")

    def stat(self, path: PathLike) -> FileStatus:
        path = self.absolute(path)
        with self._naming(path) as native:
            status = _status(path, self._fs.info(native))
        if status.is_dir:
            with suppress(*MISSING):
                return status._replace(file_id=int(self.read_bytes(f"{path}/{_MARKER}")))
        return status

    def scandir(self, path: PathLike) -> Iterator[FileStatus]:
        top = self.stat(path)
        if not top.is_dir:
            return iter([top])
        return (entry for entry in self._children(top.path) if entry.name != _MARKER)

    def block_locations(self, path: PathLike) -> list[BlockLocation]:
        size = self.stat(path).size
        return [BlockLocation(0, size)] if size else []

    def mkdirs(self, path: PathLike, *, permission: int | None = None) -> None:
        if not self.is_dir(path):
            marker = f"{self.absolute(path)}/{_MARKER}"
            self.write_bytes(marker, b"%d" % int.from_bytes(os.urandom(16)))

    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        if not overwrite and self.exists(target):
            raise os_error(errno.EEXIST, self.qualify(target))
        tree = self._tree(self.stat(source))
        self._move(tree, self._seals_in(tree), self.absolute(target))

    def commit_output(
        self,
        source: PathLike,
        target: PathLike,
        *,
        overwrite: bool = False,
        mark_success: bool = False,
        discard: Iterable[PathLike] = (),
    ) -> None:
        """Not atomic, but `_SUCCESS` marks a whole output. `mkdirs` must have made `source`."""
        for path in discard:
            self.delete(path, recursive=True, missing_ok=True)
        tree = self._tree(top := self.stat(source))
        # If the marker is still there, nobody had begun to take files away as they were listed.
        if f"/{_MARKER}" not in (seals := self._seals_in(tree)):
            raise os_error(errno.ENOENT, self.qualify(top.path), "it is being moved or deleted")
        if mark_success:
            seals[f"/{SUCCESS_NAME}"] = b""
        target = self.absolute(target)
        if self.exists(target):
            self._check_replaceable(target, overwrite)
        with self._claiming(target):
            old = self._tree(self.stat(target))[:-1]
            if old := [entry for entry in old if not _is_claim(entry, target)]:
                self._check_replaceable(target, overwrite)  # It may have come meanwhile.
            for entry in old:
                self._remove(entry)
            self._move(tree, seals, target)

    def delete(self, path: PathLike, *, recursive: bool = False, missing_ok: bool = False) -> None:
        status = self.stat_or_none(path) if missing_ok else self.stat(path)
        if status and status.is_dir and not recursive and self.listdir(path):
            raise os_error(errno.ENOTEMPTY, self.qualify(path))
        if status:
            for entry in self._tree(status):
                self._remove(entry)

    def _lacking(self, *arguments: Any, **options: Any) -> NoReturn:
        raise Unsupported(f"{self.uri} can only list, read, write, rename and delete")

    capacity = access = truncate = chmod = chown = set_times = _lacking

    def _open_reader(self, path: str) -> BinaryIO:
        with self._naming(path) as native:
            return cast(BinaryIO, self._fs.open(native, "rb", block_size=_BLOCK_BYTES))

    def _open_writer(
        self,
        path: str,
        kind: str,
        permission: int | None,
        replication: int | None,
        block_size: int | None,
    ) -> BinaryIO:
        if kind == "x" and self.exists(path):
            raise os_error(errno.EEXIST, self.qualify(path))
        with self._naming(path) as native:
            self._make_parent(native)
            return cast(BinaryIO, self._fs.open(native, "ab" if kind == "a" else "wb"))

    def _check_replaceable(self, output: str, overwrite: bool) -> None:
        if not (overwrite and self.exists(f"{output}/{SUCCESS_NAME}")):
            raise os_error(errno.EEXIST, self.qualify(output))

    @contextmanager
    def _claiming(self, folder: str) -> Iterator[None]:
        """Keeps other commits out. Few stores can create a file exclusively, so none is asked to.

        Each commit leaves a claim and then lists the claims, so of any two, at least one sees the
        other. It goes on only if it sees none. If both do, the lower name waits for the other to
        give way. A claim never expires, since its owner may only be slow.
        """
        own = f"{folder}/{_CLAIM_PREFIX}{os.urandom(16).hex()}"
        try:
            self.write_bytes(own, b"")
            deadline_s = time.monotonic() + _CLAIM_PATIENCE_S
            while rivals := self._claims(folder) - {own}:
                if min(rivals) < own or time.monotonic() > deadline_s:
                    problem = (
                        "another job is putting its output here; choose another. If no such job "
                        f"is running, one was cut short: delete {self.qualify(min(rivals))}"
                    )
                    raise os_error(errno.EBUSY, self.qualify(folder), problem)
                time.sleep(_CLAIM_POLL_S)
            yield
        finally:
            self.delete(own, missing_ok=True)

    def _claims(self, folder: str) -> set[str]:
        return {entry.path for entry in self._children(folder) if _is_claim(entry, folder)}

    # One name at a time, since fsspec's recursive calls take names for patterns.

    def _children(self, folder: str) -> list[FileStatus]:
        with self._naming(folder) as native:
            listed = {info["name"].rstrip("/"): info for info in self._fs.ls(native, detail=True)}
        listed.pop(native.rstrip("/"), None)  # Some tools store an object for the folder itself.
        return sorted(
            _status(posixpath.join(folder, posixpath.basename(name)), info)
            for name, info in listed.items()
        )

    def _tree(self, top: FileStatus) -> list[FileStatus]:
        """In the order in which it is taken apart: seals first, and a folder after its entries."""
        if not top.is_dir:
            return [top]
        inner = [entry for child in self._children(top.path) for entry in self._tree(child)]
        return [*sorted(inner, key=lambda entry: entry.name not in _SEALS or entry.is_dir), top]

    def _seals_in(self, tree: list[FileStatus]) -> dict[str, bytes]:
        """Their contents, by their paths below the top."""
        return {
            entry.path.removeprefix(tree[-1].path): self.read_bytes(entry.path)
            for entry in tree[:-1]
            if entry.name in _SEALS and not entry.is_dir
        }

    def _move(self, tree: list[FileStatus], seals: dict[str, bytes], target: str) -> None:
        for entry in tree:
            inner = entry.path.removeprefix(tree[-1].path)
            if entry.is_dir or inner in seals:
                self._remove(entry)
            else:
                self._move_file(entry.path, target + inner)
        # The id comes last: whoever finds it may take the rest for granted.
        for inner in sorted(seals, key=lambda inner: inner.endswith(_MARKER)):
            self.write_bytes(target + inner, seals[inner])

    def _move_file(self, source: str, target: str) -> None:
        with self._naming(source) as old, self._naming(target) as new:
            self._make_parent(new)
            if self._is_store:
                self._fs.cp_file(old, new)
                self._fs.rm_file(old)
            else:
                self._fs.mv(old, new)

    def _remove(self, status: FileStatus) -> None:
        """A file, or a folder that has been emptied."""
        if not status.is_dir:
            with self._naming(status.path) as native:
                self._fs.rm_file(native)
        elif not self._is_store:
            with suppress(*MISSING), self._naming(status.path) as native:
                self._fs.rmdir(native)

    def _make_parent(self, native: str) -> None:
        if not self._is_store:  # There it would make a bucket.
            self._fs.makedirs(posixpath.dirname(native), exist_ok=True)

    @contextmanager
    def _naming(self, path: str) -> Iterator[str]:
        """Gives fsspec's name for the path, and puts ours in what goes wrong."""
        uri = self.qualify(path)
        try:
            yield self._fs._strip_protocol(uri)
        except FileNotFoundError:
            raise os_error(errno.ENOENT, uri) from None
        except Exception as error:  # Each store's library has classes of its own.
            code = errno.EACCES if isinstance(error, PermissionError) else errno.EIO
            raise os_error(code, uri, str(error)) from None


def _is_claim(entry: FileStatus, folder: str) -> bool:
    return entry.path.startswith(f"{folder}/{_CLAIM_PREFIX}")


def _options(scheme: str, config: Config) -> dict[str, Any]:
    """`fs.SCHEME.NAME` is the argument NAME of fsspec's class."""
    prefix, truths = f"fs.{scheme}.", {"true": True, "false": False}
    options = {
        name: truths.get(str(value), value)
        for key, value in config.values.items()
        if key.startswith(prefix) and (name := key.removeprefix(prefix)).isidentifier()
    }
    if scheme in ("s3", "s3a"):
        optional("s3fs", "s3")
        options.pop("endpoint", None)
        options |= {name: config[known] for name, known in _S3_OPTIONS.items() if known in config}
    return options


def _status(path: str, info: dict[str, Any]) -> FileStatus:
    is_dir = info["type"] == "directory"
    modified = info.get("LastModified") or info.get("mtime") or 0
    if isinstance(modified, datetime):
        modified = modified.timestamp()
    return FileStatus(
        path=path,
        is_dir=is_dir,
        size=0 if is_dir else info["size"],
        mode=0o777 if is_dir else 0o666,
        owner="",
        group="",
        modified_ms=int(modified * 1000) if isinstance(modified, int | float) else 0,
        accessed_ms=0,
        replication=int(not is_dir),
        block_size=_BLOCK_BYTES,
        file_id=0,
    )
