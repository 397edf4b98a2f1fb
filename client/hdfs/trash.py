"""A user's trash: `.Trash/Current` in the home folder, and beside it checkpoints named by time.

What another name service holds goes to `.Trash/USER` under its mount point instead.
"""

import calendar
import posixpath
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

from howdah.client.hdfs import bulk
from howdah.client.hdfs.base import MISSING, Failure, PathLike, attempt
from howdah.common import fs_paths
from howdah.common.errors import InvalidRequest, describe
from howdah.common.federation import shared_trashes
from howdah.common.fs_errors import FileSystemError, QuotaExceeded
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.filesystem import FileSystem

_PRIVATE = 0o700


class Trash:
    def __init__(self, filesystem: FileSystem) -> None:
        self._fs = filesystem
        self._home = fs_paths.trash_folder(filesystem.user)
        self._elsewhere = {
            point: f"{shared}/{filesystem.user}"
            for point, shared in shared_trashes(filesystem.config).items()
        }

    def folder_for(self, path: str) -> str:
        return self._elsewhere.get(self._fs.mounts.point_of(path), self._home)

    @property
    def interval_s(self) -> int:
        """How long it keeps things. 0 means that it is off."""
        return self._fs.session.defaults.trash_interval_minutes * 60

    def put(self, path: PathLike) -> str | None:
        """Where the path now is; None if the trash is off or holds it already."""
        path = self._fs.absolute(path)
        folder = self.folder_for(self._fs.mounts.removable(path))
        current = f"{folder}/{fs_paths.TRASH_CURRENT_NAME}"
        defaults = self._fs.mounts.session_of(path).defaults
        if not defaults.trash_interval_minutes or _holds(folder, path):
            return None
        if _holds(path, folder):
            raise InvalidRequest(_refusal(path, "it contains the trash"))
        try:
            if folder != self._home:
                self._claim(folder)
            with suppress(*MISSING, FileExistsError):  # Its parent is usually there already.
                return self._move(path, current + path)
            with suppress(FileNotFoundError):  # A checkpoint may take `Current` away meanwhile.
                return self._make_place_and_move(path, current)
            return self._make_place_and_move(path, current)
        except (QuotaExceeded, InvalidRequest) as error:
            raise FileSystemError(_refusal(path, describe(error))) from error

    def put_many(self, paths: Iterable[PathLike]) -> Iterator[str | Failure | None]:
        """Once a path has found its place, its neighbours follow it there in one call."""
        for parent, group in groupby(map(self._fs.absolute, paths), posixpath.dirname):
            first, *others = group
            yield (place := attempt(self.put, first))
            moved = {}
            if isinstance(place, str) and parent != "/":  # There, some may be mount points.
                moved = self._move_many(others, posixpath.dirname(place))
            for path in others:
                yield moved.pop(path, None) or attempt(self.put, path)

    def expunge(self, *, everything: bool = False) -> None:
        """Deletes the checkpoints that have expired, and makes one of `Current`."""
        for folder in (self._home, *self._elsewhere.values()):
            self._expunge(folder, everything)

    def _expunge(self, folder: str, everything: bool) -> None:
        for entry in self._fs.listdir(folder) if self._fs.exists(folder) else []:
            if everything or self._has_expired(entry.name):
                self._fs.delete(entry.path, recursive=True, missing_ok=True)
        checkpoint = time.strftime(fs_paths.TRASH_CHECKPOINT_FORMAT, time.gmtime())
        with suppress(FileNotFoundError, FileExistsError):  # Empty, or done this very second.
            self._fs.rename(f"{folder}/{fs_paths.TRASH_CURRENT_NAME}", f"{folder}/{checkpoint}")

    def _claim(self, folder: str) -> None:
        """Anyone may make a folder in a shared trash, and could then read what comes into it."""
        self._fs.mkdirs(folder, permission=_PRIVATE)
        if (owner := self._fs.stat(folder).owner) != self._fs.user:
            raise InvalidRequest(f"{folder} belongs to {owner}")

    def _has_expired(self, name: str) -> bool:
        try:
            made = calendar.timegm(time.strptime(name, fs_paths.TRASH_CHECKPOINT_FORMAT))
        except ValueError:
            return False
        return made + self.interval_s < time.time()

    def _make_place_and_move(self, path: str, current: str) -> str:
        target = f"{self._make_parent(current, path)}/{posixpath.basename(path)}"
        return self._move(path, _stamped(target) if self._fs.exists(target) else target)

    def _make_parent(self, current: str, path: str) -> str:
        self._fs.mkdirs(posixpath.dirname(current), permission=_PRIVATE)
        parent = current + posixpath.dirname(path).rstrip("/")
        try:
            self._fs.mkdirs(parent, permission=_PRIVATE)
        except FileExistsError, NotADirectoryError:  # A file removed earlier has a parent's name.
            blocker = parent
            while not self._fs.exists(blocker):
                blocker = posixpath.dirname(blocker)
            parent = _stamped(blocker) + parent.removeprefix(blocker)
            self._fs.mkdirs(parent, permission=_PRIVATE)
        return parent

    def _move_many(self, paths: list[str], folder: str) -> dict[str, str]:
        """The new place of each that could go."""
        targets = [f"{folder}/{posixpath.basename(path)}" for path in paths]
        session, rename = self._fs.mounts.session_of(folder), pb.BatchRequest.RENAME
        failures = bulk.change(session, paths, targets, operation=rename, move_to_trash=True)
        outcomes = zip(paths, targets, failures, strict=True)
        return {path: target for path, target, failure in outcomes if not failure}

    def _move(self, path: str, target: str) -> str:
        request = pb.Rename2Request(source=path, target=target, move_to_trash=True)
        self._fs.call_to_move(request, pb.Done)
        return target


def _holds(folder: str, path: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _stamped(path: str) -> str:
    return f"{path}{time.time_ns() // 1_000_000}"


def _refusal(path: str, reason: str) -> str:
    return f'Cannot move "{path}" to the trash, as {reason}. Consider using -skipTrash option'
