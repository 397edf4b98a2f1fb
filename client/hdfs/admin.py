"""What an operator asks of the NameNode. Replies are the messages of proto/namenode.proto."""

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from howdah.common.errors import Unavailable
from howdah.common.fs_errors import SafeMode
from howdah.proto import hdfs_pb2, rpc_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from howdah.client.hdfs.base import PathLike
    from howdah.client.hdfs.filesystem import FileSystem

#: As a quota, clears it.
NO_QUOTA = -1

_Node = hdfs_pb2.DatanodeInfo
_POLL_S_MAX = 0.5
#: What each name service counts for itself. The disks are shared, so their sizes are not here.
_HEALTH_TOTALS = ("files", "folders", "blocks", "open_files", "copies_in_progress")
_STATS_TOTALS = (
    "under_replicated",
    "corrupt_blocks",
    "missing_blocks",
    "missing_replication_one_blocks",
    "unknown_replicas",
    "pending_deletion_blocks",
)
#: From the state in which a DataNode is needed most to that in which it is needed least.
_BY_NEED = [
    _Node.NORMAL,
    _Node.ENTERING_MAINTENANCE,
    _Node.DECOMMISSION_INPROGRESS,
    _Node.IN_MAINTENANCE,
    _Node.DECOMMISSIONED,
]


class Admin:
    """`Admin(FileSystem())`. Most calls are for the superuser alone.

    In a federation, a call that names no path goes to every name service.
    """

    def __init__(self, filesystem: FileSystem) -> None:
        self.fs = filesystem
        self._mounts = filesystem.mounts
        self._call = filesystem.call

    def _call_all[Response: Message](
        self, request: Any, response_type: type[Response], **options: float
    ) -> list[Response]:
        """One that is down keeps the request from none of the others, and then is reported."""
        replies, outages = [], []
        for session in self._mounts.sessions.values():
            try:
                replies.append(session.call(request, response_type, **options))
            except Unavailable as outage:
                outages.append(outage)
        if outages:
            raise outages[0]
        return replies

    def health(self) -> pb.Health:
        total, *others = self._call_all(pb.GetHealthRequest(), pb.Health)
        for name, other in zip(list(self._mounts.sessions)[1:], others, strict=True):
            _add(total, other, _HEALTH_TOTALS)
            _add(total.stats, other.stats, _STATS_TOTALS)
            total.safe_mode_needs_operator |= other.safe_mode_needs_operator
            if other.safe_mode:
                total.safe_mode = f"{total.safe_mode} In {name}: {other.safe_mode}".lstrip()
        return total

    def datanodes(self) -> list[hdfs_pb2.DatanodeInfo]:
        """Dead ones too: see each one's `liveness`."""
        request = pb.GetDatanodeReportRequest(type=pb.GetDatanodeReportRequest.ALL)
        nodes: dict[str, hdfs_pb2.DatanodeInfo] = {}
        for reply in self._call_all(request, pb.GetDatanodeReportResponse):
            for node in reply.nodes:
                if (known := nodes.setdefault(node.id.uuid, node)) is not node:
                    _add(known, node, ("num_blocks", "unknown_replicas"))
                    known.liveness = max(known.liveness, node.liveness)
                    known.admin_state = min(known.admin_state, node.admin_state, key=_BY_NEED.index)
        return list(nodes.values())

    def set_safe_mode(self, on: bool) -> bool:
        """Whether it is on afterwards."""
        action = pb.SetSafeModeRequest.ENTER if on else pb.SetSafeModeRequest.LEAVE
        replies = self._call_all(pb.SetSafeModeRequest(action=action), pb.Answer)
        return any(reply.result for reply in replies)

    def wait_out_of_safe_mode(self, timeout_s: float | None = None) -> None:
        """With a timeout, raises `SafeMode` once the time is up, or waiting cannot help."""
        started, pause_s = time.monotonic(), 0.01
        while (health := self.health()).safe_mode:
            if timeout_s is not None and (
                health.safe_mode_needs_operator or time.monotonic() - started > timeout_s
            ):
                raise SafeMode(
                    "the NameNode is running, but is in safe mode and takes no changes. "
                    + health.safe_mode
                )
            time.sleep(pause_s)
            pause_s = min(pause_s * 1.5, _POLL_S_MAX)

    def save_namespace(self) -> None:
        self._call_all(pb.SaveNamespaceRequest(), pb.Answer, timeout_s=3600)

    def roll_edits(self) -> int:
        """The first transaction of the new segment, in the main name service."""
        return self._call_all(pb.RollEditsRequest(), pb.RollEditsResponse)[0].new_segment_txid

    def revoke_tokens(self, revocation: rpc_pb2.Revocation) -> None:
        self._call_all(pb.RevokeTokensRequest(revocation=revocation), pb.Done)

    def refresh_nodes(self) -> None:
        self._call_all(pb.RefreshNodesRequest(), pb.Done)

    def decommission(self, nodes: Iterable[str]) -> None:
        """Nodes go by name, `host:port` or uuid."""
        self._call_all(
            pb.SetNodeStateRequest(nodes=nodes, state=_Node.DECOMMISSION_INPROGRESS), pb.Done
        )

    def enter_maintenance(self, nodes: Iterable[str], duration_s: float = 0) -> None:
        request = pb.SetNodeStateRequest(
            nodes=nodes, state=_Node.ENTERING_MAINTENANCE, maintenance_ms=int(duration_s * 1000)
        )
        self._call_all(request, pb.Done)

    def return_to_service(self, nodes: Iterable[str]) -> None:
        self._call_all(pb.SetNodeStateRequest(nodes=nodes, state=_Node.NORMAL), pb.Done)

    def discard_unknown_replicas(self) -> int:
        request = pb.DiscardUnknownReplicasRequest()
        return sum(it.replicas for it in self._call_all(request, pb.DiscardUnknownReplicasResponse))

    def set_balancer_bandwidth(self, bytes_per_s: int) -> None:
        self._call_all(pb.SetBalancerBandwidthRequest(bytes_per_s=bytes_per_s), pb.Done)

    def set_quota(
        self, folder: PathLike, *, names: int | None = None, space: int | None = None
    ) -> None:
        """None leaves a quota as it is, and `NO_QUOTA` clears it."""
        path = self.fs.absolute(folder)
        self._call(pb.SetQuotaRequest(path=path, name_quota=names, space_quota=space), pb.Done)

    def allow_snapshots(self, folder: PathLike) -> None:
        self._call(pb.AllowSnapshotRequest(path=self.fs.absolute(folder)), pb.Done)

    def disallow_snapshots(self, folder: PathLike) -> None:
        self._call(pb.DisallowSnapshotRequest(path=self.fs.absolute(folder)), pb.Done)

    def snapshottable_folders(self) -> list[hdfs_pb2.SnapshottableDirectory]:
        request = pb.GetSnapshottableDirListingRequest()
        replies = self._call_all(request, pb.GetSnapshottableDirListingResponse)
        return [folder for reply in replies for folder in reply.listing.directories]

    def snapshot_diff(
        self, folder: PathLike, earlier: str, later: str = ""
    ) -> hdfs_pb2.SnapshotDiffReport:
        """An empty name means the folder as it is now."""
        request = pb.GetSnapshotDiffReportRequest(
            path=self.fs.absolute(folder), from_snapshot=earlier, to_snapshot=later
        )
        return self._call(request, pb.GetSnapshotDiffReportResponse).report

    def open_files(self, under: PathLike = "/") -> Iterator[pb.OpenFileEntry]:
        for path in self._trees(under):
            yield from self._open_files(pb.ListOpenFilesRequest(path=path))

    def _open_files(self, request: pb.ListOpenFilesRequest) -> Iterator[pb.OpenFileEntry]:
        while True:
            page = self._call(request, pb.ListOpenFilesResponse)
            yield from page.entries
            if not page.has_more:
                return
            request.after_file_id = page.entries[-1].file_id

    def fsck(self, path: PathLike = "/", *, all_files: bool = False) -> Iterator[pb.FsckResponse]:
        """Page by page. Each has its own counts, and describes its unhealthy files."""
        for tree in self._trees(path):
            yield from self._fsck(pb.FsckRequest(path=tree, all_files=all_files))

    def _fsck(self, request: pb.FsckRequest) -> Iterator[pb.FsckResponse]:
        while True:
            page = self._call(request, pb.FsckResponse)
            yield page
            if not page.resume_after:
                return
            request.start_after = page.resume_after

    def _trees(self, path: PathLike) -> list[str]:
        """The path, and the mount points under it."""
        path = self.fs.absolute(path)
        return [path, *self._mounts.points] if path == "/" else [path]


def _add(total: object, part: object, fields: Iterable[str]) -> None:
    for field in fields:
        setattr(total, field, getattr(total, field) + getattr(part, field))
