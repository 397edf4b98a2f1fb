"""Python file objects over the block reader and writer."""

import errno
import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, cast

from howdah.client.hdfs.base import CHUNK_BYTES
from howdah.client.hdfs.session import Session
from howdah.common.errors import os_error
from howdah.common.fs_errors import LeaseExpired, NotReplicatedYet
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

_READ_BUFFER_BYTES = 32 * 1024  # Larger reads go straight into the caller's buffer.
_COMPLETE_TRIES_MAX = 6  # The NameNode waits for the DataNodes during each.


class _RawReader(io.RawIOBase):
    mode = "rb"

    def __init__(self, session: Session, path: str) -> None:
        from howdah.client.hdfs.blocks.reader import FileReader

        self.name = path
        self._session = session
        self._position = 0
        self._cleanup = ExitStack()  # `close` also runs if the next line raises.
        self._blocks = FileReader(session.links, path)
        self._cleanup.callback(self._blocks.close)
        self.size: int = self._blocks.length

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            raise os_error(errno.EINVAL, self.name, "cannot seek before the start")
        self._position = position
        return position

    def readinto(self, buffer: WriteableBuffer, /) -> int:
        self._session.refuse_if_inherited()
        count = self._blocks.read_into(self._position, memoryview(buffer).cast("B"))
        self._position += count
        return count

    def readall(self) -> bytes:
        rest = self.pread(self.size, self._position)
        self._position += len(rest)
        return rest

    def pread(self, size: int, offset: int) -> bytes:
        self._session.refuse_if_inherited()
        if size < 0 or offset < 0:
            raise os_error(errno.EINVAL, self.name, "size and offset cannot be negative")
        return self._blocks.pread(offset, size)

    def close(self) -> None:
        super().close()
        if not self._session.is_inherited:
            self._cleanup.close()


class Reader(io.BufferedReader):
    """A file as long as it was when it was opened."""

    def __init__(self, session: Session, path: str) -> None:
        self._source = _RawReader(session, path)
        self.size = self._source.size
        super().__init__(self._source, _READ_BUFFER_BYTES)

    def pread(self, size: int, offset: int) -> bytes:
        """As `os.pread`: it leaves the position alone, and threads may call it at once."""
        return self._source.pread(size, offset)


class Writer(io.BufferedIOBase):
    """`flush` is `hflush`. `close` returns once every replica is on disk.

    After a write has failed, `close` raises too: a file with a hole never looks finished.
    """

    mode = "wb"

    def __init__(
        self,
        session: Session,
        path: str,
        status: hdfs_pb2.FileStatus,
        last_block: hdfs_pb2.LocatedBlock | None = None,
    ) -> None:
        from howdah.client.hdfs.blocks.writer import FileWriter

        self.name = path
        self._session = session
        self._file_id = status.file_id
        self._size = self._flushed_size = status.length
        self._buffer = bytearray()
        self._lock = threading.RLock()
        self._failure: BaseException | None = None
        self._is_finished = False
        self._blocks = FileWriter(session.links, path, status, last_block)
        self._lease = ExitStack()
        self._lease.enter_context(session.holding_lease())
        session.reclaim(self._file_id)

    @property
    def closed(self) -> bool:
        return self._is_finished

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: ReadableBuffer, /) -> int:
        view = memoryview(data)
        size = view.nbytes
        self._session.refuse_if_inherited()
        with self._lock:
            self._require_usable()
            if size < CHUNK_BYTES // 2:
                self._buffer += view
                if len(self._buffer) >= CHUNK_BYTES:
                    with self._writing():
                        self._send_buffer()
            else:
                with self._writing():
                    self._send_buffer()
                    self._blocks.write(data if isinstance(data, bytes) else view.cast("B"))
            self._size += size
        return size

    def hflush(self) -> None:
        """Returns once every replica has the bytes, and new readers see them."""
        with self._writing():
            if self._flushed_size < self._size:
                self._send_buffer()
                self._blocks.flush()
                self._flushed_size = self._size

    def flush(self) -> None:
        self.hflush()

    def hsync(self) -> None:
        """As `hflush`, and the bytes are on disk."""
        with self._writing():
            self._send_buffer()
            self._blocks.flush(sync=True)
            self._flushed_size = self._size

    def close(self) -> None:
        if self._session.is_inherited:  # The parent goes on writing it.
            self._is_finished = True
            return
        with self._lock:
            if self._is_finished:
                return
            try:
                with self._writing():
                    self._complete(self._blocks.finish(bytes(self._buffer)))
            except BaseException:
                self.abandon()
                raise
            self._is_finished = True
            self._buffer.clear()
            self._lease.close()

    def abandon(self) -> None:
        """Drops the connections without finishing the file. What was flushed stays."""
        with self._lock:
            if not self._is_finished:
                self._is_finished = True
                self._session.abandon(self._file_id)
                self._lease.close()
                self._blocks.abort()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._session.refuse_if_inherited()
        with self._lock:
            self._require_usable()
            try:
                yield
            except LeaseExpired as error:  # The NameNode may know only of a block.
                self._failure = LeaseExpired(f"cannot write {self.name}: {error}")
                raise self._failure from None
            except BaseException as error:
                self._failure = error
                raise

    def _require_usable(self) -> None:
        if self._is_finished:
            raise ValueError("I/O operation on closed file")
        if self._failure:
            raise self._failure

    def _send_buffer(self) -> None:
        if self._buffer:
            self._blocks.write(bytes(self._buffer))
            self._buffer.clear()

    def _complete(self, last: hdfs_pb2.ExtendedBlock | None) -> None:
        request = pb.CompleteRequest(
            path=self.name, client_name=self._session.client_name, last=last, file_id=self._file_id
        )
        for _ in range(_COMPLETE_TRIES_MAX):
            if self._session.call(request, pb.Answer).result:
                return
        raise NotReplicatedYet(f"cannot close {self.name}: no DataNode has reported its last block")


class TextWriter(io.TextIOWrapper):
    def hflush(self) -> None:
        self.flush()

    def hsync(self) -> None:
        self.flush()
        cast(Writer, self.buffer).hsync()
