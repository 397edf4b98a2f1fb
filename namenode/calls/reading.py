"""Statuses, listings, summaries and the locations of blocks."""

import math
from collections.abc import Sequence
from itertools import islice

from howdah.common.security.block_tokens import Access
from howdah.namenode.calls.context import READ, Call, Found
from howdah.namenode.state.inodes import PERMISSION_BITS
from howdah.namenode.state.snapshots import all_as_seen
from howdah.proto import hdfs_pb2 as hdfs
from howdah.proto import namenode_pb2 as pb

LISTING_ENTRIES_MAX = 1000
LOCATED_BLOCKS_MAX = 1000
WHOLE_FILE = 2**63
_BYTES_PER_CHECKSUM = 8192
_PACKET_BYTES = 1024 * 1024
_IS_DIR, _IS_FILE = hdfs.FileStatus.IS_DIR, hdfs.FileStatus.IS_FILE


def get_server_defaults(call: Call, _: pb.GetServerDefaultsRequest) -> pb.GetServerDefaultsResponse:
    defaults = hdfs.ServerDefaults(
        block_size=call.settings.block_size,
        bytes_per_checksum=_BYTES_PER_CHECKSUM,
        write_packet_size=_PACKET_BYTES,
        replication=call.settings.replication,
        file_buffer_size=_PACKET_BYTES,
        trash_interval_minutes=math.ceil(call.settings.trash_interval_s / 60),
        checksum_type=hdfs.CHECKSUM_CRC32C,
        lease_soft_limit_ms=int(call.core.leases.soft_limit_s * 1000),
    )
    return pb.GetServerDefaultsResponse(defaults=defaults)


def get_file_info(
    call: Call, request: pb.GetFileInfoRequest | pb.GetFileLinkInfoRequest
) -> pb.GetFileInfoResponse:
    response = pb.GetFileInfoResponse()
    if inode := call.find(request.path).inode:
        describe(call, inode, response.status)
    return response


def get_located_file_info(
    call: Call, request: pb.GetLocatedFileInfoRequest
) -> pb.GetFileInfoResponse:
    found, response = call.find(request.path), pb.GetFileInfoResponse()
    if found.inode:
        describe(call, found.inode, response.status)
    if found.inode and found.inode not in call.inodes.folders:
        locate(call, found, response.status.locations)
    return response


def get_listing(call: Call, request: pb.GetListingRequest) -> pb.GetListingResponse:
    found, response = call.find(request.path), pb.GetListingResponse()
    if not found.inode:
        return response
    names, rows, remaining = list_page(call, found, request.start_after, LISTING_ENTRIES_MAX)
    entries, located = response.listing.entries, 0
    for name, inode in zip(names, rows, strict=True):
        describe(call, inode, entries.add(), name)
        if request.need_location and inode not in call.inodes.folders and call.may(READ, inode):
            locate(call, found._replace(inode=inode), entries[-1].locations)
            if (located := located + len(entries[-1].locations.blocks)) >= LOCATED_BLOCKS_MAX:
                break
    response.listing.remaining_entries = remaining + len(names) - len(entries)
    return response


def get_block_locations(
    call: Call, request: pb.GetBlockLocationsRequest
) -> pb.GetBlockLocationsResponse:
    response, found = pb.GetBlockLocationsResponse(), call.existing(request.path)
    reader, start, length = request.client_node, request.offset, request.length
    locate(call, found, response.locations, reader, start, length, is_paged=request.is_paged)
    return response


def check_access(call: Call, request: pb.CheckAccessRequest) -> pb.Done:
    call.require(request.mode & 7, call.existing(request.path).inode, request.path)
    return pb.Done()


def is_file_closed(call: Call, request: pb.IsFileClosedRequest) -> pb.Answer:
    inode = call.existing(request.path).inode
    call.require_file(inode, request.path)
    return pb.Answer(result=inode not in call.state.leases)


def nothing_to_tell(call: Call, _: pb.GetEZForPathRequest | pb.MsyncRequest) -> pb.Done:
    return pb.Done()


def describe(call: Call, inode: int, status: hdfs.FileStatus, name: bytes = b"") -> None:
    """Fills in every field that Hadoop's clients require."""
    inodes, folder = call.inodes, call.inodes.folders.get(inode)
    status.file_type = _IS_DIR if folder else _IS_FILE
    status.name = name
    status.length = inodes.lengths[inode]
    status.permission.mode = inodes.modes[inode] & PERMISSION_BITS
    status.owner = inodes.principals[inodes.owners[inode]]
    status.group = inodes.principals[inodes.groups[inode]]
    status.modification_time_ms = inodes.modified_ms[inode]
    status.access_time_ms = inodes.accessed_ms[inode]
    status.replication = inodes.replications[inode]
    status.block_size = inodes.block_sizes[inode]
    status.file_id = inodes.ids[inode]
    status.children_count = folder.size if folder else 0
    status.flags = status.SNAPSHOT_ENABLED if inode in call.state.snapshots.by_root else 0


def list_page(
    call: Call, found: Found, start_after: bytes, limit: int
) -> tuple[Sequence[bytes], Sequence[int], int]:
    """Names, their inodes, and how many entries come after them."""
    if found.inode not in call.inodes.folders:
        return [b""], [found.inode], 0
    folder = call.listed(found)
    page = dict(islice(folder.entries(start_after), limit))
    rows = all_as_seen(found.view, list(page.values()))
    return list(page), rows, folder.count_after(start_after) - len(page)


def locate(
    call: Call,
    found: Found,
    located: hdfs.LocatedBlocks,
    reader: str = "",
    start: int = 0,
    length: int = WHOLE_FILE,
    *,
    with_last: bool = True,
    is_paged: bool = False,
) -> None:
    inode, table = found.inode, call.state.blocks
    call.require_file(inode, found.path)
    call.require(READ, inode, found.path)
    block_ids, file_length = call.inodes.blocks(inode), call.inodes.lengths[inode]
    is_open = inode in call.state.leases and not found.view
    writing = table.writing.get(block_ids[-1]) if is_open and block_ids else None
    is_growing = writing is not None and not writing.source_id
    located.under_construction, located.is_last_block_complete = is_open, not is_growing
    offset = 0
    for block_id in block_ids:
        size, is_last = min(table.length(block_id), file_length - offset), block_id == block_ids[-1]
        reaches_start = offset + size > start or (is_last and is_growing)
        has_room = not is_paged or len(located.blocks) < LOCATED_BLOCKS_MAX
        if reaches_start and offset < start + length and has_room:
            _locate_block(call, found, located.blocks.add(), block_id, offset, size, reader)
        if is_last and (with_last or is_growing):
            _locate_block(call, found, located.last_block, block_id, offset, size, reader)
        offset += 0 if is_last and is_growing else size
    located.file_length = offset


def _locate_block(
    call: Call,
    found: Found,
    located: hdfs.LocatedBlock,
    block_id: int,
    offset: int,
    size: int,
    reader: str,
) -> None:
    blocks = call.blocks
    writing = blocks.table.writing.get(block_id)
    if writing and writing.source_id:  # Until it has been cut, its bytes are the old block's.
        block_id, writing = writing.source_id, None
    row = blocks.table.row(block_id)
    nodes = blocks.replicas.pipeline(block_id) if writing else blocks.replicas.holders(row)
    nodes = [node for node in nodes or blocks.replicas.awaited(block_id) if not node.record.dead]
    if not nodes and blocks.safe_mode.is_starting:
        blocks.safe_mode.require_off("read", found.path)
    bad = [] if nodes else blocks.replicas.corrupt_holders(block_id)
    nearest_first = blocks.placement.nearest_first(nodes or bad, reader, block_id)
    blocks.describe(located, row, nearest_first, Access.READ)
    located.offset, located.block.num_bytes, located.corrupt = offset, size, bool(bad)
