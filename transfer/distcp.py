"""Copies trees between any two file systems. Each copy is read back before it gets its name."""

import errno
import heapq
import os
import posixpath
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

from fastcrc import crc32

from howdah.client.hdfs.base import FAILURES, MISSING, BaseFileSystem, checked, staging_path
from howdah.client.hdfs.status import FileStatus
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, describe, os_error
from howdah.common.settings.master import MAP_SPECULATIVE
from howdah.mapreduce.formats.base import Chunk, NullOutput, Piece, Source
from howdah.mapreduce.job import Job

COUNTERS = "DistCp Counters"
_FILE_COST_BYTES = 1024**2  # Making a file takes as long as copying this much.
_SMALL_FILE_BYTES = 128 * 1024
_FILES_AT_ONCE = 256


class Root(NamedTuple):
    """The URI of a file or folder, and that of its copy."""

    source: str
    target: str


def find_roots(
    patterns: Sequence[str], target: str, file_systems: FileSystems, *, merges: bool
) -> list[Root]:
    """As `cp -r` does, unless it `merges`: then folders' contents go straight into the target."""
    found = []
    for pattern in patterns:
        fs = file_systems.holding(pattern)
        if not (matches := [it] if (it := fs.stat_or_none(pattern)) else fs.glob(pattern)):
            raise os_error(errno.ENOENT, fs.qualify(pattern))
        found += [(fs.qualify(status.path), status) for status in matches]
    fs = file_systems.holding(target)
    target, goes_inside = fs.qualify(target), len(found) > 1 or fs.is_dir(target)
    roots = []
    for source, status in found:
        keeps_name = goes_inside and not (merges and status.is_dir)
        roots.append(Root(source, posixpath.join(target, status.name) if keeps_name else target))
    _refuse_overlaps(roots)
    for outer, inner in pairwise(sorted(map(_as_folder, roots))):
        if inner.startswith(outer):
            raise InvalidRequest(f"{inner[:-1]} is among the sources twice")
    return roots


def _refuse_overlaps(roots: Sequence[Root]) -> None:
    """A source within any copy could be replaced or deleted, and a copy within one has no end."""
    targets = {_real(root.target): root.target for root in roots}
    sources = {_real(root.source): root.source for root in roots}
    for inners, outers in ((sources, targets), (targets, sources)):
        for real, inner in inners.items():
            for folder in _lineage(real):
                if outer := outers.get(folder):
                    source, target = (inner, outer) if inners is sources else (outer, inner)
                    raise InvalidRequest(f"the source {source} holds, or is in, the copy {target}")


class CopyList(Source):
    """Every file of the roots, shared out evenly. A record is its `Root`, and its size."""

    settings = {MAP_SPECULATIVE.key: "false"}

    def __init__(self, roots: Sequence[Root], maps_max: int | None = None) -> None:
        self._roots = sorted(roots, key=_as_folder)
        self._maps_max = maps_max

    def plan(self, file_systems: FileSystems, slots: int) -> list[list[Piece]]:
        files = []
        for target, (source, status) in _entries(self._roots, file_systems).items():
            if not status.is_dir:
                _refuse_special(source)
                files.append(Piece(source, 0, status.size + _FILE_COST_BYTES, status.size))
            elif not file_systems.holding(source).listdir(source):
                file_systems.holding(target).mkdirs(target)
        splits: list[list[Piece]] = [[] for _ in files[: self._maps_max or slots]]
        loads = [(0, index) for index in range(len(splits))]
        for file in sorted(files, key=lambda piece: -piece.length):
            load, index = loads[0]
            splits[index].append(file)
            heapq.heapreplace(loads, (load + file.length, index))
        return splits

    def fetch(self, piece: Piece, config: Config) -> Iterator[Chunk]:
        root = self._roots[bisect_right(self._roots, f"{piece.uri}/", key=_as_folder) - 1]
        yield Chunk([0], [Root(piece.uri, _target_of(root, piece.uri))], [piece.file_size])


class DistCp(Job):
    reducers = 0
    output_format = NullOutput()
    #: What becomes of a file that the target has: "skip", "update" or "overwrite".
    existing = "skip"
    #: Whether an update reads files of one size, to see if they differ.
    compares_checksums = True

    def map_setup(self) -> None:
        self._waiting: list[Root] = []

    def map(self, file: Root, size: int) -> None:
        self._waiting.append(file)
        if size > _SMALL_FILE_BYTES or len(self._waiting) == _FILES_AT_ONCE:
            self.map_cleanup()

    def map_cleanup(self) -> None:
        waiting, self._waiting = self._waiting, []
        for _, files in groupby(waiting, lambda file: self._fs(file.source)):
            try:
                self._transfer(list(files))
            except (*MISSING, PermissionError) as error:  # Another attempt would fare no better.
                raise InvalidRequest(f"cannot copy: {describe(error)}") from None

    def _transfer(self, files: list[Root]) -> None:
        """Their sources are on one file system, and so are their targets."""
        sources, targets = zip(*files, strict=True)
        fs, small = self._fs(targets[0]), []
        statuses = checked(self._fs(sources[0]).stat_many(sources))
        for file, status, found in zip(files, statuses, fs.stat_many(targets), strict=True):
            self.status(f"copying {file.source}")
            is_kept = not isinstance(found, MISSING) and self._keeps(
                file, status, *checked([found])
            )
            self.count("Files Skipped" if is_kept else "Files Copied", group=COUNTERS)
            self.count("Bytes Skipped" if is_kept else "Bytes Copied", status.size, group=COUNTERS)
            if is_kept:
                continue
            if status.size <= _SMALL_FILE_BYTES and fs.uri.startswith("hdfs:"):
                small.append(file)
            else:
                self._copy(*file)
        if small:
            self._copy_small(small)

    def _keeps(self, file: Root, status: FileStatus, found: FileStatus) -> bool:
        source, target = file
        if found.is_dir:
            raise InvalidRequest(f"cannot copy the file {source} over the folder {target}")
        if self.existing != "update":
            return self.existing == "skip"
        return found.size == status.size and (
            not self.compares_checksums or self._checksum(source) == self._checksum(target)
        )

    def _copy(self, source: str, target: str) -> None:
        with self._staging([target]) as [staged]:
            with self._fs(target).open(staged, "wb") as file:
                checksum = self._checksum(source, file.write)
            if self._checksum(staged) != checksum:
                raise _garbled(source, target)

    def _copy_small(self, files: list[Root]) -> None:
        """HDFS takes many to a call, and under one sync."""
        contents = self._fs(files[0][0]).read_if_small(source for source, _ in files)
        read = {}
        for file, content in zip(files, contents, strict=True):
            if content is None:
                self._copy(*file)
            else:
                read[file] = content
        if read:
            self._write_small(read)

    def _write_small(self, contents: dict[Root, bytes]) -> None:
        targets = [target for _, target in contents]
        fs = self._fs(targets[0])
        with self._staging(targets) as staged:
            checked(fs.write_many(zip(staged, contents.values(), strict=True)))
            copies = checked(fs.read_many(staged))
            for (file, content), copy in zip(contents.items(), copies, strict=True):
                if copy != content:
                    raise _garbled(*file)

    @contextmanager
    def _staging(self, targets: Sequence[str]) -> Iterator[list[str]]:
        """Hidden names, which take the targets' places unless something is raised."""
        fs, staged = self._fs(targets[0]), list(map(staging_path, targets))
        try:
            yield staged
            checked(fs.rename_many(zip(staged, targets, strict=True), overwrite=True))
        except BaseException:
            with suppress(*FAILURES):
                fs.delete_many(staged)
            raise

    def _checksum(self, uri: str, also: Callable[[bytes], object] = len) -> tuple[int, int]:
        """The size and the CRC32C. `also` gets the content."""
        size = crc = 0
        for chunk in map(bytes, self._fs(uri).read_chunks(uri)):
            also(chunk)
            size, crc = size + len(chunk), crc32.iscsi(chunk, crc)
            self.attempt.progress.tick()
        return size, crc

    def _fs(self, uri: str) -> BaseFileSystem:
        return self.attempt.file_systems.holding(uri)


def _refuse_special(source: str) -> None:
    """To read a pipe would take for ever."""
    if source.startswith("file:") and not os.path.isfile(source.removeprefix("file:")):
        raise InvalidRequest(
            f"cannot copy {source!r}: it is a pipe, a socket, a device or a broken link; "
            "move it away, or name the other sources"
        )


def _garbled(source: str, target: str) -> OSError:
    return os_error(errno.EIO, target, f"its checksum is not that of {source}")


def delete_extras(roots: Sequence[Root], file_systems: FileSystems) -> int:
    """Deletes from the copies of folders what the sources lack, by way of the trash on HDFS."""
    wanted = _entries(roots, file_systems)
    fs = file_systems.holding(roots[0].target)
    tops = {_real(root.target) for root in roots}
    extras = [
        entry.path
        for target, (_, status) in wanted.items()
        if status.is_dir and not tops.isdisjoint(_lineage(_real(target)))  # A link may lead out.
        for entry in fs.scandir(target)
        if fs.qualify(entry.path) not in wanted
    ]
    remaining = extras
    if fs.uri.startswith("hdfs:"):
        from howdah.client.hdfs.filesystem import FileSystem
        from howdah.client.hdfs.trash import Trash

        assert isinstance(fs, FileSystem)
        trash = Trash(fs)
        remaining = [path for path in extras if not trash.put(path)]
    checked(fs.delete_many(remaining, recursive=True))
    return len(extras)


def _entries(roots: Sequence[Root], file_systems: FileSystems) -> dict[str, tuple[str, FileStatus]]:
    """The URI and status of every source file and folder, by the URI of its copy."""
    entries: dict[str, tuple[str, FileStatus]] = {}
    for root in roots:
        fs = file_systems.holding(root.source)
        for status in chain([fs.stat(root.source)], fs.walk(root.source)):
            source = fs.qualify(status.path)
            other, known = entries.setdefault(target := _target_of(root, source), (source, status))
            if other != source and not (known.is_dir and status.is_dir):
                raise InvalidRequest(f"both {other} and {source} would be copied to {target}")
    return entries


def _target_of(root: Root, source: str) -> str:
    inner = source.removeprefix(root.source).lstrip("/")
    return posixpath.join(root.target, inner) if inner else root.target


def _real(uri: str) -> str:
    """Past this machine's symbolic links, and without a last slash."""
    if uri.startswith("file:"):
        uri = f"file:{os.path.realpath(uri.removeprefix('file:'))}"
    return uri.rstrip("/")


def _lineage(uri: str) -> Iterator[str]:
    """All that holds it, and itself."""
    return accumulate(uri.split("/"), "{}/{}".format)


def _as_folder(root: Root) -> str:
    """It sorts just before all that the root holds."""
    return f"{root.source.rstrip('/')}/"
