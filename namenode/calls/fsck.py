"""The health of files' blocks, a page at a time so that other calls are served in between."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from howdah.common.fs_paths import split_path
from howdah.namenode.blocks.nodes import Node
from howdah.namenode.calls.context import Call, Found
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeInfo

#: Each file and each block is one.
PAGE_ITEMS_MAX = 4000
_PATH_BYTES_PER_ITEM = 500


class _Block(NamedTuple):
    row: int
    nodes: list[Node]
    live: int
    is_sound: bool
    misplaced: bool = False
    being_written: bool = False


def fsck(call: Call, request: pb.FsckRequest) -> pb.FsckResponse:
    found, response, items = call.existing(request.path), pb.FsckResponse(), 0
    # Not by `split_path`: a rename can take what lies below it past the limits on a path.
    names = [name for name in request.start_after.encode().split(b"/") if name]
    after = names[len(split_path(found.path)) :] if request.start_after else None
    for path, inode in _walk(call, found, after):
        if inode in call.inodes.folders:
            response.folder_count += 1
        else:
            _check_file(call, inode, path, request.all_files, response)
        items += 1 + len(path) // _PATH_BYTES_PER_ITEM
        if items + response.block_count >= PAGE_ITEMS_MAX:
            response.resume_after = "" if inode == found.inode else path
            break
    return response


def _walk(call: Call, top: Found, after: Sequence[bytes] | None) -> Iterator[tuple[str, int]]:
    """Each folder before its entries, starting beyond the path `after`, which is below `top`."""
    stack = [iter([(top._replace(path=top.path.rstrip("/")), after)])]
    while stack:
        if (entry := next(stack[-1], None)) is None:
            stack.pop()
            continue
        found, rest = entry
        path, inode = found.path, found.inode
        if rest is None:
            yield path or "/", inode
        if inode in call.inodes.folders:
            stack.append(_entries(call, found, rest or ()))


def _entries(
    call: Call, parent: Found, after: Sequence[bytes]
) -> Iterator[tuple[Found, Sequence[bytes] | None]]:
    folder, first = call.listed(parent), after[0] if after else b""
    if folder.find(first):
        yield call.entry(parent, first), after[1:]
    for name, _ in folder.entries(after=first):
        yield call.entry(parent, name), None


def _check_file(call: Call, inode: int, path: str, always: bool, totals: pb.FsckResponse) -> None:
    inodes, is_open = call.inodes, inode in call.state.leases
    totals.file_count += 1
    totals.open_file_count += is_open
    totals.total_bytes += inodes.lengths[inode]
    blocks = [_check_block(call, block_id, totals) for block_id in inodes.blocks(inode)]
    if always or is_open or not all(block.is_sound for block in blocks):
        length, replication = inodes.lengths[inode], inodes.replications[inode]
        file = totals.files.add(path=path, length=length, replication=replication, open=is_open)
        for block in blocks:
            _describe_block(call, block, file.blocks.add())


def _check_block(call: Call, block_id: int, totals: pb.FsckResponse) -> _Block:
    table, replicas = call.state.blocks, call.blocks.replicas
    row, is_writing = table.row(block_id), block_id in table.writing
    nodes = replicas.pipeline(block_id) if is_writing else replicas.holders(row)
    awaited = [] if nodes else replicas.awaited(block_id)
    nodes, replication = nodes or awaited, table.replications[row]
    live = sum([node.in_service or node.in_maintenance for node in nodes])
    totals.block_count += 1
    totals.replica_count += live
    if is_writing or awaited:
        return _Block(row, nodes, live, is_sound=True, being_written=True)
    misplaced = call.blocks.placement.is_misplaced(nodes, replication)
    if nodes and (misplaced or live != replication):
        totals.under_replicated_blocks += live < replication
        totals.over_replicated_blocks += live > replication
        totals.misplaced_blocks += misplaced
    elif not nodes and replicas.corrupt_holders(block_id):
        totals.corrupt_blocks += 1
    elif not nodes:
        totals.missing_blocks += 1
    return _Block(row, nodes, live, live >= replication and not misplaced, misplaced)


def _describe_block(call: Call, checked: _Block, health: pb.BlockHealth) -> None:
    table, block, row = call.state.blocks, health.block, checked.row
    block.pool_id, block.block_id = call.state.pool_id, table.ids[row]
    block.generation_stamp, block.num_bytes = table.stamps[row], table.lengths[row]
    for node in checked.nodes:
        state = DatanodeInfo.AdminState.ValueType(node.record.admin_state)
        health.locations.add(id=node.record.id, location=node.rack, admin_state=state)
    health.live_replicas, health.misplaced = checked.live, checked.misplaced
    health.being_written = checked.being_written
    health.corrupt_replicas = len(call.blocks.replicas.corrupt_holders(block.block_id))
