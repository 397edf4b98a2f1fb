"""How much a subtree holds."""

from __future__ import annotations

from howdah.namenode.calls.context import EXECUTE, READ, Call, Found
from howdah.namenode.state.namespace import NO_QUOTA
from howdah.namenode.state.snapshots import as_seen
from howdah.proto import hdfs_pb2 as hdfs
from howdah.proto import namenode_pb2 as pb


def get_content_summary(
    call: Call, request: pb.GetContentSummaryRequest
) -> pb.GetContentSummaryResponse:
    found = call.existing(request.path)
    members = _members(call, found)
    summary = _summarise(call, found, members)
    if not found.view and not found.is_snapshot_list:
        _add_snapshots(call, found.inode, members, summary)
    return pb.GetContentSummaryResponse(summary=summary)


def get_quota_usage(call: Call, request: pb.GetQuotaUsageRequest) -> pb.GetQuotaUsageResponse:
    found = call.existing(request.path)
    summary = _summarise(call, found, _members(call, found))
    usage = hdfs.QuotaUsage(
        file_and_directory_count=summary.file_count + summary.directory_count,
        quota=summary.quota,
        space_consumed=summary.space_consumed + call.state.snapshots.space_held_under(found.inode),
        space_quota=summary.space_quota,
    )
    return pb.GetQuotaUsageResponse(usage=usage)


def _members(call: Call, found: Found) -> list[int]:
    members = [found.inode]
    if found.is_snapshot_list:
        call.require(READ | EXECUTE, found.inode, found.path)
        for name in call.names_in(found):
            members += _members(call, call.entry(found, name))
        return members
    for inode in members:
        if folder := call.inodes.folders.get(inode):
            call.require(READ | EXECUTE, inode, found.path)
            children = folder.children
            members.extend([as_seen(found.view, c) for c in children] if found.view else children)
    return members


def _summarise(call: Call, found: Found, members: list[int]) -> hdfs.ContentSummary:
    folder_count = sum(map(call.inodes.folders.__contains__, members))
    quota = None if found.view else call.state.quotas.get(found.inode)
    return hdfs.ContentSummary(
        length=sum(map(call.inodes.lengths.__getitem__, members)),
        file_count=len(members) - folder_count,
        directory_count=folder_count,
        quota=quota.names_max if quota else NO_QUOTA,
        space_consumed=sum(map(call.state.space, members)),
        space_quota=quota.space_max if quota else NO_QUOTA,
    )


def _add_snapshots(call: Call, top: int, members: list[int], summary: hdfs.ContentSummary) -> None:
    """Adds what only the snapshots of `top`, or of folders under it, still hold."""
    inodes, table, snapshots = call.inodes, call.state.blocks, call.state.snapshots
    series = [
        snapshot for root in snapshots.roots_under(top) for snapshot in snapshots.by_root[root]
    ]
    copies = [copy for snapshot in series for copy in snapshot.copies.values() if copy]
    if not copies:
        return
    live_ids = set(map(inodes.ids.__getitem__, members))
    gone = {inodes.ids[copy]: copy for copy in copies if inodes.ids[copy] not in live_ids}
    block_ids = {block_id for copy in copies for block_id in inodes.blocks(copy)}
    rows = list(map(table.row, block_ids.difference(*map(inodes.blocks, members))))
    summary.snapshot_directory_count = sum(map(inodes.folders.__contains__, gone.values()))
    summary.snapshot_file_count = len(gone) - summary.snapshot_directory_count
    summary.snapshot_length = sum(table.lengths[row] for row in rows)
    summary.snapshot_space_consumed = sum(table.lengths[r] * table.replications[r] for r in rows)
    summary.directory_count += summary.snapshot_directory_count
    summary.file_count += summary.snapshot_file_count
    summary.length += summary.snapshot_length
    summary.space_consumed += summary.snapshot_space_consumed
