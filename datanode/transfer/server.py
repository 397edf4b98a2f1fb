"""Serves the operations of a connection, each only on a token for its block."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext

from google.protobuf.message import Message

from howdah.common.blocks import checksums, operations
from howdah.common.blocks.checksums import CHUNK_BYTES
from howdah.common.blocks.operations import BATCH_BLOCKS_MAX, BATCH_BYTES_MAX
from howdah.common.errors import EXPECTED, InvalidRequest, LimitExceeded, describe
from howdah.common.fs_errors import NoReplica
from howdah.common.ipc.conversation import MAGIC
from howdah.common.security import block_tokens
from howdah.common.security.authority import Authority
from howdah.common.security.block_tokens import Access
from howdah.common.transport import Connection
from howdah.datanode.storage.batch import WholeBlock, store_blocks
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.replica import State
from howdah.datanode.storage.store import ReplicaStore
from howdah.datanode.transfer import hadoop_calls, sending
from howdah.datanode.transfer.leases import Leases, Write
from howdah.datanode.transfer.receiver import Receiver
from howdah.proto import datatransfer_pb2 as wire

log = logging.getLogger(__name__)


class TransferServer:
    def __init__(
        self,
        pools: Pools,
        authority: Authority,
        leases: Leases,
        trusted_pem: bytes | None,
        timeout_s: float,
    ) -> None:
        self.copier = sending.Copier(trusted_pem, timeout_s)
        #: The connections that are in the middle of an operation.
        self.busy: set[Connection] = set()
        self._pools = pools
        self._leases = leases
        self._authority = authority
        self._trusted_pem = trusted_pem
        self._timeout_s = timeout_s

    def serve(self, connection: Connection) -> None:
        """A refusal ends the connection, since the rest of the request may still be on its way."""
        if connection.peek() == MAGIC[:1]:
            hadoop_calls.serve(connection, self._visible_length)
            return
        while connection.has_more():
            self.busy.add(connection)
            try:
                if not self._serve_one(connection, operations.receive_request(connection)):
                    return
            except EXPECTED as error:
                log.info("refusing %s: %r", connection.peer, describe(error))
                status = operations.status_of(error)
                connection.send_message(
                    wire.Reply(status=status, first_bad_link="", message=describe(error))
                )
                return
            finally:
                self.busy.discard(connection)

    def _serve_one(self, connection: Connection, request: Message) -> bool:
        """Says whether the connection is fit for another operation."""
        match request:
            case wire.WriteBlock():
                self._write(connection, request)
                return False
            case wire.ReadBlock():
                return self._read(connection, request)
            case wire.ReadBlocks():
                self._read_many(connection, request)
            case wire.WriteBlocks():
                self._write_many(connection, request)
            case wire.ChecksumBlock():
                connection.send_message(self._checksum(request))
            case wire.TransferBlock():
                connection.send_message(self._transfer(request))
            case wire.MeasureBlock():
                connection.send_message(self._measure(request))
        return True

    def _admit(self, header: wire.BlockHeader, access: Access) -> ReplicaStore:
        self._check(header, access)
        return self._pools.store(header.block.pool_id)

    def _check(self, header: wire.BlockHeader, access: Access) -> Write:
        block, token = header.block, header.token.identifier
        user = block_tokens.check(self._authority, token, block.pool_id, block.block_id, access)
        return Write(block.block_id, user)

    def _confirm_new(self, store: ReplicaStore, headers: Sequence[wire.BlockHeader]) -> None:
        """The NameNode is spared the question about blocks that it has only just handed out."""
        if old := [
            self._check(header, Access.WRITE)
            for header in headers
            if not block_tokens.is_fresh(self._authority, header.token.identifier)
        ]:
            self._leases.confirm(store.pool_id, old)

    def _admit_all(self, headers: Sequence[wire.BlockHeader], access: Access) -> ReplicaStore:
        total_bytes = sum(header.block.num_bytes for header in headers)
        if len(headers) > BATCH_BLOCKS_MAX or total_bytes > BATCH_BYTES_MAX:
            raise LimitExceeded(
                f"a batch holds at most {BATCH_BLOCKS_MAX} blocks and {BATCH_BYTES_MAX:,} bytes"
            )
        stores = {self._admit(header, access) for header in headers}
        if len(stores) != 1:
            raise InvalidRequest("a batch holds blocks of exactly one pool")
        return stores.pop()

    def _write(self, connection: Connection, request: wire.WriteBlock) -> None:
        header = request.header.base
        is_copy = request.stage == wire.WriteBlock.TRANSFER_FINALIZED
        write = self._check(header, Access.COPY if is_copy else Access.WRITE)
        store = self._pools.store(header.block.pool_id)
        if request.stage == wire.WriteBlock.CREATE:
            self._confirm_new(store, [header])
        elif not is_copy:
            self._leases.confirm(store.pool_id, [write])
        with nullcontext() if is_copy else self._leases.watching(store.pool_id, write, connection):
            Receiver(store, connection, request, self._trusted_pem, self._timeout_s).run()

    def _read(self, connection: Connection, request: wire.ReadBlock) -> bool:
        store = self._admit(request.header.base, Access.READ)
        block = request.header.base.block
        end = request.offset + request.length
        with store.watching(block.block_id):
            reader = store.open_reader(block.block_id, block.generation_stamp, end)
        try:
            with reader, store.watching(block.block_id):
                sending.send_range(connection, reader, request)
            if not connection.has_more():
                return False
            connection.receive_message(wire.ReadStatus)
        except OSError, EOFError:  # Packets are under way, and a reply would pass for one.
            return False
        return True

    def _read_many(self, connection: Connection, request: wire.ReadBlocks) -> None:
        store = self._admit_all(request.blocks, Access.READ)
        reply, payload = wire.Reply(status=wire.SUCCESS), []
        for header in request.blocks:
            block, chunk_bytes = header.block, 0
            try:
                with store.open_reader(block.block_id, block.generation_stamp) as reader:
                    data = os.pread(reader.data, block.num_bytes, 0)
                    if len(data) == reader.length == block.num_bytes:
                        payload += [reader.sums(0, len(data)), data]
                        chunk_bytes = reader.chunk_bytes
            except OSError:
                pass  # The client asks for it alone, and then hears why.
            reply.chunk_sizes.append(chunk_bytes)
        connection.send_message(reply)
        connection.send(*payload)

    def _write_many(self, connection: Connection, request: wire.WriteBlocks) -> None:
        store = self._admit_all(request.blocks, Access.WRITE)
        blocks = []
        for header in request.blocks:
            block = header.block
            sums = connection.receive(checksums.packed_bytes(block.num_bytes, CHUNK_BYTES))
            data = memoryview(bytearray(block.num_bytes))
            connection.receive_into(data)
            checksums.verify(data, sums, CHUNK_BYTES, 0)
            blocks.append(WholeBlock(block.block_id, block.generation_stamp, data, sums))
        self._confirm_new(store, request.blocks)  # Only now: the bytes may have been held back.
        store_blocks(store, blocks)
        connection.send_message(wire.Reply(status=wire.SUCCESS))

    def _checksum(self, request: wire.ChecksumBlock) -> wire.Reply:
        store, block = self._admit(request.header, Access.READ), request.header.block
        with (
            store.watching(block.block_id),
            store.open_reader(block.block_id, block.generation_stamp, block.num_bytes) as reader,
        ):
            checksum = sending.block_checksum(reader, block.num_bytes, request.options)
        return wire.Reply(status=wire.SUCCESS, block_checksum=checksum)

    def _transfer(self, request: wire.TransferBlock) -> wire.Reply:
        header = request.header.base
        store, block = self._admit(header, Access.WRITE), header.block
        if not request.targets:
            raise InvalidRequest("a transfer needs a target")
        # hdfs-native names what it has sent, not what was acknowledged. It sends the rest again.
        block.num_bytes = min(block.num_bytes, self._visible_length(header))
        with store.open_reader(block.block_id, block.generation_stamp, block.num_bytes) as reader:
            self.copier.copy(reader, header, request.targets, wire.WriteBlock.TRANSFER_OPEN)
        return wire.Reply(status=wire.SUCCESS)

    def _visible_length(self, header: wire.BlockHeader) -> int:
        store, block = self._admit(header, Access.READ), header.block
        return store.get(block.block_id, block.generation_stamp).visible_length

    def _measure(self, request: wire.MeasureBlock) -> wire.Reply:
        store, block = self._admit(request.header, Access.READ), request.header.block
        try:
            replica = store.get(block.block_id, block.generation_stamp)
        except NoReplica:  # Its pipeline is not yet set up, or the others know better.
            return wire.Reply(status=wire.SUCCESS, visible_length=0, is_salvaged=True)
        return wire.Reply(
            status=wire.SUCCESS,
            visible_length=replica.visible_length,
            is_salvaged=replica.state is State.SALVAGED,
        )
