"""A whole file's checksum, equal to what Hadoop gives for the same bytes on its defaults."""

import hashlib
import struct
from typing import NamedTuple

from howdah.client.hdfs.blocks.links import Links
from howdah.client.hdfs.blocks.locations import Locations
from howdah.common.blocks import checksums
from howdah.common.blocks.operations import address_of, explain, header_of
from howdah.common.fs_errors import BlockMissing
from howdah.common.settings.datanode import CHECKSUM_COMBINE_MODE
from howdah.proto.datatransfer_pb2 import ChecksumBlock, ChecksumOptions, Reply
from howdah.proto.hdfs_pb2 import LocatedBlocks

_JAVA_BUFFER_BYTES = 32


class FileChecksum(NamedTuple):
    algorithm: str
    value: bytes


def file_checksum(links: Links, path: str, located: LocatedBlocks) -> FileChecksum:
    """The DataNodes compute it, so the file's bytes stay where they are."""
    is_composite = links.config[CHECKSUM_COMBINE_MODE] == "COMPOSITE_CRC"
    options = ChecksumOptions(
        kind=ChecksumOptions.COMPOSITE_CRC if is_composite else ChecksumOptions.MD5_OF_CRCS
    )
    locations = Locations(links, path, located)
    blocks, position = [], 0
    while position < locations.length:
        length, checksum = _block_checksum(links, locations, position, options)
        blocks.append((length, checksum))
        position += length
    return _composite(blocks) if is_composite else _md5_of_md5s([part for _, part in blocks])


def _block_checksum(
    links: Links, locations: Locations, position: int, options: ChecksumOptions
) -> tuple[int, Reply.BlockChecksum]:
    located, end = locations.block_at(position)
    request = ChecksumBlock(header=header_of(located), options=options)
    request.header.block.num_bytes = end - position
    failures = []
    for address in map(address_of, links.by_preference(located.locations)):
        try:
            return end - position, links.ask(address, request).block_checksum
        except OSError as error:
            failures.append(explain(address, error))
    causes = "; ".join(failures) or "no live DataNode has that block"
    raise BlockMissing(f"cannot checksum {locations.path} at offset {position}: {causes}")


def _composite(blocks: list[tuple[int, Reply.BlockChecksum]]) -> FileChecksum:
    crc = 0
    for length, checksum in blocks:
        crc = checksums.concatenate(crc, int.from_bytes(checksum.value), length)
    return FileChecksum("COMPOSITE-CRC32C", crc.to_bytes(checksums.CRC_BYTES))


def _md5_of_md5s(blocks: list[Reply.BlockChecksum]) -> FileChecksum:
    digests = b"".join(block.value for block in blocks)
    # Hadoop digests the whole of a buffer that grows by doubling, its unused zeros included.
    padded_bytes = _JAVA_BUFFER_BYTES
    while padded_bytes < len(digests):
        padded_bytes *= 2
    digest = hashlib.md5(digests.ljust(padded_bytes, b"\0"), usedforsecurity=False).digest()
    chunk_bytes = blocks[0].chunk_bytes if blocks else 0
    chunk_count = blocks[0].chunk_count if len(blocks) > 1 else 0
    algorithm = f"MD5-of-{chunk_count}MD5-of-{chunk_bytes}{'CRC32C' if blocks else 'CRC32'}"
    return FileChecksum(algorithm, struct.pack(">IQ", chunk_bytes, chunk_count) + digest)
