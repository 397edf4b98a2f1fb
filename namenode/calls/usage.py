"""How much a subtree holds."""

from array import array
from stat import S_IFDIR

import numpy as np

from howdah.namenode.calls.context import EXECUTE, READ, Call, Found
from howdah.namenode.state.columns import Column, total, view
from howdah.namenode.state.namespace import NO_QUOTA
from howdah.namenode.state.snapshots import all_as_seen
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


def _members(call: Call, found: Found) -> array[int]:
    members, folders = array("I", [found.inode]), call.inodes.folders
    if found.is_snapshot_list:
        for name, _ in call.listed(found).entries():
            members += _members(call, call.entry(found, name))
        return members
    for inode in filter(folders.__contains__, members):
        call.require(READ | EXECUTE, inode, found.path)
        members.extend(all_as_seen(found.view, folders[inode].children()))
    return members


def _summarise(call: Call, found: Found, members: array[int]) -> hdfs.ContentSummary:
    folder_count = _count_folders(call, view(members))
    quota = None if found.view else call.state.quotas.get(found.inode)
    return hdfs.ContentSummary(
        length=total(view(call.inodes.lengths)[view(members)]),
        file_count=len(members) - folder_count,
        directory_count=folder_count,
        quota=quota.names_max if quota else NO_QUOTA,
        space_consumed=call.state.space_of_all(members),
        space_quota=quota.space_max if quota else NO_QUOTA,
    )


def _add_snapshots(call: Call, top: int, members: array[int], summary: hdfs.ContentSummary) -> None:
    """Adds what only the snapshots of `top`, or of folders under it, still hold."""
    inodes, table, snapshots = call.inodes, call.state.blocks, call.state.snapshots
    copies = array("I")
    for root in snapshots.roots_under(top):
        copies += snapshots.copies_under(root)
    if not copies:
        return
    file_ids, firsts = np.unique(view(inodes.ids)[view(copies)], return_index=True)
    is_gone = ~np.isin(file_ids, view(inodes.ids)[view(members)], assume_unique=True)
    gone = view(copies)[firsts[is_gone]]
    is_held = np.zeros(len(table.ids), bool)
    is_held[table.rows(view(inodes.blocks_of_all(copies)))] = True
    is_held[table.rows(view(inodes.blocks_of_all(members)))] = False
    lengths = view(table.lengths)[is_held]
    summary.snapshot_directory_count = _count_folders(call, gone)
    summary.snapshot_file_count = len(gone) - summary.snapshot_directory_count
    summary.snapshot_length = total(lengths)
    summary.snapshot_space_consumed = total(lengths * view(table.replications)[is_held])
    summary.directory_count += summary.snapshot_directory_count
    summary.file_count += summary.snapshot_file_count
    summary.length += summary.snapshot_length
    summary.space_consumed += summary.snapshot_space_consumed


def _count_folders(call: Call, inodes: Column) -> int:
    return int(np.count_nonzero(view(call.inodes.modes)[inodes] & S_IFDIR))
