"""Many small blocks to an exchange, which spares each its own connection and its own sync."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from howdah.client.hdfs.blocks.links import Links
from howdah.common.blocks import checksums, operations
from howdah.common.blocks.checksums import CHUNK_BYTES
from howdah.common.blocks.operations import BATCH_BLOCKS_MAX, BATCH_BYTES_MAX, address_of, explain
from howdah.common.fs_errors import NoDataNodes
from howdah.common.transport import Connection
from howdah.proto import datatransfer_pb2 as wire
from howdah.proto.hdfs_pb2 import ExtendedBlock, LocatedBlock

_Request = wire.WriteBlocks | wire.ReadBlocks
_Outcome = tuple[wire.Reply, memoryview] | OSError


def write_blocks(
    links: Links, blocks: Sequence[tuple[LocatedBlock, bytes]]
) -> list[ExtendedBlock | Exception]:
    """Writes whole new blocks, durably. One replica makes a success: the NameNode adds the rest."""
    results: list[ExtendedBlock | Exception] = [NoDataNodes("no DataNode was named")] * len(blocks)
    for batch in _batches(len(data) for _, data in blocks):
        headers, payloads = {}, {}
        by_node = defaultdict(list)
        for index in batch:
            located, data = blocks[index]
            headers[index] = operations.header_of(located)
            headers[index].block.num_bytes = len(data)
            payloads[index] = checksums.compute(memoryview(data), CHUNK_BYTES), data
            for node in located.locations:
                by_node[address_of(node)].append(index)
        requests = {
            address: (
                wire.WriteBlocks(blocks=[headers[index] for index in indexes]),
                [part for index in indexes for part in payloads[index]],
            )
            for address, indexes in by_node.items()
        }
        for address, outcome in _exchange(links, requests):
            for index in by_node[address]:
                if not isinstance(outcome, OSError):
                    results[index] = headers[index].block
                elif isinstance(results[index], Exception):
                    results[index] = NoDataNodes(explain(address, outcome))
    return results


def write_everywhere(links: Links, located: LocatedBlock, data: bytes) -> bool:
    """Writes one whole new block, durably. Whether all of its DataNodes took it."""
    located.block.num_bytes = len(data)
    request = wire.WriteBlocks(blocks=[operations.header_of(located)])
    payload = [checksums.compute(memoryview(data), CHUNK_BYTES), data]
    outcomes = _exchange(
        links, {address_of(node): (request, payload) for node in located.locations}
    )
    return not any(isinstance(outcome, OSError) for _, outcome in outcomes)


def read_blocks(links: Links, blocks: Sequence[LocatedBlock]) -> list[bytes | None]:
    """Whole finished blocks, verified. None is for a `FileReader`, to fail over and explain."""
    results: list[bytes | None] = [None] * len(blocks)
    for batch in _batches(located.block.num_bytes for located in blocks):
        by_node = defaultdict(list)
        for index in batch:
            if blocks[index].locations and blocks[index].block.num_bytes <= BATCH_BYTES_MAX:
                by_node[address_of(links.by_preference(blocks[index].locations)[0])].append(index)
        requests = {
            address: (
                wire.ReadBlocks(blocks=[operations.header_of(blocks[i]) for i in indexes]),
                (),
            )
            for address, indexes in by_node.items()
        }
        for address, outcome in _exchange(links, requests):
            if isinstance(outcome, OSError):
                continue
            reply, payload = outcome
            offset = 0
            for index, chunk_bytes in zip(by_node[address], reply.chunk_sizes, strict=True):
                if chunk_bytes:
                    length = blocks[index].block.num_bytes
                    start = offset + checksums.packed_bytes(length, chunk_bytes)
                    data = payload[start : start + length]
                    if checksums.compute(data, chunk_bytes) == payload[offset:start]:
                        results[index] = bytes(data)
                    offset = start + length
    return results


def _batches(lengths: Iterable[int]) -> Iterator[list[int]]:
    batch: list[int] = []
    total = 0
    for index, length in enumerate(lengths):
        if batch and (len(batch) == BATCH_BLOCKS_MAX or total + length > BATCH_BYTES_MAX):
            yield batch
            batch, total = [], 0
        batch.append(index)
        total += length
    if batch:
        yield batch


def _exchange(
    links: Links, requests: Mapping[str, tuple[_Request, Sequence[bytes]]]
) -> list[tuple[str, _Outcome]]:
    """Sends every request before it awaits any reply, so that the DataNodes work side by side."""
    outcomes: list[tuple[str, _Outcome]] = []
    waiting: dict[str, Connection] = {}

    def fail(address: str, error: OSError) -> None:
        links.suspect(address)
        outcomes.append((address, error))
        if address in waiting:
            waiting.pop(address).close()

    try:
        for address, (request, payload) in requests.items():
            try:
                # What no DataNode answers in time is done again in the ordinary, patient way.
                waiting[address] = links.connect(address, impatient=True)
                operations.send_request(waiting[address], request)
                waiting[address].send(*payload)
            except OSError as error:
                fail(address, error)
        for address, connection in list(waiting.items()):
            try:
                reply = operations.receive_reply(connection)
                received = _receive_payload(connection, requests[address][0], reply)
                outcomes.append((address, (reply, received)))
                links.release(waiting.pop(address))
            except OSError as error:
                fail(address, error)
    finally:
        for connection in waiting.values():
            connection.close()
    return outcomes


def _receive_payload(connection: Connection, request: _Request, reply: wire.Reply) -> memoryview:
    length = sum(
        header.block.num_bytes + checksums.packed_bytes(header.block.num_bytes, chunk_bytes)
        for header, chunk_bytes in zip(request.blocks, reply.chunk_sizes, strict=False)
        if chunk_bytes
    )
    payload = memoryview(bytearray(length))
    connection.receive_into(payload)
    return payload
