"""A replica on its way out: to a reader, to other DataNodes, or as one checksum."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing

from howdah.common.blocks import checksums
from howdah.common.blocks.packets import Head
from howdah.common.blocks.pipeline import Pipeline
from howdah.common.transport import Connection, delimited
from howdah.datanode.storage.replica import ReplicaReader
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import CHECKSUM_CRC32C, CHECKSUM_NULL, DatanodeInfo

#: Hadoop's default. A file's checksum depends on it, so ours is computed afresh with it.
_HADOOP_CHUNK_BYTES = 512
#: A range this short leaves in one write, reply and all, so that its reader wakes only once.
_COPIED_BYTES_MAX = 32 * 1024


def send_range(connection: Connection, reader: ReplicaReader, request: wire.ReadBlock) -> None:
    """The reader verifies the bytes, so on a plain link a long range never enters this process."""
    reply = wire.Reply(status=wire.SUCCESS)
    reply.read_info.checksum.type = CHECKSUM_CRC32C if request.send_checksums else CHECKSUM_NULL
    reply.read_info.checksum.chunk_bytes = reader.chunk_bytes
    reply.read_info.chunk_offset = request.offset - request.offset % reader.chunk_bytes
    unsent = [delimited(reply)]
    head = Head(-1, reply.read_info.chunk_offset)
    for offset, length in reader.spans(request.offset, request.offset + request.length):
        sums = reader.sums(offset, length) if request.send_checksums else b""
        head = Head(head.sequence + 1, offset, length, sums)
        if length <= _COPIED_BYTES_MAX:
            unsent += [head.pack(), reader.read(offset, length)]
        else:
            connection.send(*unsent, head.pack())
            connection.send_file(reader.data, offset, length)
            unsent.clear()
    unsent.append(Head(head.sequence + 1, head.end, is_last=True).pack())
    connection.send(b"".join(unsent))


class Copier:
    """Sends replicas to other DataNodes. It verifies as it reads, so damage never spreads."""

    def __init__(self, trusted_pem: bytes | None, timeout_s: float) -> None:
        self._trusted_pem = trusted_pem
        self._timeout_s = timeout_s

    def copy(
        self,
        reader: ReplicaReader,
        header: wire.BlockHeader,
        targets: Sequence[DatanodeInfo],
        stage: wire.WriteBlock.Stage.ValueType,
        pace: Callable[[int], None] = lambda count: None,
    ) -> None:
        request = wire.WriteBlock(
            header=wire.ClientHeader(base=header),
            stage=stage,
            length_min=header.block.num_bytes,
            checksum=wire.Checksum(type=CHECKSUM_CRC32C, chunk_bytes=reader.chunk_bytes),
        )
        with closing(Pipeline(request, targets, self._trusted_pem, self._timeout_s)) as pipeline:
            sequence = 0
            for offset, data, sums in reader.verified(0, reader.length):
                pipeline.send(Head(sequence, offset, len(data), sums), data)
                sequence += 1
                while pipeline.is_full or pipeline.has_news():
                    pipeline.receive_acknowledgement()
                pace(len(data))
            pipeline.send(Head(sequence, reader.length, is_last=True))
            while pipeline.unacknowledged:
                pipeline.receive_acknowledgement()


def block_checksum(
    reader: ReplicaReader, length: int, options: wire.ChecksumOptions
) -> wire.Reply.BlockChecksum:
    pieces = (data[: length - offset] for offset, data, _ in reader.verified(0, length))
    if options.kind == wire.ChecksumOptions.COMPOSITE_CRC:
        crc = 0
        for piece in pieces:
            crc = checksums.crc32c(piece, crc)
        value = crc.to_bytes(checksums.CRC_BYTES)
    else:
        digest, rest = hashlib.md5(usedforsecurity=False), b""
        for piece in pieces:
            joined = memoryview(rest + piece) if rest else piece
            whole = len(joined) - len(joined) % _HADOOP_CHUNK_BYTES
            digest.update(checksums.compute(joined[:whole], _HADOOP_CHUNK_BYTES))
            rest = bytes(joined[whole:])
        digest.update(checksums.compute(memoryview(rest), _HADOOP_CHUNK_BYTES))
        value = digest.digest()
    return wire.Reply.BlockChecksum(
        chunk_bytes=_HADOOP_CHUNK_BYTES,
        chunk_count=-(-length // _HADOOP_CHUNK_BYTES),
        value=value,
        type=CHECKSUM_CRC32C,
        options=wire.ChecksumOptions(kind=options.kind),
    )
