"""A DataNode's port, spoken to in the ways of Hadoop's Java and Go clients."""

import hashlib
import struct
import threading
import zlib
from contextlib import ExitStack, closing, nullcontext
from random import Random

import pytest

from howdah.common import transport
from howdah.common.blocks import checksums, operations
from howdah.common.blocks.packets import KEEP_ALIVE, Head, receive_head
from howdah.common.blocks.pipeline import Pipeline, PipelineError
from howdah.common.security import block_tokens
from howdah.common.security.authority import Authority
from howdah.common.security.block_tokens import Access
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.replica import State
from howdah.datanode.transfer.leases import Leases
from howdah.datanode.transfer.server import TransferServer
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.datanode_pb2 import ConfirmWriteResponse
from howdah.proto.hdfs_pb2 import CHECKSUM_CRC32, CHECKSUM_CRC32C, DatanodeInfo
from tests.datanode.forgetful_disk import ForgetfulDisk
from tests.datanode.stores import POOL, flip_bit, open_store, put, read, some_bytes

AUTHORITY = Authority.generate("owner")
DATA = some_bytes(20_000)
Stage = wire.WriteBlock


class Node:
    def __init__(self, root):
        pools = Pools(open_store(root, ForgetfulDisk()).volumes)
        self.store = pools.store(POOL)
        self.writer = "ana"  # Of the block, as the NameNode would have it.
        self.leases = Leases(10)
        self.leases.join(POOL, self)
        self.listener = transport.Listener(
            TransferServer(pools, AUTHORITY, self.leases, None, 10).serve,
            host="127.0.0.1",
            port=0,
            identity_file=None,
            connections_max=8,
            timeout_s=10,
        )
        self.info = DatanodeInfo(id={"ip_addr": "127.0.0.1", "xfer_port": self.listener.port})
        self.address = operations.address_of(self.info)

    def call(self, request, response_type, patience_s):
        refused = [index for index, user in enumerate(request.writers) if user != self.writer]
        return ConfirmWriteResponse(refused=refused)

    def connect(self):
        return transport.connect("DataNode", self.address, None, 10)

    def ask(self, request):
        with self.connect() as connection:
            operations.send_request(connection, request)
            return connection.receive_message(wire.Reply)


@pytest.fixture
def nodes(tmp_path):
    with ExitStack() as stack:
        started = [Node(tmp_path / str(n)) for n in range(3)]
        for node in started:
            stack.enter_context(node.listener)
            stack.callback(node.leases.close)
        yield started


def header(length=0, stamp=1, token=None):
    if token is None:
        token = block_tokens.issue(AUTHORITY, POOL, 1, Access.READ | Access.WRITE, "ana")
    block = {"pool_id": POOL, "block_id": 1, "generation_stamp": stamp, "num_bytes": length}
    return wire.BlockHeader(block=block, token={"identifier": token})


def write_request(stage=Stage.CREATE, crc_type=CHECKSUM_CRC32C, **fields):
    checksum = wire.Checksum(type=crc_type, chunk_bytes=512)
    return wire.WriteBlock(header={"base": header()}, stage=stage, checksum=checksum, **fields)


def open_pipeline(nodes, *stage, **fields):
    return closing(Pipeline(write_request(*stage, **fields), [n.info for n in nodes], None, 10))


def send(pipeline, sequence, start, end, crc=checksums.crc32c, **flags):
    data = memoryview(DATA[start:end])
    pipeline.send(
        Head(sequence, start, len(data), checksums.compute(data, 512, crc), **flags), data
    )
    assert pipeline.receive_acknowledgement().sequence == sequence


def test_a_partial_chunk_is_sent_again_after_a_flush(nodes):
    with open_pipeline(nodes) as pipeline:
        send(pipeline, 0, 0, 700)
        assert [n.ask(wire.MeasureBlock(header=header())).visible_length for n in nodes] == [
            700
        ] * 3
        send(pipeline, KEEP_ALIVE, 0, 0)
        send(pipeline, 1, 512, 2000, sync=True)
        send(pipeline, 2, 2000, 2000, is_last=True)
    assert [read(node.store, 1) for node in nodes] == [DATA[:2000]] * 3


def test_an_append_may_keep_the_stamp_and_bring_other_checksums(nodes):
    for node in nodes:
        put(node.store, 1, DATA[:700], chunk_bytes=8192)
    with open_pipeline(nodes, Stage.APPEND, CHECKSUM_CRC32, length_min=700) as pipeline:
        send(pipeline, 1, 700, 1024, zlib.crc32)
        send(pipeline, 2, 1024, len(DATA), zlib.crc32, is_last=True)
    assert [read(node.store, 1) for node in nodes] == [DATA] * 3


def test_a_success_is_long_enough_for_the_go_client(nodes):
    with nodes[0].connect() as connection:
        operations.send_request(connection, write_request())
        assert connection.receive(5) == b"\x04\x08\x00\x12\x00"


def test_a_pipeline_is_rebuilt_with_a_newcomer_and_then_closed_by_recovery(nodes):
    first, second, newcomer = nodes
    with open_pipeline([first, second]) as pipeline:
        send(pipeline, 0, 0, 1500)
        second.listener.close()
        with pytest.raises(PipelineError) as failure:
            send(pipeline, 1, 1024, 3000)
    assert failure.value.position == 1
    transfer = wire.TransferBlock(header={"base": header(1500)}, targets=[newcomer.info])
    assert first.ask(transfer).status == wire.SUCCESS
    survivors = [first, newcomer]
    with open_pipeline(
        survivors, Stage.STREAMING_RECOVERY, length_min=1500, new_stamp=2
    ) as pipeline:
        send(pipeline, 1, 1024, 3000)
    with open_pipeline(survivors, Stage.CLOSE_RECOVERY, length_min=3000, new_stamp=3):
        pass
    for node in survivors:
        assert node.store.summary(1) == (3, 3000, State.FINALIZED, False)
        assert read(node.store, 1) == DATA[:3000]


def test_the_first_bad_link_is_named(nodes):
    nodes[2].listener.close()
    reply = nodes[0].ask(write_request(targets=[nodes[1].info, nodes[2].info]))
    assert (reply.status, reply.first_bad_link) == (wire.ERROR, nodes[2].address)


def test_a_packet_damaged_on_the_way_is_stored_nowhere(nodes):
    with open_pipeline(nodes) as pipeline:
        pipeline.send(Head(0, 0, 4, checksums.compute(memoryview(b"good"), 512)), b"evil")
        with pytest.raises(PipelineError) as failure:
            pipeline.receive_acknowledgement()
    assert (failure.value.position, failure.value.status) == (0, wire.ERROR_CHECKSUM)
    assert [node.store.get(1).length for node in nodes] == [0, 0, 0]


def test_a_damaged_replica_is_not_copied(nodes):
    put(nodes[0].store, 1, DATA)
    flip_bit(nodes[0].store.get(1).data_path, 9)
    transfer = wire.TransferBlock(header={"base": header()}, targets=[nodes[1].info])
    assert nodes[0].ask(transfer).status == wire.ERROR_CHECKSUM
    assert nodes[1].store.summary(1) is None


@pytest.mark.parametrize("length", [0, 1, 32_768, 32_769, 2**20 + 1])
def test_a_read_of_any_length_comes_as_packets_in_order(nodes, length):
    data, received = some_bytes(length), b""
    put(nodes[0].store, 1, data)
    with nodes[0].connect() as connection:
        request = wire.ReadBlock(header={"base": header()}, offset=0, length=length)
        operations.send_request(connection, request)
        operations.receive_reply(connection)
        while not (head := receive_head(connection, 512)).is_last:
            assert head.offset == len(received)
            received += connection.receive(head.length)
    assert received == data


def test_reads_come_in_whole_chunks_and_the_connection_serves_again(nodes):
    put(nodes[0].store, 1, DATA)
    with nodes[0].connect() as connection:
        for offset, length, start, end in [(600, 500, 512, 1536), (19_990, 10, 19_968, 20_000)]:
            request = wire.ReadBlock(header={"base": header()}, offset=offset, length=length)
            operations.send_request(connection, request)
            assert operations.receive_reply(connection).read_info.chunk_offset == start
            sums = checksums.compute(memoryview(DATA[start:end]), 512)
            assert receive_head(connection, 512) == Head(0, start, end - start, sums)
            assert connection.receive(end - start) == DATA[start:end]
            assert receive_head(connection, 512) == Head(1, end, is_last=True)
            connection.send_message(wire.ReadStatus(status=wire.CHECKSUM_OK))


@pytest.mark.parametrize("chunk_bytes", [100, 512, 8192])
def test_a_blocks_checksum_is_the_same_whatever_its_chunks(nodes, chunk_bytes):
    data = some_bytes(1_100_000)
    put(nodes[0].store, 1, data, chunk_bytes=chunk_bytes)
    data = data[:-1000]
    crcs = [checksums.crc32c(data[n : n + 512]) for n in range(0, len(data), 512)]
    checksum = nodes[0].ask(wire.ChecksumBlock(header=header(len(data)))).block_checksum
    assert checksum.value == hashlib.md5(struct.pack(f">{len(crcs)}I", *crcs)).digest()


@pytest.mark.parametrize(
    "token",
    [
        b"",
        block_tokens.issue(Authority.generate("other"), POOL, 1, Access.READ | Access.WRITE),
        block_tokens.issue(AUTHORITY, POOL, 2, Access.READ | Access.WRITE),
        block_tokens.issue(AUTHORITY, "other", 1, Access.READ | Access.WRITE),
        AUTHORITY.seal("block", b"", lifetime_s=-1),
    ],
    ids=["none", "foreign", "other block", "other pool", "expired"],
)
def test_every_operation_needs_the_blocks_token(nodes, token):
    put(nodes[0].store, 1, DATA)
    base = header(token=token)
    for request in [
        wire.ReadBlock(header={"base": base}),
        wire.WriteBlock(header={"base": base}),
        wire.TransferBlock(header={"base": base}),
        wire.ChecksumBlock(header=base),
        wire.MeasureBlock(header=base),
        wire.ReadBlocks(blocks=[base]),
        wire.WriteBlocks(blocks=[base]),
    ]:
        assert nodes[0].ask(request).status == wire.ERROR_ACCESS_TOKEN


def test_an_old_token_adds_no_replica_to_a_finished_block(nodes, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(block_tokens, "LIFETIME_S", block_tokens.LIFETIME_S - 60)
        base = header()
    nodes[0].writer = None
    for request in [wire.WriteBlock(header={"base": base}), wire.WriteBlocks(blocks=[base])]:
        assert nodes[0].ask(request).status == wire.ERROR_ACCESS_TOKEN
    assert nodes[0].store.summary(1) is None
    assert nodes[1].ask(wire.WriteBlocks(blocks=[base])).status == wire.SUCCESS


def test_a_writer_without_its_lease_loses_its_connection_and_its_unfinished_replica(nodes):
    node = nodes[0]
    with open_pipeline([node]) as pipeline:
        node.leases.review(POOL)
        send(pipeline, 0, 0, 1024)
        node.writer = "bob"
        node.leases.review(POOL)
        with pytest.raises(PipelineError):
            send(pipeline, 1, 1024, 2048)
    for stage in (Stage.STREAMING_RECOVERY, Stage.CLOSE_RECOVERY, Stage.TRANSFER_OPEN):
        assert node.ask(write_request(stage, new_stamp=2)).status == wire.ERROR_ACCESS_TOKEN
    assert node.store.summary(1) == (1, 1024, State.WRITING, False)


def test_the_reviews_of_leases_can_be_stopped():
    before, leases = set(threading.enumerate()), Leases(10)
    leases.join(POOL, None)
    (reviewer,) = (it for it in set(threading.enumerate()) - before if "review" in it.name)
    leases.close()
    reviewer.join(60)
    assert not reviewer.is_alive()


def test_packets_that_arrive_together_are_each_acknowledged(nodes):
    spans = [
        (0, 1024),
        (1024, 2048),
        (0, 0),
        (2048, 2700),
        (2560, 4096),
        (3584, 5120),
        (5120, 6000),
    ]
    heads = [
        Head(n if end else KEEP_ALIVE, start, end - start, sums_of(start, end))
        for n, (start, end) in enumerate(spans)
    ] + [Head(7, 6000, is_last=True)]
    with open_pipeline(nodes) as pipeline:
        pipeline.unacknowledged.extend(heads)
        pipeline.connection.send(b"".join(it.pack() + DATA[it.offset : it.end] for it in heads))
        assert [pipeline.receive_acknowledgement() for _ in heads] == heads
    assert [read(node.store, 1) for node in nodes] == [DATA[:6000]] * 3


def sums_of(start, end):
    return checksums.compute(memoryview(DATA[start:end]), 512)


def test_a_readers_token_does_not_write(nodes):
    base = header(token=block_tokens.issue(AUTHORITY, POOL, 1, Access.READ))
    assert nodes[0].ask(wire.WriteBlock(header={"base": base})).status == wire.ERROR_ACCESS_TOKEN
    assert nodes[0].store.summary(1) is None


@pytest.mark.parametrize(
    ("opening", "cause"),
    [
        (b"GET", "version 28"),
        (b"\0\x1c\x57", "operation 87"),
        (b"\0\x1c\x51\xff\xff\xff\x7f", "past the limit"),
        (b"\0\x1c\x51\x02\xff\xff", "not a ReadBlock"),
    ],
)
def test_a_malformed_request_costs_only_its_connection(nodes, opening, cause):
    with nodes[0].connect() as connection:
        connection.send(opening)
        assert cause in connection.receive_message(wire.Reply).message
        assert not connection.has_more()
    assert nodes[0].ask(wire.MeasureBlock(header=header())).status == wire.SUCCESS


@pytest.mark.parametrize("seed", range(12))
def test_a_burst_of_packets_is_acknowledged_in_order_up_to_any_damage(nodes, seed):
    """As Hadoop's clients send them, after an append at an odd offset."""
    random, data = Random(seed), some_bytes(3_000_000)
    end = random.randrange(1, 70_000)
    for node in nodes:
        put(node.store, 1, data[:end], chunk_bytes=checksums.CHUNK_BYTES)
    packets = [(Head(0, end, -end % 512), data[end : end + -end % 512])]
    first_end, end = end, packets[0][0].end
    for sequence in range(1, 40):
        if random.random() < 0.1:
            packets.append((Head(KEEP_ALIVE, 0), b""))
        start = end - end % 512
        end = start + random.choice([512, 4096, 65_024, 65_024, random.randrange(512, 9000)])
        head = Head(sequence, start, end - start, sync=random.random() < 0.1)
        packets.append((head, data[start:end]))
    packets.append((Head(40, end, is_last=True), b""))
    damaged = random.randrange(1, 40) if seed % 2 else None
    burst = []
    for head, body in packets:
        sums = checksums.compute(memoryview(body), 512)
        sent = bytes([body[0] ^ 1]) + body[1:] if head.sequence == damaged else body
        burst += [head._replace(sums=sums).pack(), sent]
    with open_pipeline(nodes, Stage.APPEND, length_min=first_end) as pipeline:
        pipeline.unacknowledged.extend(head for head, _ in packets)
        pipeline.connection.send(b"".join(burst))
        with pytest.raises(PipelineError, match="checksum") if damaged else nullcontext():
            while pipeline.unacknowledged:
                assert pipeline.receive_acknowledgement().sequence != damaged
    for node in nodes[: 1 if damaged else 3]:  # After a failure, the others may still be storing.
        stored = read(node.store, 1)
        assert stored == data[: len(stored) if damaged else end]
