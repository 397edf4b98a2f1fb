"""Copies trees between file systems: small files in batches, large ones as streams."""

import errno
import os
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress, groupby
from typing import NamedTuple

from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.cli.fs.progress import TransferBar
from howdah.client.hdfs.base import MISSING, Failure, attempt
from howdah.client.hdfs.batches import SMALL_FILE_BYTES_MAX, batched
from howdah.client.hdfs.status import FileStatus
from howdah.common.durable import sync_folder
from howdah.common.errors import Unavailable

_CRC_CHUNK_BYTES = 512
_PRIVATE_FILE = 0o600


class Copy(NamedTuple):
    source: Item
    target: Item

    @property
    def size(self) -> int:
        return self.source.status.size


class Transfer:
    """The work of one command. With `move`, a source goes once its copy is whole."""

    def __init__(self, call: Call, *, move: bool = False) -> None:
        self._call = call
        self._move = move
        self._overwrite = call.has("-f")
        self._replication = 1 if call.has("-l") else None
        self._threads = call.number("-t", 1)
        self._preserved = (call.options["-p"] or "top") if call.has("-p") else ""
        self._keeps_mode = bool({"p", "a"} & set(self._preserved))
        # A copy of a private file must not be readable until it is given its mode.
        self._permission = _PRIVATE_FILE if self._keeps_mode else None
        self._behind_links: set[str] = set()  # A move copies these, and deletes only the link.
        self._is_stopping = False

    def run(self, pairs: Iterable[tuple[Item, Item]]) -> None:
        folders, files = self._plan(pairs)
        folders, files = self._make(folders, files)
        self._shield(folders)
        files = self._succeeded(files, self._check_targets(files))
        batches, streams = self._divide(files)
        with TransferBar(self._call.name, sum(copy.size for copy in files)) as bar:
            for batch in batches:
                streams += self._copy_batch(batch, bar)
            self._finish(self._succeeded(streams, self._copy_streams(streams, bar)))
        self._finish(folders[::-1])

    def stream(self, chunks: Iterable[bytes | memoryview], target: Item, bar: TransferBar) -> None:
        options = {"replication": self._replication, "permission": self._permission}
        with (
            target.fs.open(target.path, "wb" if self._overwrite else "xb", **options)
            if self._call.has("-d")
            else target.fs.open_atomic(target.path, overwrite=self._overwrite, **options)
        ) as file:
            for chunk in chunks:
                if self._is_stopping:
                    raise KeyboardInterrupt
                file.write(chunk)
                bar.advance(len(chunk))

    def _plan(self, pairs: Iterable[tuple[Item, Item]]) -> tuple[list[Copy], list[Copy]]:
        folders: list[Copy] = []
        files: list[Copy] = []
        for top, target in pairs:
            for source in self._call.walk([top]):
                below = source.path.removeprefix(top.path).lstrip("/")
                copy = Copy(source, target.child(below, None) if below else target)
                (folders if source.is_dir else files).append(copy)
                if self._move and below and source.fs.uri == "file:":
                    parent = os.path.dirname(source.path)
                    if parent in self._behind_links or os.path.islink(parent):
                        self._behind_links.add(source.path)
        return folders, files

    def _make(self, folders: list[Copy], files: list[Copy]) -> tuple[list[Copy], list[Copy]]:
        """Leaves out each folder that cannot be made, and silently all that belongs in it."""
        paths = [copy.target.path for copy in folders]
        failures = folders[0].target.fs.mkdirs_many(paths) if folders else []
        unmade = {path for path, failure in zip(paths, failures, strict=True) if failure}

        def has_parent(copy: Copy) -> bool:
            return not unmade or os.path.dirname(copy.target.path) not in unmade

        tried = list(map(has_parent, folders))
        made = self._succeeded(list(compress(folders, tried)), compress(failures, tried))
        return made, list(filter(has_parent, files))

    def _shield(self, folders: list[Copy]) -> None:
        """Closes the copies of private folders before anything is put in them."""
        for source, target in folders if self._keeps_mode else []:
            if source.status.mode & 0o055 != 0o055:
                with self._call.reporting(target):
                    target.fs.chmod(target.path, source.status.mode | 0o700)

    def _check_targets(self, files: list[Copy]) -> Iterator[Failure | None]:
        """Saves copying what could not be named afterwards."""
        paths = [copy.target.path for copy in files]
        statuses = files[0].target.fs.stat_many(paths) if files else []
        claimed = set()
        for copy, found in zip(files, statuses, strict=True):
            if copy.target.path in claimed:  # Two sources have the same name.
                yield copy.target.error(errno.EEXIST)
            elif not isinstance(found, FileStatus):
                yield None if isinstance(found, MISSING) else found
            elif found.is_dir or not self._overwrite:
                yield copy.target.error(errno.EEXIST)
            elif copy.source.fs is copy.target.fs and found.file_id == copy.source.status.file_id:
                yield None if "/.snapshot/" in copy.source.path else _same_file(copy)
            else:
                yield None
            claimed.add(copy.target.path)

    def _divide(self, files: list[Copy]) -> tuple[list[list[Copy]], list[Copy]]:
        """A lone source always streams, since it may be a pipe, which has no size."""
        if len(files) == 1 or self._call.has("-ignoreCrc"):
            return [], files
        small = (copy for copy in files if copy.size <= SMALL_FILE_BYTES_MAX)
        batches = [
            batch
            for _, copies in groupby(small, lambda copy: copy.source.fs)
            for batch in batched(copies, lambda copy: copy.size)
        ]
        return batches, [copy for copy in files if copy.size > SMALL_FILE_BYTES_MAX]

    def _copy_batch(self, batch: list[Copy], bar: TransferBar) -> list[Copy]:
        """Returns those that have to be streamed after all."""
        source_fs, target_fs = batch[0].source.fs, batch[0].target.fs
        contents = source_fs.read_if_small(copy.source.path for copy in batch)
        read = [(copy, it) for copy, it in zip(batch, contents, strict=True) if it is not None]
        outcomes = target_fs.write_many(
            ((copy.target.path, content) for copy, content in read),
            overwrite=self._overwrite,
            permission=self._permission,
            replication=self._replication,
        )
        self._finish(self._succeeded([copy for copy, _ in read], outcomes))
        bar.advance(sum(copy.size for copy, _ in read))
        return [copy for copy, it in zip(batch, contents, strict=True) if it is None]

    def _copy_streams(self, copies: list[Copy], bar: TransferBar) -> Iterator[Failure | None]:
        copy_one = partial(attempt, self._copy_stream, bar)
        if self._threads == 1:
            yield from map(copy_one, copies)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self._threads) as pool:
            try:
                yield from pool.map(copy_one, copies)
            finally:
                self._is_stopping = True

    def _copy_stream(self, bar: TransferBar, copy: Copy) -> None:
        verify = not self._call.has("-ignoreCrc")
        self.stream(copy.source.fs.read_chunks(copy.source.path, verify=verify), copy.target, bar)

    def _succeeded(self, copies: list[Copy], outcomes: Iterable[object]) -> list[Copy]:
        """Reports the others."""
        succeeded = []
        for copy, outcome in zip(copies, outcomes, strict=True):
            if isinstance(outcome, Unavailable):
                raise outcome
            if isinstance(outcome, Exception):
                self._call.report(outcome, *copy)
            else:
                succeeded.append(copy)
        return succeeded

    def _finish(self, copies: list[Copy]) -> None:
        for source, target in copies if self._move or self._call.has("-p", "-crc") else []:
            with self._call.reporting(source, target):
                if self._call.has("-crc") and not source.is_dir:
                    _write_crc_file(target)
                self._preserve(source.status, target)
                if self._move:
                    _make_durable(target)
                    if source.path not in self._behind_links:
                        _delete_if_unchanged(source)

    def _preserve(self, source: FileStatus, target: Item) -> None:
        if "t" in self._preserved:
            target.fs.set_times(
                target.path, modified_ms=source.modified_ms, accessed_ms=source.accessed_ms
            )
        if self._keeps_mode:
            target.fs.chmod(target.path, source.mode)
        if "o" in self._preserved:
            target.fs.chown(target.path, source.owner, source.group)


def _make_durable(copy: Item) -> None:
    """A closed file on HDFS is on disk already."""
    if copy.fs.uri == "file:":
        if not copy.fs.is_dir(copy.path):
            with open(copy.path, "rb") as file:
                os.fsync(file.fileno())
        sync_folder(os.path.dirname(copy.path))


def _delete_if_unchanged(source: Item) -> None:
    """What was written to it after the plan was made may not be in the copy."""
    fs, then = source.fs, source.status
    if not source.is_dir:
        if fs.uri != "file:" and not source.hdfs.is_closed(source.path):
            raise source.error(errno.EBUSY, "is still being written, so it was copied and kept")
        now = fs.stat(source.path)
        if (now.file_id, now.size, now.modified_ms) != (then.file_id, then.size, then.modified_ms):
            raise source.error(errno.EBUSY, "changed while it was being copied, so it was kept")
    fs.delete(source.path)


def _same_file(copy: Copy) -> OSError:
    return copy.source.error(errno.EINVAL, f"is the same file as `{copy.target.shown}'")


def _write_crc_file(file: Item) -> None:
    """In the layout that Hadoop's local file system checks: a CRC-32 of each 512 bytes."""
    folder = file.path.removesuffix(file.name)
    with (
        file.fs.open(file.path, "rb") as data,
        file.fs.open_atomic(f"{folder}.{file.name}.crc") as out,
    ):
        out.write(b"crc\0" + _CRC_CHUNK_BYTES.to_bytes(4))
        while chunk := data.read(_CRC_CHUNK_BYTES):
            out.write(zlib.crc32(chunk).to_bytes(4))
