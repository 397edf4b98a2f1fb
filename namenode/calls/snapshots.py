"""Taking, naming, deleting and comparing snapshots."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from howdah.common.errors import LimitExceeded
from howdah.common.fs_errors import SnapshotError
from howdah.common.fs_paths import SNAPSHOTS_NAME, split_path
from howdah.namenode.calls.context import EXECUTE, READ, SNAPSHOTS, Call
from howdah.namenode.calls.reading import describe
from howdah.namenode.state.inodes import Inodes
from howdah.namenode.state.snapshots import View, all_as_seen, as_seen
from howdah.proto import namenode_pb2 as pb

SNAPSHOTS_MAX = 65_536
DIFF_BYTES_MAX = 15 * 1024 * 1024
_DIFF_ENTRY_OVERHEAD_BYTES = 16


def allow_snapshot(call: Call, request: pb.AllowSnapshotRequest) -> pb.Done:
    call.principal.require_superuser("allowing snapshots")
    path, snapshots = request.path, call.state.snapshots
    inode = call.existing_to_change(path, "allow snapshots for")
    call.require_folder(inode, path)
    if inode not in snapshots.by_root:
        if other := snapshots.root_over(inode) or max(snapshots.roots_under(inode), default=0):
            raise SnapshotError(
                f"Nested snapshottable directories not allowed: {call.inodes.path(other)} "
                f"is snapshottable already, so {path} cannot be"
            )
        call.edit(path, set_snapshottable={"inode": inode, "allowed": True})
    return pb.Done()


def disallow_snapshot(call: Call, request: pb.DisallowSnapshotRequest) -> pb.Done:
    call.principal.require_superuser("disallowing snapshots")
    inode = call.existing_to_change(request.path, "disallow snapshots for")
    call.require_folder(inode, request.path)
    snapshots = call.state.snapshots.by_root.get(inode)
    if snapshots:
        raise SnapshotError(f"The directory {request.path} has snapshot(s): delete them first")
    if snapshots is not None:
        call.edit(request.path, set_snapshottable={"inode": inode})
    return pb.Done()


def create_snapshot(call: Call, request: pb.CreateSnapshotRequest) -> pb.CreateSnapshotResponse:
    root = _own_root(call, request.path, "create snapshot for")
    now = datetime.fromtimestamp(call.core.clock.wall_ms() / 1000, UTC)
    name = request.name or f"{now:s%Y%m%d-%H%M%S.%f}"[:-3]
    _require_free_name(call, root, name)
    if len(call.state.snapshots.by_root[root]) >= SNAPSHOTS_MAX:
        raise LimitExceeded(f"{request.path} has its limit of {SNAPSHOTS_MAX:,} snapshots")
    call.edit(request.path, create_snapshot={"inode": root, "name": name})
    path = f"{call.inodes.path(root).rstrip('/')}/{SNAPSHOTS_NAME}/{name}"
    return pb.CreateSnapshotResponse(snapshot_path=path)


def rename_snapshot(call: Call, request: pb.RenameSnapshotRequest) -> pb.Done:
    root = _own_root(call, request.path, "rename snapshot of")
    old, new = request.old_name, request.new_name
    _view(call, root, old)
    if new != old:
        _require_free_name(call, root, new)
        call.edit(request.path, rename_snapshot={"inode": root, "name": old, "new_name": new})
    return pb.Done()


def delete_snapshot(call: Call, request: pb.DeleteSnapshotRequest) -> pb.Done:
    root = _own_root(call, request.path, "delete snapshot of")
    _view(call, root, request.name)
    call.edit(request.path, delete_snapshot={"inode": root, "name": request.name})
    return pb.Done()


def get_snapshottable_dir_listing(
    call: Call, _: pb.GetSnapshottableDirListingRequest
) -> pb.GetSnapshottableDirListingResponse:
    response, inodes = pb.GetSnapshottableDirListingResponse(), call.inodes
    for root in sorted(filter(call.owns, call.state.snapshots.by_root), key=inodes.path):
        entry = response.listing.directories.add(
            snapshot_quota=SNAPSHOTS_MAX,
            snapshot_count=len(call.state.snapshots.by_root[root]),
            parent_path=inodes.path(inodes.parents[root]).encode(),
        )
        describe(call, root, entry.status, inodes.name(root))
    return response


def get_snapshot_diff_report(
    call: Call, request: pb.GetSnapshotDiffReportRequest
) -> pb.GetSnapshotDiffReportResponse:
    root = _require_root(call, call.existing(request.path).inode, request.path)
    names = request.from_snapshot, request.to_snapshot
    views = [_view(call, root, name) if name else () for name in names]
    older, newer = sorted(views, key=len, reverse=True)
    changed = set[int]().union(*(each.copies for each in older[: len(older) - len(newer)]))
    before, after = (_index(call, root, request.path, view, changed) for view in views)
    response, size_bytes = pb.GetSnapshotDiffReportResponse(), 0
    report = response.report
    report.snapshot_root, (report.from_snapshot, report.to_snapshot) = request.path, names
    for path, label, target in sorted(_differences(call.inodes, before, after)):
        report.entries.add(path=path, label=label, target_path=target or None)
        size_bytes += len(path) + len(target) + _DIFF_ENTRY_OVERHEAD_BYTES
        if size_bytes > DIFF_BYTES_MAX:
            raise LimitExceeded("the difference is too large to report: compare closer snapshots")
    return response


class _Entry(NamedTuple):
    path: bytes
    parent_id: int
    name: bytes
    inode: int
    child_ids: list[int]


def _index(
    call: Call, root: int, root_path: str, view: View, changed: set[int]
) -> dict[int, _Entry]:
    """By file id: every folder, and each file that has changed or whose folder has."""
    inodes, folders = call.inodes, call.inodes.folders
    top = _Entry(b"", 0, b"", as_seen(view, root), [])
    entries, unread = [top], [(root, top)]
    while unread:
        original, (path, _, _, inode, child_ids) = unread.pop()
        call.require(READ | EXECUTE, inode, root_path)
        for page in folders[inode].pages:
            rows = all_as_seen(view, page.children)
            is_same = original not in changed and changed.isdisjoint(page.children)
            if is_same and folders.keys().isdisjoint(rows):
                continue
            for name, child, row in zip(page.names(), page.children, rows, strict=True):
                if original in changed or child in changed or row in folders:
                    child_ids.append(inodes.ids[row])
                    child_path = path + b"/" + name if path else name
                    entries.append(_Entry(child_path, inodes.ids[inode], name, row, []))
                if row in folders:
                    unread.append((child, entries[-1]))
    return {inodes.ids[entry.inode]: entry for entry in entries}


def _differences(
    inodes: Inodes, before: dict[int, _Entry], after: dict[int, _Entry]
) -> Iterator[tuple[bytes, str, bytes]]:
    """What lies in a created or deleted folder is not listed, unless it moved."""
    for label, ours, theirs in (("-", before, after), ("+", after, before)):
        for file_id, entry in ours.items():
            if file_id not in theirs and entry.parent_id in theirs:
                yield entry.path, label, b""
    columns = [column for column in inodes.columns.values() if column is not inodes.parents]
    for file_id in before.keys() & after.keys():
        old, new = before[file_id], after[file_id]
        if (old.parent_id, old.name) != (new.parent_id, new.name):
            yield old.path, "R", new.path
        if old.child_ids != new.child_ids or any(c[old.inode] != c[new.inode] for c in columns):
            yield old.path, "M", b""


def _own_root(call: Call, path: str, action: str) -> int:
    inode = call.existing_to_change(path, action)
    call.require_owner(inode, path)
    return _require_root(call, inode, path)


def _require_root(call: Call, inode: int, path: str) -> int:
    if inode not in call.state.snapshots.by_root:
        raise SnapshotError(
            f"Directory is not a snapshottable directory: {path}; "
            "the superuser makes it one with `hdfs dfsadmin -allowSnapshot`"
        )
    return inode


def _view(call: Call, root: int, name: str) -> View:
    if view := call.state.snapshots.view(root, name):
        return view
    raise SnapshotError(f"The snapshot {name} does not exist for {call.inodes.path(root)}")


def _require_free_name(call: Call, root: int, name: str) -> None:
    if split_path("/" + name) != [name.encode()] or name.encode() == SNAPSHOTS:
        raise SnapshotError(f"{name!r} cannot be a snapshot's name, which is one name of a path")
    if call.state.snapshots.view(root, name):
        raise SnapshotError(f'There is already a snapshot with the same name "{name}"')
