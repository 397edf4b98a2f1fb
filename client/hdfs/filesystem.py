"""The cluster's file system. What moves bytes is imported when it is first needed."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

from howdah.client.hdfs import bulk, lookups
from howdah.client.hdfs.base import BaseFileSystem, Failure, PathLike, attempt, checked
from howdah.client.hdfs.mounts import Mounts
from howdah.client.hdfs.session import Session
from howdah.client.hdfs.status import BlockLocation, Capacity, ContentSummary, FileStatus
from howdah.client.hdfs.uris import KnownUris, normalize, split_uri
from howdah.common import fs_paths
from howdah.common.addresses import node_name
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unavailable, not_found, os_error
from howdah.common.security.credentials import Credentials
from howdah.common.settings.client import UMASK
from howdah.common.settings.cluster import DEFAULT_FS
from howdah.common.settings.namenode import BLOCK_SIZE, REPLICATION
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from howdah.client.hdfs.blocks.checksum import FileChecksum


_Batch = pb.BatchRequest
_FIRST: Callable[[tuple[str, Any]], str] = itemgetter(0)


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
        self._known_uris = KnownUris(config)
        self._known_uris.service_of(uri or "")
        self.user = credentials.user
        self._umask = config[UMASK]
        # Unless they are set here, 0 leaves these to the NameNode.
        self._replication, self._block_size = (
            config[setting] if setting.key in config.values else 0
            for setting in (REPLICATION, BLOCK_SIZE)
        )
        self.mounts = Mounts(config, credentials)
        self.session = self.mounts.main  # For what concerns no path.

    def call[Response: Message](self, request: Any, response_type: type[Response]) -> Response:
        """Sends a request to the NameNode that holds its `path`."""
        return self.mounts.session_of(request.path).call(request, response_type)

    def call_to_move[Response: Message](
        self, request: Any, response_type: type[Response]
    ) -> Response:
        """Likewise, for a request that has a `source` and a `target`."""
        source, _ = self.mounts.movable(request.source, request.target)
        return self.mounts.session_of(source).call(request, response_type)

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
            text = self._from_root(text)
        if "/." in text or "//" in text or text[-1] == "/":
            text = normalize(text)
        if not text.isascii() or len(text) > fs_paths.PATH_BYTES_MAX:
            fs_paths.split_path(text)  # Refuses what could not even be sent.
        return text

    def _from_root(self, text: str) -> str:
        named = self._known_uris.service_of(text)
        path = os.path.join(self.working_folder, split_uri(text).path)
        if named and named != (holder := self.mounts.name_of(normalize(path))):
            raise InvalidRequest(
                f"{text} is outside the mounts of {named}: {path} belongs to {holder}. "
                f"To look past the mount table, use `hdfs dfs -fs hdfs://{named}`"
            )
        return path

    # Looking

    def stat(self, path: PathLike) -> FileStatus:
        path = self.absolute(path)
        return checked(bulk.stat_many(self.mounts.session_of(path), [path]))[0]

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
        page, prefix = self.call(request, pb.ListFolderResponse), path.rstrip("/") + "/"
        paths = [prefix + name if name else path for name in page.names]
        entries = bulk.statuses(paths, page.statuses)
        return list(map(self._mounted, entries) if path == "/" else entries), page.remaining_entries

    def _mounted(self, entry: FileStatus) -> FileStatus:
        """While its name service is down, a mount point shows as the folder that it covers."""
        if entry.path in self.mounts.points:
            with suppress(Unavailable, FileNotFoundError):
                return self.stat(entry.path)
        return entry

    def block_locations(self, path: PathLike) -> list[BlockLocation]:
        return checked(self.block_locations_many([path]))[0]

    def content_summary(self, path: PathLike) -> ContentSummary:
        return lookups.content_summary(self.mounts, self.absolute(path))

    def capacity(self, path: PathLike = "/") -> Capacity:
        stats = self.session.call(pb.GetFsStatsRequest(), pb.FsStats)
        return Capacity(stats.capacity, stats.used, stats.remaining)

    def access(self, path: PathLike, mode: int) -> bool:
        try:
            self.call(pb.CheckAccessRequest(path=self.absolute(path), mode=mode), pb.Done)
        except PermissionError, FileNotFoundError, NotADirectoryError:
            return False
        return True

    def checksum(self, path: PathLike) -> FileChecksum:
        """What `hadoop fs -checksum` gives for the same bytes and block size."""
        return checked(self.checksum_many([path]))[0]

    def is_closed(self, path: PathLike) -> bool:
        """False while the file is being written, truncated or recovered."""
        return self.call(pb.IsFileClosedRequest(path=self.absolute(path)), pb.Answer).result

    # Changing

    def mkdirs(self, path: PathLike, *, permission: int | None = None) -> None:
        mode = hdfs_pb2.Permission(mode=self._masked(permission, 0o777))
        request = pb.MkdirsRequest(path=self.absolute(path), permission=mode, create_parent=True)
        self.call(request, pb.Answer)

    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        source, target = self.absolute(source), self.absolute(target)
        request = pb.Rename2Request(source=source, target=target, overwrite=overwrite)
        self.call_to_move(request, pb.Done)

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
        for path in request.discard:
            self.mounts.movable(path, request.target)
        self.call_to_move(request, pb.Done)

    def delete(self, path: PathLike, *, recursive: bool = False, missing_ok: bool = False) -> None:
        request = pb.DeleteRequest(path=self._removable(path), recursive=recursive)
        if not self.call(request, pb.Answer).result and not missing_ok:
            raise not_found(request.path)

    def _removable(self, path: PathLike) -> str:
        return self.mounts.removable(self.absolute(path))

    def truncate(self, path: PathLike, size: int) -> bool:
        request = pb.TruncateRequest(
            path=self.absolute(path), new_length=size, client_name=self._client_name(path)
        )
        return self.call(request, pb.Answer).result

    def concat(self, target: PathLike, sources: Iterable[PathLike]) -> None:
        """Moves the blocks of files in the target's folder to its end, and removes those files."""
        target = self.absolute(target)
        paths = [self.mounts.movable(self.absolute(path), target)[0] for path in sources]
        self.mounts.session_of(target).call(pb.ConcatRequest(target=target, sources=paths), pb.Done)

    def chmod(self, path: PathLike, mode: int) -> None:
        permission = hdfs_pb2.Permission(mode=mode)
        self._set_access(pb.SetPermissionRequest(path=self.absolute(path), permission=permission))

    def chown(self, path: PathLike, owner: str | None = None, group: str | None = None) -> None:
        self._set_access(pb.SetOwnerRequest(path=self.absolute(path), owner=owner, group=group))

    def _set_access(self, request: pb.SetPermissionRequest | pb.SetOwnerRequest) -> None:
        for session in self.mounts.sessions_under(request.path):
            session.call(request, pb.Done)

    def set_times(
        self, path: PathLike, *, modified_ms: int | None = None, accessed_ms: int | None = None
    ) -> None:
        request = pb.SetTimesRequest(
            path=self.absolute(path), modification_time_ms=modified_ms, access_time_ms=accessed_ms
        )
        self.call(request, pb.Done)

    def set_replication(self, path: PathLike, replication: int) -> None:
        request = pb.SetReplicationRequest(path=self.absolute(path), replication=replication)
        if not self.call(request, pb.Answer).result:
            raise os_error(errno.EISDIR, self.stat(path).path)

    def recover_lease(self, path: PathLike) -> bool:
        """Takes a file from its writer, keeping what was flushed. Whether it is closed by now."""
        request = pb.RecoverLeaseRequest(
            path=self.absolute(path), client_name=self._client_name(path)
        )
        return self.call(request, pb.Answer).result

    def _client_name(self, path: PathLike) -> str:
        return self.mounts.session_of(self.absolute(path)).client_name

    def _masked(self, permission: int | None, default: int) -> int:
        return (default if permission is None else permission) & ~self._umask

    # Snapshots

    def create_snapshot(self, folder: PathLike, name: str | None = None) -> str:
        """Returns the snapshot's path. Its default name is made from the time."""
        if len(self.mounts.sessions_under(self.absolute(folder))) > 1:
            raise InvalidRequest(
                "a snapshot of / would miss what is mounted under it; take one of each name "
                "service, with `hdfs dfs -fs hdfs://NAME -createSnapshot /`"
            )
        request = pb.CreateSnapshotRequest(path=self.absolute(folder), name=name)
        return self.call(request, pb.CreateSnapshotResponse).snapshot_path

    def rename_snapshot(self, folder: PathLike, old: str, new: str) -> None:
        request = pb.RenameSnapshotRequest(path=self.absolute(folder), old_name=old, new_name=new)
        self.call(request, pb.Done)

    def delete_snapshot(self, folder: PathLike, name: str) -> None:
        self.call(pb.DeleteSnapshotRequest(path=self.absolute(folder), name=name), pb.Done)

    # Reading and writing

    def _open_reader(self, path: str) -> BinaryIO:
        from howdah.client.hdfs.files import Reader

        return Reader(self.mounts.session_of(path), path)

    def _open_writer(
        self,
        path: str,
        kind: str,
        permission: int | None,
        replication: int | None,
        block_size: int | None,
    ) -> BinaryIO:
        from howdah.client.hdfs import opening

        if kind == "a":
            with suppress(FileNotFoundError):
                return self.append(path)
        return opening.create(
            self.mounts.session_of(path),
            path,
            mode=self._masked(permission, 0o666),
            overwrite=kind == "w",
            replication=replication or self._replication,
            block_size=block_size or self._block_size,
        )

    def append(self, path: PathLike, *, new_block: bool = False) -> BinaryIO:
        """Opens an existing file at its end. A writer that has died is waited out."""
        from howdah.client.hdfs import opening

        path = self.absolute(path)
        return opening.append(self.mounts.session_of(path), path, new_block=new_block)

    def _as_text(self, file: BinaryIO, options: dict[str, Any]) -> TextIO:
        from howdah.client.hdfs import opening

        if not file.writable():
            return super()._as_text(file, options)
        return opening.as_text(self.mounts.session_of(file.name), file, options)

    def _abandon(self, file: BinaryIO) -> None:
        from howdah.client.hdfs.files import Writer

        cast(Writer, file).abandon()

    def read_chunks(
        self, path: PathLike, offset: int = 0, *, verify: bool = True
    ) -> Iterator[bytes | memoryview]:
        from howdah.client.hdfs.blocks.reader import FileReader

        path = self.absolute(path)
        reader = FileReader(self.mounts.session_of(path).links, path, verify=verify)
        try:
            yield from reader.chunks(offset)
        finally:
            reader.close()

    def read_bytes(self, path: PathLike) -> bytes:
        return checked(self.read_many([path]))[0]

    def write_bytes(self, path: PathLike, data: bytes, **options: Any) -> None:
        if len(data):
            super().write_bytes(path, data, **options)
        else:  # Made and closed in one call.
            checked(self.write_many([(path, b"")], **options))

    # In bulk

    def stat_many(self, paths: Iterable[PathLike]) -> list[FileStatus | Failure]:
        return self._in_bulk(bulk.stat_many, paths)

    def _in_bulk[T](
        self, run: Callable[[Session, list[str]], Iterable[T]], paths: Iterable[PathLike]
    ) -> list[T | Failure]:
        return bulk.where_valid(paths, self.absolute, partial(self.mounts.spread, run))

    def mkdirs_many(self, paths: Iterable[PathLike]) -> list[Failure | None]:
        mode = self._masked(None, 0o777)
        return self._change_many(paths, operation=_Batch.MKDIRS, mode=mode, create_parent=True)

    def delete_many(
        self, paths: Iterable[PathLike], *, recursive: bool = False
    ) -> list[Failure | None]:
        run = partial(bulk.change, operation=_Batch.DELETE, recursive=recursive)
        return bulk.where_valid(paths, self._removable, partial(self.mounts.spread, run))

    def chmod_many(self, paths: Iterable[PathLike], mode: int) -> list[Failure | None]:
        return self._set_access_many(paths, operation=_Batch.SET_PERMISSION, mode=mode)

    def chown_many(
        self, paths: Iterable[PathLike], owner: str | None = None, group: str | None = None
    ) -> list[Failure | None]:
        return self._set_access_many(paths, operation=_Batch.SET_OWNER, owner=owner, group=group)

    def _set_access_many(self, paths: Iterable[PathLike], **fields: Any) -> list[Failure | None]:
        def run(session: Session, valid: list[str]) -> list[Failure | None]:
            failures = bulk.change(session, valid, **fields)
            if "/" in valid and not failures[valid.index("/")]:
                for other in self.mounts.sessions_under("/")[1:]:
                    checked(bulk.change(other, ["/"], **fields))
            return failures

        return self._in_bulk(run, paths)

    def set_replication_many(
        self, paths: Iterable[PathLike], replication: int
    ) -> list[Failure | None]:
        """Folders are left alone."""
        return self._change_many(paths, operation=_Batch.SET_REPLICATION, replication=replication)

    def _change_many(self, paths: Iterable[PathLike], **fields: Any) -> list[Failure | None]:
        return self._in_bulk(partial(bulk.change, **fields), paths)

    def rename_many(
        self, pairs: Iterable[tuple[PathLike, PathLike]], *, overwrite: bool = False
    ) -> list[Failure | None]:
        def run(session: Session, valid: list[tuple[str, str]]) -> list[Failure | None]:
            sources, targets = [pair[0] for pair in valid], [pair[1] for pair in valid]
            return bulk.change(
                session, sources, targets, operation=_Batch.RENAME, overwrite=overwrite
            )

        def check(pair: tuple[PathLike, PathLike]) -> tuple[str, str]:
            return self.mounts.movable(self.absolute(pair[0]), self.absolute(pair[1]))

        return bulk.where_valid(pairs, check, partial(self.mounts.spread, run, path_of=_FIRST))

    def block_locations_many(
        self, paths: Iterable[PathLike]
    ) -> list[list[BlockLocation] | Failure]:
        return self._each_located(lookups.all_locations, paths)

    def checksum_many(self, paths: Iterable[PathLike]) -> list[FileChecksum | Failure]:
        from howdah.client.hdfs.blocks.checksum import file_checksum

        return self._each_located(lambda session, *file: file_checksum(session.links, *file), paths)

    def _each_located[T](
        self, use: Callable[[Session, str, hdfs_pb2.LocatedBlocks], T], paths: Iterable[PathLike]
    ) -> list[T | Failure]:
        def run(session: Session, valid: list[str]) -> Iterator[T | Failure]:
            files = bulk.locate(session, valid, node_name(self.config))
            for path, file in zip(valid, files, strict=True):
                yield file if isinstance(file, Exception) else attempt(use, session, path, file)

        return self._in_bulk(run, paths)

    def read_many(self, paths: Iterable[PathLike]) -> list[bytes | Failure]:
        from howdah.client.hdfs import small_files

        return self._in_bulk(small_files.read_many, paths)

    def read_if_small(self, paths: Iterable[PathLike]) -> list[bytes | None]:
        from howdah.client.hdfs import small_files

        contents = self._in_bulk(small_files.read_if_small, paths)
        return [it if isinstance(it, bytes) else None for it in contents]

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
            write_one=lambda file: one_by_one([file])[0],
            block_size=self._block_size,
            mode=self._masked(permission, 0o666),
            overwrite=overwrite,
            replication=replication or self._replication,
        )
        return bulk.where_valid(
            files,
            lambda file: (self.absolute(file[0]), file[1]),
            lambda valid: self.mounts.spread(run, valid, _FIRST),
        )

    def close(self) -> None:
        """Finishes the files that are still being written, and releases the connections."""
        self.mounts.close()
