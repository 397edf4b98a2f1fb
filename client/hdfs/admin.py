"""What an operator asks of the NameNode. Replies are the messages of proto/namenode.proto."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from howdah.common.fs_errors import SafeMode
from howdah.proto import hdfs_pb2, rpc_pb2
from howdah.proto import namenode_pb2 as pb

if TYPE_CHECKING:
    from howdah.client.hdfs.base import PathLike
    from howdah.client.hdfs.filesystem import FileSystem

#: As a quota, clears it.
NO_QUOTA = -1

_Node = hdfs_pb2.DatanodeInfo
_POLL_S_MAX = 0.5


class Admin:
    """`Admin(FileSystem())`. Most calls are for the superuser alone."""

    def __init__(self, filesystem: FileSystem) -> None:
        self.fs = filesystem
        self._call = filesystem.session.call

    def health(self) -> pb.Health:
        return self._call(pb.GetHealthRequest(), pb.Health)

    def datanodes(self) -> list[hdfs_pb2.DatanodeInfo]:
        """Dead ones too: see each one's `liveness`."""
        request = pb.GetDatanodeReportRequest(type=pb.GetDatanodeReportRequest.ALL)
        return list(self._call(request, pb.GetDatanodeReportResponse).nodes)

    def set_safe_mode(self, on: bool) -> bool:
        """Whether it is on afterwards."""
        action = pb.SetSafeModeRequest.ENTER if on else pb.SetSafeModeRequest.LEAVE
        return self._call(pb.SetSafeModeRequest(action=action), pb.Answer).result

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
        self._call(pb.SaveNamespaceRequest(), pb.Answer, timeout_s=3600)

    def roll_edits(self) -> int:
        """The first transaction of the new segment."""
        return self._call(pb.RollEditsRequest(), pb.RollEditsResponse).new_segment_txid

    def revoke_tokens(self, revocation: rpc_pb2.Revocation) -> None:
        self._call(pb.RevokeTokensRequest(revocation=revocation), pb.Done)

    def refresh_nodes(self) -> None:
        self._call(pb.RefreshNodesRequest(), pb.Done)

    def decommission(self, nodes: Iterable[str]) -> None:
        """Nodes go by name, `host:port` or uuid."""
        self._call(
            pb.SetNodeStateRequest(nodes=nodes, state=_Node.DECOMMISSION_INPROGRESS), pb.Done
        )

    def enter_maintenance(self, nodes: Iterable[str], duration_s: float = 0) -> None:
        request = pb.SetNodeStateRequest(
            nodes=nodes, state=_Node.ENTERING_MAINTENANCE, maintenance_ms=int(duration_s * 1000)
        )
        self._call(request, pb.Done)

    def return_to_service(self, nodes: Iterable[str]) -> None:
        self._call(pb.SetNodeStateRequest(nodes=nodes, state=_Node.NORMAL), pb.Done)

    def discard_unknown_replicas(self) -> int:
        request = pb.DiscardUnknownReplicasRequest()
        return self._call(request, pb.DiscardUnknownReplicasResponse).replicas

    def set_balancer_bandwidth(self, bytes_per_s: int) -> None:
        self._call(pb.SetBalancerBandwidthRequest(bytes_per_s=bytes_per_s), pb.Done)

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
        return list(self._call(request, pb.GetSnapshottableDirListingResponse).listing.directories)

    def snapshot_diff(
        self, folder: PathLike, earlier: str, later: str = ""
    ) -> hdfs_pb2.SnapshotDiffReport:
        """An empty name means the folder as it is now."""
        request = pb.GetSnapshotDiffReportRequest(
            path=self.fs.absolute(folder), from_snapshot=earlier, to_snapshot=later
        )
        return self._call(request, pb.GetSnapshotDiffReportResponse).report

    def open_files(self, under: PathLike = "/") -> Iterator[pb.OpenFileEntry]:
        request = pb.ListOpenFilesRequest(path=self.fs.absolute(under))
        while True:
            page = self._call(request, pb.ListOpenFilesResponse)
            yield from page.entries
            if not page.has_more:
                return
            request.after_file_id = page.entries[-1].file_id

    def fsck(self, path: PathLike = "/", *, all_files: bool = False) -> Iterator[pb.FsckResponse]:
        """Page by page. Each has its own counts, and describes its unhealthy files."""
        request = pb.FsckRequest(path=self.fs.absolute(path), all_files=all_files)
        while True:
            page = self._call(request, pb.FsckResponse)
            yield page
            if not page.resume_after:
                return
            request.start_after = page.resume_after
