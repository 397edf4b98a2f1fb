"""Adding, deleting and renaming. Each checks everything before its first edit."""

import errno
from collections.abc import Sequence
from stat import S_IFDIR, S_IFREG, S_ISVTX
from typing import Any

from howdah.common.errors import InvalidRequest, LimitExceeded, not_found, os_error
from howdah.common.fs_errors import SnapshotError
from howdah.common.fs_paths import SUCCESS_NAME
from howdah.common.settings.namenode import FOLDER_ENTRIES_MAX
from howdah.namenode.calls import mounts
from howdah.namenode.calls.context import EXECUTE, READ, WRITE, Call, Found
from howdah.namenode.state.inodes import NONE, PERMISSION_BITS, ROOT
from howdah.proto import namenode_pb2 as pb

FOLDER_MODE = 0o755
FILE_MODE = 0o644


def mkdirs(call: Call, request: pb.MkdirsRequest) -> pb.Answer:
    mode = request.permission.mode if request.HasField("permission") else FOLDER_MODE
    make_folder(call, request.path, mode, request.create_parent, exclusive=request.exclusive)
    return pb.Answer(result=True)


def delete(call: Call, request: pb.DeleteRequest) -> pb.Answer:
    try:
        remove(call, request.path, request.recursive)
    except FileNotFoundError:
        return pb.Answer(result=False)
    return pb.Answer(result=True)


def rename(call: Call, request: pb.RenameRequest) -> pb.Answer:
    source = call.find_to_change(request.source, "rename")
    target = call.find_to_change(request.target, "rename to")
    if not source.inode or source.inode == target.inode:
        return pb.Answer(result=bool(source.inode) and source.inode not in call.inodes.folders)
    if target.inode in call.inodes.folders:
        path = f"{target.path}/{call.inodes.name(source.inode).decode()}"
        target = call.find(path)
    try:
        _move(call, source.inode, source.path, target, overwrite=False, to_trash=False)
    except FileNotFoundError, FileExistsError, NotADirectoryError:
        return pb.Answer(result=False)
    return pb.Answer(result=True)


def rename2(call: Call, request: pb.Rename2Request) -> pb.Done:
    move(call, request.source, request.target, request.overwrite, request.move_to_trash)
    return pb.Done()


def commit_output(call: Call, request: pb.CommitOutputRequest) -> pb.Done:
    source = call.existing_to_change(request.source, "rename")
    call.require_folder(source, request.source)
    target = call.find_to_change(request.target, "rename to")
    doomed = _doomed_by_commit(call, request, source, target)
    _require_movable(call, source, request.source, target, create_parent=True)
    if request.mark_success and not _has_success_mark(call, source):
        shape = {"replication": call.settings.replication, "block_size": call.settings.block_size}
        mark = call.find(f"{request.source}/{SUCCESS_NAME}")
        make_file(call, mark, FILE_MODE, create_parent=False, overwrite=False, shape=shape)
    for inode, path in doomed.items():
        if call.inodes.modes[inode]:  # Not gone with an earlier one.
            call.edit(path, delete={"inode": inode})
    target = call.find(target.path)
    parent = _add_parents(call, target, FOLDER_MODE)
    call.edit(request.source, move={"inode": source, "parent": parent, "name": target.missing[-1]})
    return pb.Done()


def make_folder(
    call: Call, path: str, mode: int, create_parent: bool, *, exclusive: bool = False
) -> None:
    found = call.find_to_change(path, "create directory")
    if found.inode:
        if exclusive or found.inode not in call.inodes.folders:
            raise os_error(errno.EEXIST, path)
        return
    _require_addable(call, found, create_parent)
    call.require_quota(call.state.quotas_over(found.parent), names=len(found.missing))
    parent = _add_parents(call, found, mode)
    _add(call, path, parent, found.missing[-1], S_IFDIR | mode & PERMISSION_BITS, {})


def make_file(
    call: Call, found: Found, mode: int, create_parent: bool, overwrite: bool, shape: dict[str, Any]
) -> int:
    """`shape` has the fields of `Add` that only files have."""
    mounts.require_visible(call, found.path)
    if found.inode:
        if not overwrite:
            raise os_error(errno.EEXIST, found.path)
        call.require_file(found.inode, found.path)
        call.require(WRITE, found.inode, found.path)
        call.require_removable(found.inode, found.path)
        parent, name = found.parent, call.inodes.name(found.inode)
        call.edit(found.path, delete={"inode": found.inode})
    else:
        _require_addable(call, found, create_parent)
        call.require_quota(call.state.quotas_over(found.parent), names=len(found.missing))
        parent, name = _add_parents(call, found, FOLDER_MODE), found.missing[-1]
    return _add(call, found.path, parent, name, S_IFREG | mode & PERMISSION_BITS, shape)


def remove(call: Call, path: str, recursive: bool) -> None:
    inode = call.existing_to_change(path, "delete")
    if not recursive and (folder := call.inodes.folders.get(inode)) and folder.size:
        raise os_error(errno.ENOTEMPTY, path)
    _require_deletable(call, inode, path)
    call.edit(path, delete={"inode": inode})


def move(
    call: Call, source_path: str, target_path: str, overwrite: bool = False, to_trash: bool = False
) -> None:
    source = call.existing_to_change(source_path, "rename")
    target = call.find_to_change(target_path, "rename to")
    _move(call, source, source_path, target, overwrite, to_trash)


def _move(
    call: Call, source: int, source_path: str, target: Found, overwrite: bool, to_trash: bool
) -> None:
    inodes, target_path = call.inodes, target.path
    if replaced := target.inode:
        if not overwrite or replaced == source:
            raise os_error(errno.EEXIST, target_path)
        require_same_kind = call.require_folder if source in inodes.folders else call.require_file
        require_same_kind(replaced, target_path)
        if replaced in inodes.folders and inodes.folders[replaced].size:
            raise os_error(errno.ENOTEMPTY, target_path)
        _require_deletable(call, replaced, target_path)
    if to_trash:
        _require_deletable(call, source, source_path)
    _require_movable(call, source, source_path, target, create_parent=False)
    name = inodes.name(replaced) if replaced else target.missing[0]
    if replaced:
        call.edit(target_path, delete={"inode": replaced})
    call.edit(source_path, move={"inode": source, "parent": target.parent, "name": name})


def _add(call: Call, path: str, parent: int, name: bytes, mode: int, shape: dict[str, Any]) -> int:
    owner = call.principal.user
    call.edit(path, add={"parent": parent, "name": name, "mode": mode, "owner": owner, **shape})
    return call.inodes.folders[parent].find(name)


def _add_parents(call: Call, found: Found, mode: int) -> int:
    parent = found.parent
    for name in found.missing[:-1]:
        # Their owner can always write and enter them, or the rest could not be made.
        parent = _add(call, "", parent, name, S_IFDIR | mode & 0o777 | 0o300, {})
    return parent


def _doomed_by_commit(
    call: Call, request: pb.CommitOutputRequest, source: int, target: Found
) -> dict[int, str]:
    """The paths that it deletes, by inode."""
    if target.inode and not (request.overwrite and _has_success_mark(call, target.inode)):
        detail = f"File exists, and is no job's output: it has no {SUCCESS_NAME}"
        raise os_error(errno.EEXIST, target.path, detail if request.overwrite else None)
    found = [*(call.find_to_change(path, "delete") for path in request.discard), target]
    doomed = {each.inode: each.path for each in found if each.inode}
    needed = {*call.inodes.lineage(source), *call.inodes.lineage(target.parent)}
    for inode, path in doomed.items():
        if inode in needed:
            raise InvalidRequest(f"{path} holds the output, so it cannot be deleted to commit it")
        _require_deletable(call, inode, path)
    return doomed


def _has_success_mark(call: Call, inode: int) -> bool:
    folder = call.inodes.folders.get(inode)
    return folder is not None and folder.find(SUCCESS_NAME.encode()) != NONE


def _require_addable(
    call: Call, found: Found, create_parent: bool, *, adds_entry: bool = True
) -> None:
    call.require_folder(found.parent, found.path)
    if len(found.missing) > 1 and not create_parent:
        raise not_found(found.path)
    call.require(WRITE, found.parent, found.path)
    limit = call.settings.folder_entries_max
    if adds_entry and call.inodes.folders[found.parent].size >= limit:
        raise LimitExceeded(
            f"the folder {call.inodes.path(found.parent)} has its limit of {limit:,} entries "
            f"({FOLDER_ENTRIES_MAX.key}): spread them over subfolders"
        )


def _require_deletable(call: Call, inode: int, path: str) -> None:
    if inode == ROOT:
        raise os_error(errno.EBUSY, path, "The root folder cannot be deleted")
    mounts.require_uncovered(call, inode)
    _require_no_snapshots(call, call.state.snapshots.roots_under(inode), "deleted")
    if call.is_superuser:
        return
    call.require_removable(inode, path)
    folders = call.inodes.folders
    for member in filter(folders.__contains__, call.inodes.subtree(inode)):
        if folders[member].size:
            call.require(READ | WRITE | EXECUTE, member, path)
        if call.inodes.modes[member] & S_ISVTX and not call.owns(member):
            children = folders[member].children()
            owners = map(call.inodes.owners.__getitem__, children)
            for child in dict(zip(owners, children, strict=True)).values():  # One of each owner's.
                call.require_removable(child, path)


def _require_movable(
    call: Call, source: int, path: str, target: Found, *, create_parent: bool
) -> None:
    inodes, state = call.inodes, call.state
    if source in inodes.folders and source in inodes.lineage(target.parent):
        raise os_error(errno.EINVAL, path, "A folder cannot be moved into itself")
    mounts.require_uncovered(call, source)
    mounts.require_visible(call, target.path)
    call.require_removable(source, path)
    changes_folder = target.parent != inodes.parents[source]
    _require_addable(call, target, create_parent, adds_entry=changes_folder and not target.inode)
    if roots := state.snapshots.roots_under(source):
        _require_no_snapshots(call, roots, "moved")
        if state.snapshots.root_over(target.parent):
            raise SnapshotError(f"Cannot move {path} there: snapshottable folders cannot nest")
    if state.quotas:
        _require_quota_for_move(call, source, target)


def _require_quota_for_move(call: Call, source: int, target: Found) -> None:
    state, new_parents = call.state, max(len(target.missing) - 1, 0)
    over_source, over_target = state.quotas_over(source), state.quotas_over(target.parent)
    call.require_quota(over_target, names=new_parents)
    if entered := [folder for folder in over_target if folder not in over_source]:
        names, space = state.usage(source)
        freed_names, freed_space = state.usage(target.inode) if target.inode else (0, 0)
        call.require_quota(entered, names + new_parents - freed_names, space - freed_space)


def _require_no_snapshots(call: Call, roots: Sequence[int], fate: str) -> None:
    for root in roots:
        if call.state.snapshots.by_root[root]:
            raise SnapshotError(
                f"The directory {call.inodes.path(root)} cannot be {fate} since it has snapshots: "
                "delete them first"
            )
