"""The cluster's file system. What moves bytes is imported when it is first needed."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

from howdah.client.hdfs import bulk
from howdah.client.hdfs.base import BaseFileSystem, Failure, PathLike, attempt, checked
from howdah.client.hdfs.session import Session
from howdah.client.hdfs.status import BlockLocation, Capacity, ContentSummary, FileStatus
from howdah.client.hdfs.uris import normalize, require_known, split_uri
from howdah.common import fs_paths
from howdah.common.addresses import node_name
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, not_found, os_error
from howdah.common.fs_errors import FileBusy, RecoveryInProgress
from howdah.common.security.credentials import Credentials
from howdah.common.settings.client import UMASK
from howdah.common.settings.cluster import DEFAULT_FS
from howdah.common.settings.namenode import BLOCK_SIZE, REPLICATION
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.blocks.checksum import FileChecksum

_Batch = pb.BatchRequest
_RECOVERY_S_MAX = 60.0
_BUSY_PAUSE_S = 0.25


class FileSystem(BaseFileSystem):
    """HDFS, as the user of the token in `HOWDAH_HOME`. Safe to share among threads.

    `uri`, if given, must be the configured cluster's. Relative paths start at `/user/NAME`.
    """

    def __init__(
        self,
        uri: str | None = None,
        *,
        config: Config | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        self.config = config = config or Config.load()
        credentials = credentials or Credentials.load(config)
        self.uri = config[DEFAULT_FS].rstrip("/")
        require_known(uri or "", self.uri)
        self.user = credentials.user
        self._umask = config[UMASK]
        # Unless they are set here, 0 leaves these to the NameNode.
        self._replication, self._block_size = (
            config[setting] if setting.key in config.values else 0
            for setting in (REPLICATION, BLOCK_SIZE)
        )
        self.session = Session(config, credentials)
        self._call = self.session.call

    @property
    def home_folder(self) -> str:
        return fs_paths.home_folder(self.user)

    @property
    def working_folder(self) -> str:
        return self.home_folder

    def absolute(self, path: PathLike) -> str:
        text = os.fspath(path)
        if not text:
            raise InvalidRequest("Can not create a Path from an empty string")
        if text[0] != "/":
            require_known(text, self.uri)
            text = os.path.join(self.working_folder, split_uri(text).path)
        if "/." in text or "//" in text or text[-1] == "/":
            text = normalize(text)
        if not text.isascii() or len(text) > fs_paths.PATH_BYTES_MAX:
            fs_paths.split_path(text)  # Refuses what could not even be sent.
        return text

    # Looking

    def stat(self, path: PathLike) -> FileStatus:
        return checked(bulk.stat_many(self.session, [self.absolute(path)]))[0]

    def scandir(self, path: PathLike) -> Iterator[FileStatus]:
        after = ""
        while True:
            entries, remaining = self.list_page(path, after)
            yield from entries
            if not remaining:
                return
            after = entries[-1].name

    def list_page(
        self, path: PathLike, after: str = "", limit: int = fs_paths.BATCH_ITEMS_MAX
    ) -> tuple[list[FileStatus], int]:
        """The entries that follow the name `after`, and how many more follow those."""
        path = self.absolute(path)
        request = pb.ListFolderRequest(path=path, start_after=after, limit=limit)
        page, prefix = self._call(request, pb.ListFolderResponse), path.rstrip("/") + "/"
        paths = [prefix + name if name else path for name in page.names]
        return list(bulk.statuses(paths, page.statuses)), page.remaining_entries

    def block_locations(self, path: PathLike) -> list[BlockLocation]:
        return checked(self.block_locations_many([path]))[0]

    def content_summary(self, path: PathLike) -> ContentSummary:
        request = pb.GetContentSummaryRequest(path=self.absolute(path))
        summary = self._call(request, pb.GetContentSummaryResponse).summary
        return ContentSummary(
            size=summary.length,
            files=summary.file_count,
            folders=summary.directory_count,
            space_used=summary.space_consumed,
            name_quota=None if summary.quota < 0 else summary.quota,
            space_quota=None if summary.space_quota < 0 else summary.space_quota,
            snapshot_size=summary.snapshot_length,
            snapshot_files=summary.snapshot_file_count,
            snapshot_folders=summary.snapshot_directory_count,
            snapshot_space_used=summary.snapshot_space_consumed,
        )

    def capacity(self, path: PathLike = "/") -> Capacity:
        stats = self._call(pb.GetFsStatsRequest(), pb.FsStats)
        return Capacity(stats.capacity, stats.used, stats.remaining)

    def access(self, path: PathLike, mode: int) -> bool:
        try:
            self._call(pb.CheckAccessRequest(path=self.absolute(path), mode=mode), pb.Done)
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            return False
        return True

    def checksum(self, path: PathLike) -> FileChecksum:
        """What `hadoop fs -checksum` gives for the same bytes and block size."""
        from howdah.client.hdfs.blocks.checksum import file_checksum

        return file_checksum(self.session.links, self.absolute(path))

    def is_closed(self, path: PathLike) -> bool:
        """False while the file is being written, truncated or recovered."""
        return self._call(pb.IsFileClosedRequest(path=self.absolute(path)), pb.Answer).result

    # Changing

    def mkdirs(self, path: PathLike, *, permission: int | None = None) -> None:
        mode = hdfs_pb2.Permission(mode=self._masked(permission, 0o777))
        request = pb.MkdirsRequest(path=self.absolute(path), permission=mode, create_parent=True)
        self._call(request, pb.Answer)

    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        source, target = self.absolute(source), self.absolute(target)
        self._call(pb.Rename2Request(source=source, target=target, overwrite=overwrite), pb.Done)

    def commit_output(
        self,
        source: PathLike,
        target: PathLike,
        *,
        overwrite: bool = False,
        mark_success: bool = False,
        discard: Iterable[PathLike] = (),
    ) -> None:
        request = pb.CommitOutputRequest(
            source=self.absolute(source),
            target=self.absolute(target),
            overwrite=overwrite,
            mark_success=mark_success,
            discard=map(self.absolute, discard),
        )
        self._call(request, pb.Done)

    def delete(self, path: PathLike, *, recursive: bool = False, missing_ok: bool = False) -> None:
        request = pb.DeleteRequest(path=self.absolute(path), recursive=recursive)
        if not self._call(request, pb.Answer).result and not missing_ok:
            raise not_found(request.path)

    def truncate(self, path: PathLike, size: int) -> bool:
        request = pb.TruncateRequest(
            path=self.absolute(path), new_length=size, client_name=self.session.client_name
        )
        return self._call(request, pb.Answer).result

    def concat(self, target: PathLike, sources: Iterable[PathLike]) -> None:
        """Moves the blocks of files in the target's folder to its end, and removes those files."""
        paths = map(self.absolute, sources)
        self._call(pb.ConcatRequest(target=self.absolute(target), sources=paths), pb.Done)

    def chmod(self, path: PathLike, mode: int) -> None:
        permission = hdfs_pb2.Permission(mode=mode)
        self._call(
            pb.SetPermissionRequest(path=self.absolute(path), permission=permission), pb.Done
        )

    def chown(self, path: PathLike, owner: str | None = None, group: str | None = None) -> None:
        self._call(pb.SetOwnerRequest(path=self.absolute(path), owner=owner, group=group), pb.Done)

    def set_times(
        self, path: PathLike, *, modified_ms: int | None = None, accessed_ms: int | None = None
    ) -> None:
        request = pb.SetTimesRequest(
            path=self.absolute(path), modification_time_ms=modified_ms, access_time_ms=accessed_ms
        )
        self._call(request, pb.Done)

    def set_replication(self, path: PathLike, replication: int) -> None:
        request = pb.SetReplicationRequest(path=self.absolute(path), replication=replication)
        if not self._call(request, pb.Answer).result:
            raise os_error(errno.EISDIR, self.stat(path).path)

    def recover_lease(self, path: PathLike) -> bool:
        """Takes a file from its writer, keeping what was flushed. Whether it is closed by now."""
        request = pb.RecoverLeaseRequest(
            path=self.absolute(path), client_name=self.session.client_name
        )
        return self._call(request, pb.Answer).result

    def _masked(self, permission: int | None, default: int) -> int:
        return (default if permission is None else permission) & ~self._umask

    # Snapshots

    def create_snapshot(self, folder: PathLike, name: str | None = None) -> str:
        """Returns the snapshot's path. Its default name is made from the time."""
        request = pb.CreateSnapshotRequest(path=self.absolute(folder), name=name)
        return self._call(request, pb.CreateSnapshotResponse).snapshot_path

    def rename_snapshot(self, folder: PathLike, old: str, new: str) -> None:
        request = pb.RenameSnapshotRequest(path=self.absolute(folder), old_name=old, new_name=new)
        self._call(request, pb.Done)

    def delete_snapshot(self, folder: PathLike, name: str) -> None:
        self._call(pb.DeleteSnapshotRequest(path=self.absolute(folder), name=name), pb.Done)

    # Reading and writing

    def _open_reader(self, path: str) -> BinaryIO:
        from howdah.client.hdfs.files import Reader

        return Reader(self.session, path)

    def _open_writer(
        self,
        path: str,
        kind: str,
        permission: int | None,
        replication: int | None,
        block_size: int | None,
    ) -> BinaryIO:
        if kind == "a":
            try:
                return self.append(path)
            except FileNotFoundError:
                kind = "x"
        request = pb.CreateRequest(
            path=path,
            permission=hdfs_pb2.Permission(mode=self._masked(permission, 0o666)),
            client_name=self.session.client_name,
            flags=pb.CREATE | (pb.OVERWRITE if kind == "w" else 0),
            create_parent=True,
            replication=replication or self._replication,
            block_size=block_size or self._block_size,
        )
        return self._writer(path, self._call(request, pb.CreateResponse).status, None)

    def append(self, path: PathLike, *, new_block: bool = False) -> BinaryIO:
        """Opens an existing file at its end. A writer that has died is waited out."""
        request = pb.AppendRequest(
            path=self.absolute(path),
            client_name=self.session.client_name,
            flags=pb.APPEND | (pb.NEW_BLOCK if new_block else 0),
        )
        started = time.monotonic()
        while True:
            try:
                reply = self._call(request, pb.AppendResponse)
            except FileBusy as busy:
                if time.monotonic() - started > self._patience_s(busy, request.path):
                    raise
                time.sleep(_BUSY_PAUSE_S)
            else:
                last_block = reply.block if reply.HasField("block") else None
                return self._writer(request.path, reply.status, last_block)

    def _patience_s(self, busy: FileBusy, path: str) -> float:
        if any(file.name == path and not file.closed for file in list(self.session.writers)):
            return 0
        lapse_s = self.session.defaults.lease_soft_limit_ms / 1000 + 2 * _BUSY_PAUSE_S
        return lapse_s + (_RECOVERY_S_MAX if isinstance(busy, RecoveryInProgress) else 0)

    def _writer(
        self, path: str, status: hdfs_pb2.FileStatus, last_block: hdfs_pb2.LocatedBlock | None
    ) -> BinaryIO:
        from howdah.client.hdfs.files import Writer

        file = cast(BinaryIO, Writer(self.session, path, status, last_block))
        self.session.writers.add(file)
        return file

    def _as_text(self, file: BinaryIO, options: dict[str, Any]) -> TextIO:
        from howdah.client.hdfs.files import TextWriter

        if not file.writable():
            return super()._as_text(file, options)
        text = TextWriter(file, **options)
        self.session.writers.discard(file)  # Closing that first would lose the text still pending.
        self.session.writers.add(text)
        return text

    def _abandon(self, file: BinaryIO) -> None:
        from howdah.client.hdfs.files import Writer

        cast(Writer, file).abandon()

    def read_chunks(
        self, path: PathLike, offset: int = 0, *, verify: bool = True
    ) -> Iterator[bytes | memoryview]:
        from howdah.client.hdfs.blocks.reader import FileReader

        reader = FileReader(self.session.links, self.absolute(path), verify=verify)
        try:
            yield from reader.chunks(offset)
        finally:
            reader.close()

    def read_bytes(self, path: PathLike) -> bytes:
        return checked(self.read_many([path]))[0]

    # In bulk

    def stat_many(self, paths: Iterable[PathLike]) -> list[FileStatus | Failure]:
        return bulk.where_valid(paths, self.absolute, partial(bulk.stat_many, self.session))

    def mkdirs_many(self, paths: Iterable[PathLike]) -> list[Failure | None]:
        mode = self._masked(None, 0o777)
        return self._change_many(paths, operation=_Batch.MKDIRS, mode=mode, create_parent=True)

    def delete_many(
        self, paths: Iterable[PathLike], *, recursive: bool = False
    ) -> list[Failure | None]:
        return self._change_many(paths, operation=_Batch.DELETE, recursive=recursive)

    def chmod_many(self, paths: Iterable[PathLike], mode: int) -> list[Failure | None]:
        return self._change_many(paths, operation=_Batch.SET_PERMISSION, mode=mode)

    def chown_many(
        self, paths: Iterable[PathLike], owner: str | None = None, group: str | None = None
    ) -> list[Failure | None]:
        return self._change_many(paths, operation=_Batch.SET_OWNER, owner=owner, group=group)

    def set_replication_many(
        self, paths: Iterable[PathLike], replication: int
    ) -> list[Failure | None]:
        """Folders are left alone."""
        return self._change_many(paths, operation=_Batch.SET_REPLICATION, replication=replication)

    def _change_many(self, paths: Iterable[PathLike], **fields: Any) -> list[Failure | None]:
        return bulk.where_valid(paths, self.absolute, partial(bulk.change, self.session, **fields))

    def rename_many(
        self, pairs: Iterable[tuple[PathLike, PathLike]], *, overwrite: bool = False
    ) -> list[Failure | None]:
        def run(valid: list[tuple[str, str]]) -> list[Failure | None]:
            sources, targets = [pair[0] for pair in valid], [pair[1] for pair in valid]
            return bulk.change(
                self.session, sources, targets, operation=_Batch.RENAME, overwrite=overwrite
            )

        absolute = self.absolute
        return bulk.where_valid(pairs, lambda pair: (absolute(pair[0]), absolute(pair[1])), run)

    def block_locations_many(
        self, paths: Iterable[PathLike]
    ) -> list[list[BlockLocation] | Failure]:
        def run(valid: list[str]) -> Iterator[list[BlockLocation] | Failure]:
            files = bulk.locate(self.session, valid, node_name(self.config))
            for path, file in zip(valid, files, strict=True):
                yield file if isinstance(file, Exception) else attempt(self._locations, path, file)

        return bulk.where_valid(paths, self.absolute, run)

    def _locations(self, path: str, file: hdfs_pb2.LocatedBlocks) -> list[BlockLocation]:
        found = list(map(_location, file.blocks))
        while file.blocks and (end := found[-1].offset + found[-1].size) < file.file_length:
            request = pb.GetBlockLocationsRequest(
                path=path, offset=end, length=file.file_length - end, is_paged=True
            )
            file = self._call(request, pb.GetBlockLocationsResponse).locations
            found += map(_location, file.blocks)
        return found

    def read_many(self, paths: Iterable[PathLike]) -> list[bytes | Failure]:
        from howdah.client.hdfs import small_files

        return bulk.where_valid(paths, self.absolute, partial(small_files.read_many, self.session))

    def write_many(
        self,
        files: Iterable[tuple[PathLike, bytes]],
        *,
        overwrite: bool = True,
        permission: int | None = None,
        replication: int | None = None,
    ) -> list[Failure | None]:
        from howdah.client.hdfs import small_files

        one_by_one = partial(
            super().write_many, overwrite=overwrite, permission=permission, replication=replication
        )
        run = partial(
            small_files.write_many,
            self.session,
            write_one=lambda file: one_by_one([file])[0],
            block_size=self._block_size,
            mode=self._masked(permission, 0o666),
            overwrite=overwrite,
            replication=replication or self._replication,
        )
        return bulk.where_valid(files, lambda file: (self.absolute(file[0]), file[1]), run)

    def close(self) -> None:
        """Finishes the files that are still being written, and releases the connections."""
        self.session.close()


def _location(block: hdfs_pb2.LocatedBlock) -> BlockLocation:
    nodes = tuple(node.id.host_name for node in block.locations)
    racks = tuple(node.location for node in block.locations)
    return BlockLocation(block.offset, block.block.num_bytes, nodes, racks)
