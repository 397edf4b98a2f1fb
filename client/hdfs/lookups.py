"""Answers that can take several calls: a tree's totals, and where a long file's blocks are."""

from howdah.client.hdfs.mounts import Mounts
from howdah.client.hdfs.session import Session
from howdah.client.hdfs.status import BlockLocation, ContentSummary
from howdah.proto import hdfs_pb2
from howdah.proto import namenode_pb2 as pb

_TOTALS = [name for name in ContentSummary._fields if not name.endswith("_quota")]


def content_summary(mounts: Mounts, path: str) -> ContentSummary:
    total = _summary(mounts.session_of(path), path)
    for point in mounts.points if path == "/" else ():
        part = _summary(mounts.session_of(point), point)
        part = part._replace(folders=part.folders - 1)  # The mount point is counted already.
        total = total._replace(**{it: getattr(total, it) + getattr(part, it) for it in _TOTALS})
    return total


def _summary(session: Session, path: str) -> ContentSummary:
    request = pb.GetContentSummaryRequest(path=path)
    summary = session.call(request, pb.GetContentSummaryResponse).summary
    return ContentSummary(
        size=summary.length,
        files=summary.file_count,
        folders=summary.directory_count,
        space_used=summary.space_consumed,
        name_quota=None if summary.quota < 0 else summary.quota,
        space_quota=None if summary.space_quota < 0 else summary.space_quota,
        snapshot_size=summary.snapshot_length,
        snapshot_files=summary.snapshot_file_count,
        snapshot_folders=summary.snapshot_directory_count,
        snapshot_space_used=summary.snapshot_space_consumed,
    )


def all_locations(session: Session, path: str, file: hdfs_pb2.LocatedBlocks) -> list[BlockLocation]:
    found = list(map(_location, file.blocks))
    while file.blocks and (end := found[-1].offset + found[-1].size) < file.file_length:
        request = pb.GetBlockLocationsRequest(
            path=path, offset=end, length=file.file_length - end, is_paged=True
        )
        file = session.call(request, pb.GetBlockLocationsResponse).locations
        found += map(_location, file.blocks)
    return found


def _location(block: hdfs_pb2.LocatedBlock) -> BlockLocation:
    nodes = tuple(node.id.host_name for node in block.locations)
    racks = tuple(node.location for node in block.locations)
    return BlockLocation(block.offset, block.block.num_bytes, nodes, racks)
