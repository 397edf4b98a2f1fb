"""This machine's disk behind the interface of HDFS, for `file:` URIs and local jobs."""

import errno
import grp
import os
import pwd
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, BinaryIO, cast

from howdah.client.hdfs.base import BaseFileSystem, PathLike
from howdah.client.hdfs.status import BlockLocation, Capacity, FileStatus
from howdah.client.hdfs.uris import normalize, split_uri
from howdah.common.errors import InvalidRequest, os_error
from howdah.common.fs_paths import SUCCESS_NAME

#: What Hadoop reports for local files.
BLOCK_SIZE = 32 * 1024 * 1024

_NS_PER_MS = 1_000_000
_AT_FDCWD = -100
_LINUX_NO_REPLACE, _LINUX_EXCHANGE = 1, 2
_MACOS_FLAGS = {_LINUX_NO_REPLACE: 4, _LINUX_EXCHANGE: 2}


class LocalFileSystem(BaseFileSystem):
    """Follows symbolic links, except that `delete` and `rename` act on the link itself."""

    uri = "file:"

    @property
    def working_folder(self) -> str:
        return os.getcwd()

    @property
    def home_folder(self) -> str:
        return os.path.expanduser("~")

    def absolute(self, path: PathLike) -> str:
        scheme, address, plain = split_uri(os.fspath(path))
        if scheme not in ("", "file") or address not in ("", "localhost"):
            raise InvalidRequest(f"Wrong FS: {path}, expected: file:///")
        if not plain:
            raise InvalidRequest("Can not create a Path from an empty string")
        return normalize(plain if plain[0] == "/" else f"{self.working_folder}/{plain}")

    def stat(self, path: PathLike) -> FileStatus:
        path = self.absolute(path)
        return _status(path, os.stat(path))

    def scandir(self, path: PathLike) -> Iterator[FileStatus]:
        top = self.stat(path)
        if not top.is_dir:
            yield top
            return
        for name in sorted(os.listdir(top.path)):
            child = os.path.join(top.path, name)
            with suppress(FileNotFoundError):  # Deleted since it was listed.
                yield _status(child, os.stat(child) if os.path.exists(child) else os.lstat(child))

    def block_locations(self, path: PathLike) -> list[BlockLocation]:
        size = self.stat(path).size
        starts = range(0, size, BLOCK_SIZE)
        return [BlockLocation(start, min(BLOCK_SIZE, size - start)) for start in starts]

    def capacity(self, path: PathLike = "/") -> Capacity:
        import shutil

        return Capacity(*shutil.disk_usage(self.absolute(path)))

    def access(self, path: PathLike, mode: int) -> bool:
        return os.access(self.absolute(path), mode)

    def mkdirs(self, path: PathLike, *, permission: int | None = None) -> None:
        os.makedirs(self.absolute(path), 0o777 if permission is None else permission, exist_ok=True)

    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        source, target = self.absolute(source), self.absolute(target)
        if overwrite:
            os.replace(source, target)
        elif not _rename_with_flag(source, target, _LINUX_NO_REPLACE):
            if os.path.lexists(target):
                raise os_error(errno.EEXIST, target)
            os.rename(source, target)

    def commit_output(
        self,
        source: PathLike,
        target: PathLike,
        *,
        overwrite: bool = False,
        mark_success: bool = False,
        discard: Iterable[PathLike] = (),
    ) -> None:
        source, target = self.stat(source).path, self.absolute(target)
        for path in discard:
            self.delete(path, recursive=True, missing_ok=True)
        if mark_success:
            self.write_bytes(f"{source}/{SUCCESS_NAME}", b"")
        self.mkdirs(os.path.dirname(target))
        if overwrite and self.exists(f"{target}/{SUCCESS_NAME}"):
            _swap(source, target)
            self.delete(source, recursive=True)
        else:
            self.rename(source, target)

    def delete(self, path: PathLike, *, recursive: bool = False, missing_ok: bool = False) -> None:
        path = self.absolute(path)
        if missing_ok and not os.path.lexists(path):
            return
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
        elif recursive and path != "/":
            import shutil

            shutil.rmtree(path)
        else:
            os.rmdir(path)

    def truncate(self, path: PathLike, size: int) -> bool:
        status = self.stat(path)
        if not 0 <= size <= status.size:
            raise InvalidRequest(f"cannot truncate {status.path} of {status.size} bytes to {size}")
        os.truncate(status.path, size)
        return True

    def chmod(self, path: PathLike, mode: int) -> None:
        os.chmod(self.absolute(path), mode)

    def chown(self, path: PathLike, owner: str | None = None, group: str | None = None) -> None:
        try:
            user_id = pwd.getpwnam(owner).pw_uid if owner else -1
            group_id = grp.getgrnam(group).gr_gid if group else -1
        except KeyError as error:
            raise InvalidRequest(f"no such user or group here: {error.args[0]}") from None
        os.chown(self.absolute(path), user_id, group_id)

    def set_times(
        self, path: PathLike, *, modified_ms: int | None = None, accessed_ms: int | None = None
    ) -> None:
        path = self.absolute(path)
        old = os.stat(path)
        accessed_ns = old.st_atime_ns if accessed_ms is None else accessed_ms * _NS_PER_MS
        modified_ns = old.st_mtime_ns if modified_ms is None else modified_ms * _NS_PER_MS
        os.utime(path, ns=(accessed_ns, modified_ns))

    @contextmanager
    def open_atomic(
        self, path: PathLike, *, overwrite: bool = True, **options: int | None
    ) -> Iterator[BinaryIO]:
        """A link, pipe or device such as /dev/stdout is written to, never replaced."""
        path = self.absolute(path)
        special = os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path))
        if overwrite and special:
            with self.open(path, "wb", **options) as file:
                yield cast(BinaryIO, file)
        else:
            with super().open_atomic(path, overwrite=overwrite, **options) as file:
                yield file

    def _open_reader(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def _open_writer(
        self,
        path: str,
        kind: str,
        permission: int | None,
        replication: int | None,
        block_size: int | None,
    ) -> BinaryIO:
        opener = partial(os.open, mode=0o666 if permission is None else permission)
        if not os.path.exists(parent := os.path.dirname(path)):
            os.makedirs(parent, exist_ok=True)
        return cast(BinaryIO, open(path, f"{kind}b", opener=opener))


def _status(path: str, found: os.stat_result) -> FileStatus:
    return FileStatus(
        path=path,
        is_dir=stat.S_ISDIR(found.st_mode),
        size=found.st_size,
        mode=found.st_mode & 0o1777,
        owner=_account_name(pwd.getpwuid, found.st_uid),
        group=_account_name(grp.getgrgid, found.st_gid),
        modified_ms=found.st_mtime_ns // _NS_PER_MS,
        accessed_ms=found.st_atime_ns // _NS_PER_MS,
        replication=int(not stat.S_ISDIR(found.st_mode)),
        block_size=BLOCK_SIZE,
        file_id=found.st_dev << 64 | found.st_ino,
    )


@cache
def _account_name(look_up: Callable[[int], Any], number: int) -> str:
    try:
        return str(look_up(number)[0])
    except KeyError:
        return str(number)


def _swap(first: str, second: str) -> None:
    """On a disk that cannot exchange names, such as NFS, it takes three renames."""
    if not _rename_with_flag(first, second, _LINUX_EXCHANGE):
        aside = f"{first}.replaced"
        os.rename(second, aside)
        os.rename(first, second)
        os.rename(aside, first)


@cache
def _libc() -> Any:
    import ctypes

    return ctypes.CDLL(None, use_errno=True)


def _rename_with_flag(source: str, target: str, linux_flag: int) -> bool:
    """The renames that `os` lacks. False if the system or the disk lacks them too."""
    import ctypes

    libc = _libc()
    old, new = os.fsencode(source), os.fsencode(target)
    if b"\0" in old + new:
        raise InvalidRequest("a path cannot hold a NUL character")
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_AT_FDCWD, old, _AT_FDCWD, new, linux_flag)
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(old, new, _MACOS_FLAGS[linux_flag])
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise os_error(code, target if code == errno.EEXIST or os.path.lexists(source) else source)
    return not failed
