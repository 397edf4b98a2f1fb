"""fsspec's `get`, `put` and `copy` in two steps, so that small files can go in bulk."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fsspec import AbstractFileSystem

from howdah.client.hdfs.base import BaseFileSystem, checked
from howdah.client.hdfs.batches import SMALL_FILE_BYTES_MAX, batched
from howdah.client.hdfs.status import FileStatus

if TYPE_CHECKING:
    from howdah.client.hdfs.fsspec import HowdahFileSystem

Pair = tuple[str, str]


class Planner(AbstractFileSystem):  # type: ignore[misc]
    """Lets fsspec pair sources with targets by its own rules, and only notes the copies.

    It lives for one command, so it can answer from its listings where fsspec asks file by file.
    """

    cachable = False
    root_marker = "/"

    def __init__(self, real: HowdahFileSystem) -> None:
        super().__init__()
        self.pairs: list[Pair] = []
        self.info, self.exists, self.isfile = real.info, real.exists, real.isfile
        self._strip_protocol = real._path
        self._real = real
        self._files: dict[str, dict[str, Any]] = {}

    def get_file(self, rpath: str, lpath: str, **options: Any) -> None:
        self.pairs.append((self._real._path(rpath), os.path.abspath(lpath)))

    def put_file(self, lpath: str, rpath: str, **options: Any) -> None:
        self.pairs.append((os.path.abspath(lpath), self._real._path(rpath)))

    def cp_file(self, path1: str, path2: str, **options: Any) -> None:
        self.pairs.append((self._real._path(path1), self._real._path(path2)))

    def ls(self, path: str, detail: bool = False, **options: Any) -> list[Any]:
        entries = [self._files[path]] if path in self._files else self._real.ls(path, detail=True)
        self._files |= {entry["name"]: entry for entry in entries if entry["type"] == "file"}
        return entries if detail else [entry["name"] for entry in entries]

    def isdir(self, path: str) -> bool:
        return path not in self._files and self._real.isdir(path)


def copy_small(
    source_fs: BaseFileSystem,
    target_fs: BaseFileSystem,
    pairs: list[Pair],
    on_copied: Callable[[int], None],
) -> list[Pair]:
    """Returns the other pairs: folders, large files, and whatever could not be read."""
    targets = {target for _, target in pairs}
    if source_fs is target_fs:
        targets -= {source for source, _ in pairs}
    if len(targets) < len(pairs):  # One copy depends on another, so their order matters.
        return pairs
    sizes = {
        pair: found.size
        for pair, found in zip(pairs, source_fs.stat_many(pair[0] for pair in pairs), strict=True)
        if isinstance(found, FileStatus) and not found.is_dir and found.size <= SMALL_FILE_BYTES_MAX
    }
    copied: set[Pair] = set()
    for batch in batched(sizes, sizes.__getitem__):
        contents = zip(batch, source_fs.read_if_small(pair[0] for pair in batch), strict=True)
        read = {pair: content for pair, content in contents if content is not None}
        _write(target_fs, {pair[1]: content for pair, content in read.items()})
        copied.update(read)
        on_copied(len(read))
    return [pair for pair in pairs if pair not in copied]


def _write(fs: BaseFileSystem, contents: dict[str, bytes]) -> None:
    if fs.uri == "file:":  # In place, as fsspec does it: a file keeps its mode and its links.
        for path, content in contents.items():
            fs.write_bytes(path, content)
    else:
        checked(fs.write_many(contents.items()))
