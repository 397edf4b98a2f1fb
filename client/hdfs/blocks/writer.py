"""Turns the bytes of an open file into blocks."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from howdah.client.hdfs.blocks.bulk import write_everywhere
from howdah.client.hdfs.blocks.links import Links
from howdah.client.hdfs.blocks.sender import BlockSender
from howdah.common.blocks.packets import PACKET_BYTES
from howdah.common.blocks.pipeline import PipelineError
from howdah.common.errors import HowdahError, describe
from howdah.common.fs_errors import FileSystemError, NoDataNodes
from howdah.common.transport import Buffer
from howdah.proto import namenode_pb2 as calls
from howdah.proto.hdfs_pb2 import DatanodeInfo, ExtendedBlock, FileStatus, LocatedBlock

_SHUNNED_S = 60
#: Up to here, sending a file to each DataNode costs less than setting up a pipeline.
_WHOLE_FILE_BYTES_MAX = 128 * 1024


class FileWriter:
    """Unbuffered: hand it about `PACKET_BYTES` at a time. Once a call has failed, all do.

    `last_block` is from the reply to `append`. The caller holds the lease and completes the file.
    """

    def __init__(
        self, links: Links, path: str, status: FileStatus, last_block: LocatedBlock | None = None
    ) -> None:
        self._links = links
        self._path = path
        self._status = status
        self._lock = threading.Lock()  # Against the thread that keeps pipelines alive.
        self._sender: BlockSender | None = None
        self._to_reopen = last_block if last_block and last_block.HasField("block") else None
        self._last: ExtendedBlock | None = self._to_reopen.block if self._to_reopen else None
        self._shunned: list[tuple[float, DatanodeInfo]] = []
        self._is_block_journalled = False
        self._failure = ""
        links.keep_alive(self)

    def write(self, data: Buffer) -> None:
        # A packet may have to be sent again, so a buffer that the caller can change is copied.
        with self._turn():
            self._send(memoryview(data if isinstance(data, bytes) else bytes(data)))

    def flush(self, sync: bool = False) -> None:
        """New readers see every byte so far. With `sync`, the bytes also survive a power cut."""
        with self._turn():
            if sender := self._sender:
                if sync:
                    sender.send(sync=True)
                sender.drain()
            if self._last and (sync or not self._is_block_journalled):
                request = calls.FsyncRequest(
                    path=self._path,
                    client_name=self._links.client_name,
                    last_block_length=self._last.num_bytes,
                    file_id=self._status.file_id,
                )
                self._links.namenode.call(request, calls.Done)
                self._is_block_journalled = True

    def finish(self, rest: bytes = b"") -> ExtendedBlock | None:
        """Returns the last block written, for `complete`, once its replicas are on disk."""
        with self._turn():
            is_small = 0 < len(rest) <= min(_WHOLE_FILE_BYTES_MAX, self._status.block_size)
            if not self._last and is_small:
                located = self._add_block([])
                if write_everywhere(self._links, located, rest):
                    self._last = located.block
                    return self._last
                self._abandon(located)  # A pipeline finds out which node to leave out.
            self._send(memoryview(rest))
            if self._sender:
                self._finish_block(self._sender)
            return self._last

    def abort(self) -> None:
        with suppress(HowdahError), self._turn():
            self._fail("it was abandoned")

    def keep_alive(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._sender:
                    self._sender.keep_alive()
            finally:
                self._lock.release()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._links.is_forked:
            raise HowdahError(f"{self._path} was opened before a fork: only the parent can write")
        with self._lock:
            if self._failure:
                raise FileSystemError(f"cannot write {self._path} any more: {self._failure}")
            try:
                yield
            except BaseException as error:
                self._fail(describe(error) or "a write was interrupted")
                raise

    def _fail(self, reason: str) -> None:
        self._failure = self._failure or reason
        sender, self._sender = self._sender, None
        if sender:
            sender.close()

    def _send(self, rest: memoryview) -> None:
        while rest:
            sender = self._sender or self._open_block(len(rest))
            count = min(self._status.block_size - sender.length, PACKET_BYTES)
            sender.send(rest[:count])
            rest = rest[count:]
            if sender.length == self._status.block_size:
                self._finish_block(sender)

    def _open_block(self, waiting_bytes: int) -> BlockSender:
        if self._to_reopen:
            self._sender = self._new_sender(self._to_reopen)
            self._to_reopen = None
            self._sender.reopen()
        else:
            # A first write of less than a packet is most likely the whole of a small file.
            is_small = not self._last and waiting_bytes < PACKET_BYTES
            self._sender = self._create_block(
                waiting_bytes if is_small else self._status.block_size
            )
        self._last = self._sender.block
        self._is_block_journalled = False
        return self._sender

    def _create_block(self, expected_bytes: int) -> BlockSender:
        since = time.monotonic() - _SHUNNED_S
        self._shunned = [(when, node) for when, node in self._shunned if when > since]
        failures: list[str] = []
        while True:
            located = self._add_block(failures)
            sender = self._new_sender(located)
            try:
                sender.create(expected_bytes)
                return sender
            except PipelineError as failure:
                failures.append(str(failure))
                self._shun(located.locations[failure.position])
            self._abandon(located)

    def _abandon(self, located: LocatedBlock) -> None:
        request = calls.AbandonBlockRequest(
            block=located.block,
            path=self._path,
            client_name=self._links.client_name,
            file_id=self._status.file_id,
        )
        self._links.namenode.call(request, calls.Done)

    def _add_block(self, failures: list[str]) -> LocatedBlock:
        request = calls.AddBlockRequest(
            path=self._path,
            client_name=self._links.client_name,
            previous=self._last,
            excluded=[node for _, node in self._shunned],
            file_id=self._status.file_id,
            client_node=self._links.client_node,
        )
        try:
            return self._links.namenode.call(request, calls.BlockResponse).block
        except NoDataNodes:
            if failures:
                raise NoDataNodes(f"cannot write {self._path}: {'; '.join(failures)}") from None
            if not self._shunned:
                raise
        self._shunned.clear()  # Those that failed on earlier blocks are better than none.
        return self._add_block(failures)

    def _new_sender(self, located: LocatedBlock) -> BlockSender:
        return BlockSender(self._links, self._path, self._status, located, self._shun)

    def _shun(self, node: DatanodeInfo) -> None:
        self._shunned.append((time.monotonic(), node))

    def _finish_block(self, sender: BlockSender) -> None:
        sender.send(last=True)
        sender.drain()
        sender.close()
        self._sender = None
        self._is_block_journalled = False
