"""One node of a write pipeline: verifies each packet, passes it on, stores it, acknowledges it.

Hadoop's clients send small packets, and each costs every node the same Python and system calls
as a large one. So packets that come in a row are joined, and go on as one.
"""

import logging
import time
from collections import deque
from contextlib import suppress

from howdah.common import transport
from howdah.common.blocks import checksums
from howdah.common.blocks.operations import address_of, status_of
from howdah.common.blocks.packets import KEEP_ALIVE, PACKET_BYTES, Head, Scratch, receive_head
from howdah.common.blocks.pipeline import Pipeline, PipelineError
from howdah.common.errors import EXPECTED, InvalidRequest, LimitExceeded, describe
from howdah.common.transport import Connection
from howdah.datanode.storage.replica import State
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.storage.writer import ReplicaWriter
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import CHECKSUM_CRC32, CHECKSUM_CRC32C

log = logging.getLogger(__name__)

_Stage = wire.WriteBlock
_CRCS = {CHECKSUM_CRC32C: checksums.crc32c, CHECKSUM_CRC32: checksums.zlib_crc32}
_UNKNOWN_SEQUENCE = -2
_DISCARD_BYTES = 64 * 1024
_JOINED_PACKETS_MAX = 16
#: A packet that Hadoop's clients have filled is no flush, so the next is worth a short wait.
_FULL_PACKET_BYTES = range(63 * 1024, 64 * 1024)
_LINGER_S = 0.001


class Receiver:
    """One thread serves both directions, since a TLS connection cannot be shared by two."""

    def __init__(
        self,
        store: ReplicaStore,
        upstream: Connection,
        request: wire.WriteBlock,
        trusted_pem: bytes | None,
        timeout_s: float,
    ) -> None:
        self._store = store
        self._upstream = upstream
        self._request = request
        self._trusted_pem = trusted_pem
        self._timeout_s = timeout_s
        self._crc = _CRCS.get(request.checksum.type)
        self._chunk_bytes = request.checksum.chunk_bytes if self._crc else 0
        if self._crc and not 0 < self._chunk_bytes <= checksums.CHUNK_BYTES_MAX:
            raise LimitExceeded(f"a chunk must be of 1 to {checksums.CHUNK_BYTES_MAX:,} bytes")
        self._downstream: Pipeline | None = None
        self._answer_due = 0.0
        self._has_last_packet = False
        self._scratch = Scratch()
        self._unacknowledged: deque[list[Head]] = deque()  # What each joined packet was made of.

    def run(self) -> None:
        """Raises only before the reply: later failures go upstream as acknowledgements."""
        writer = self._open_replica()
        writer.on_fenced = self._interrupt
        try:
            failure = self._receive(writer) if self._set_up(writer) else None
        finally:
            self._store.release(writer)
            if self._downstream:
                self._downstream.close()
        if failure:
            self._report(failure)

    def _open_replica(self) -> ReplicaWriter:
        request, block = self._request, self._request.header.base.block
        block_id, stamp = block.block_id, block.generation_stamp
        chunk_bytes = checksums.CHUNK_BYTES  # Not the writer's: smaller ones slow every reader.
        if request.stage == _Stage.CREATE:
            return self._store.create(block_id, stamp, chunk_bytes, block.num_bytes)
        if request.stage in (_Stage.TRANSFER_OPEN, _Stage.TRANSFER_FINALIZED):
            return self._store.stage(block_id, stamp, chunk_bytes, block.num_bytes)
        to_append = request.stage in (_Stage.APPEND, _Stage.APPEND_RECOVERY)
        new_stamp = request.new_stamp or stamp
        return self._store.reopen(
            block_id, stamp, new_stamp, request.length_min, to_append=to_append
        )

    def _set_up(self, writer: ReplicaWriter) -> bool:
        """Replies, and says whether packets follow."""
        request = self._request
        # The Go client waits for five bytes, and a bare success is three.
        reply = wire.Reply(status=wire.SUCCESS, first_bad_link="")
        try:
            if request.targets:
                self._downstream = Pipeline(
                    request, request.targets, self._trusted_pem, self._timeout_s
                )
        except PipelineError as error:
            reply.status, reply.message = error.status, str(error)
            reply.first_bad_link = address_of(request.targets[error.position])
            if request.stage == _Stage.CREATE:
                writer.on_fenced = lambda: None
                self._store.delete(writer.replica.block_id, writer.replica.stamp)
        is_closing = request.stage == _Stage.CLOSE_RECOVERY
        if is_closing and reply.status == wire.SUCCESS:
            self._store.finalize(writer)
        self._upstream.send_message(reply)
        return reply.status == wire.SUCCESS and not is_closing

    def _receive(self, writer: ReplicaWriter) -> Exception | None:
        try:
            while self._step(writer):
                pass
        except EXPECTED as error:
            log.info("writing block %d: %r", writer.replica.block_id, describe(error))
            if isinstance(error, OSError) and not isinstance(error, ConnectionError):
                writer.replica.volume.suspect(error)
            return error
        return None

    def _step(self, writer: ReplicaWriter) -> bool:
        downstream = self._downstream
        if downstream and downstream.unacknowledged:
            sources = [downstream.connection]
            if not downstream.is_full and not self._has_last_packet:
                sources.append(self._upstream)
            ready = transport.first_readable(sources, max(self._answer_due - time.monotonic(), 0))
            if not ready:
                raise PipelineError("timed out", timed_out=True)
            if ready is downstream.connection:
                downstream.receive_acknowledgement()
                self._acknowledge_oldest(writer)
                self._answer_due = time.monotonic() + downstream.timeout_s
                return True
        if self._has_last_packet:
            return False
        self._take_packets(writer)
        return True

    def _take_packets(self, writer: ReplicaWriter) -> None:
        run = [self._receive_data(receive_head(self._upstream, self._chunk_bytes))]
        while self._has_room(run) and self._is_followed(run[-1]):
            head = receive_head(self._upstream, self._chunk_bytes)
            if (
                head.offset != run[-1].end
                or head.sequence == KEEP_ALIVE
                or head.length > PACKET_BYTES
            ):
                self._pass_on(writer, run)
                run = [self._receive_data(head)]
                break
            run.append(self._receive_data(head, after=head.offset - run[0].offset))
        self._pass_on(writer, run)

    def _receive_data(self, head: Head, after: int = 0) -> Head:
        self._upstream.receive_into(self._scratch.take(head.length, after))
        return head

    def _has_room(self, run: list[Head]) -> bool:
        """Whether another packet like the last could follow it, with its checksums in step."""
        last = run[-1]
        return (
            len(run) < _JOINED_PACKETS_MAX
            and last.end - run[0].offset + last.length <= PACKET_BYTES
            and not (last.is_last or last.sync or last.sequence == KEEP_ALIVE)
            and last.length % (self._chunk_bytes or 1) == 0
        )

    def _is_followed(self, head: Head) -> bool:
        return self._upstream.is_readable(_LINGER_S if head.length in _FULL_PACKET_BYTES else 0)

    def _pass_on(self, writer: ReplicaWriter, run: list[Head]) -> None:
        start, sums = run[0].offset, b"".join([part.sums for part in run])
        head = run[-1]._replace(offset=start, length=run[-1].end - start, sums=sums)
        data = self._scratch.take(head.length)
        self._unacknowledged.append(run)
        if self._crc:
            checksums.verify(data, head.sums, self._chunk_bytes, head.offset, self._crc)
        if downstream := self._downstream:  # First, so that all the nodes write and sync at once.
            if not downstream.unacknowledged:
                self._answer_due = time.monotonic() + downstream.timeout_s
            downstream.send(head, data)
        if head.sequence != KEEP_ALIVE:
            self._store_packet(writer, head, data)
        if not downstream:
            self._acknowledge_oldest(writer)

    def _store_packet(self, writer: ReplicaWriter, head: Head, data: memoryview) -> None:
        if data and self._crc is checksums.crc32c:
            writer.write(head.offset, data, head.sums, self._chunk_bytes)
        elif data:
            writer.write(head.offset, data)
        if head.is_last:
            self._finish(writer, head.end)
        elif head.sync:
            writer.sync()

    def _finish(self, writer: ReplicaWriter, length: int) -> None:
        replica = writer.replica
        if length != replica.length:
            raise InvalidRequest(f"the block ends at {length}, and the replica at {replica.length}")
        if self._request.stage == _Stage.TRANSFER_OPEN:
            writer.acknowledge(self._request.length_min)
            self._store.install(writer, State.WRITING, replica.stamp)
        else:
            self._store.finalize(writer)
        self._has_last_packet = True

    def _acknowledge_oldest(self, writer: ReplicaWriter) -> None:
        run = self._unacknowledged.popleft()
        if not self._has_last_packet:
            writer.acknowledge(run[-1].end)
        statuses = [wire.SUCCESS] * (1 + len(self._request.targets))
        answers = (wire.Acknowledgement(sequence=head.sequence, statuses=statuses) for head in run)
        self._upstream.send(*map(transport.delimited, answers))

    def _report(self, failure: Exception) -> None:
        answer = wire.Acknowledgement(sequence=_UNKNOWN_SEQUENCE, message=describe(failure))
        if isinstance(failure, PipelineError):
            answer.statuses.extend([wire.SUCCESS] * (1 + failure.position) + [failure.status])
            answer.timed_out = failure.timed_out
        else:
            answer.statuses.append(status_of(failure))
        with suppress(OSError):
            self._upstream.send_message(answer)
            # Hanging up on a sender would make it blame this node before it reads the answer.
            while True:
                self._upstream.receive_into(self._scratch.take(_DISCARD_BYTES))

    def _interrupt(self) -> None:
        self._upstream.interrupt()
        if self._downstream:
            self._downstream.connection.interrupt()
