"""What a handler is given: the caller, the state, and paths resolved with the caller's rights."""

import errno
from collections.abc import Sequence
from stat import S_ISVTX
from typing import TYPE_CHECKING, NamedTuple

from howdah.common.errors import AccessDenied, not_found, os_error
from howdah.common.fs_errors import NameQuotaExceeded, SnapshotError, SpaceQuotaExceeded
from howdah.common.fs_paths import SNAPSHOTS_NAME, split_path
from howdah.common.security.authority import Principal
from howdah.namenode.state.folder import Folder
from howdah.namenode.state.inodes import NONE, PERMISSION_BITS, ROOT
from howdah.namenode.state.snapshots import View, as_seen

if TYPE_CHECKING:
    from howdah.namenode.core import Core

READ, WRITE, EXECUTE = 4, 2, 1
SNAPSHOTS = SNAPSHOTS_NAME.encode()
_ACCESS_NAMES = {READ: "read", WRITE: "write", EXECUTE: "execute"}


class Found(NamedTuple):
    """How far a path leads."""

    path: str
    inode: int  # NONE if there is no such path.
    parent: int  # The last inode on the way to it, which is a file if the way ends at one.
    missing: Sequence[bytes]  # The names beyond `parent` that do not exist.
    view: View = ()
    is_snapshot_list: bool = False  # The path is the `.snapshot` of `inode`.


class Call:
    def __init__(self, core: Core, principal: Principal) -> None:
        self.core, self.principal = core, principal
        self.state, self.inodes, self.blocks = core.state, core.state.inodes, core.blocks
        self.settings = core.settings
        self.edit = core.editor.edit
        self.is_superuser = principal.is_superuser
        #: The way to the last folder looked in, `folder_changes` at the time, and that folder.
        self._trail: tuple[list[bytes], int, int] = ([], -1, ROOT)

    def find(self, path: str) -> Found:
        return self._resolve(path, split_path(path))

    def existing(self, path: str) -> Found:
        found = self._resolve(path, split_path(path))
        if not found.inode:
            raise not_found(path)
        return found

    def find_to_change(self, path: str, action: str) -> Found:
        """`action` completes "Cannot … /path"."""
        self.blocks.safe_mode.require_off(action, path)
        names = split_path(path)
        if SNAPSHOTS in names:
            raise SnapshotError(
                f"Cannot {action} {path}: {SNAPSHOTS_NAME} is reserved for snapshots, "
                "which are read-only"
            )
        return self._resolve(path, names)

    def existing_to_change(self, path: str, action: str) -> int:
        inode = self.find_to_change(path, action).inode
        if not inode:
            raise not_found(path)
        return inode

    def listed(self, folder: Found) -> Folder:
        """Its entries, whose inodes `as_seen` has yet to translate. Checks that it may be read."""
        self.require(READ | EXECUTE, folder.inode, folder.path or "/")
        if folder.is_snapshot_list:
            return Folder.of(self.state.snapshots.roots_as_seen(folder.inode))
        return self.inodes.folders[folder.inode]

    def entry(self, folder: Found, name: bytes) -> Found:
        path = f"{folder.path}/{name.decode()}"
        if folder.is_snapshot_list:
            return self._enter_snapshot(path, folder.inode, [name])
        return self._walk(path, [name], folder.inode, folder.view)

    def may(self, access: int, inode: int) -> bool:
        if self.is_superuser:
            return True
        inodes, mode = self.inodes, self.inodes.modes[inode]
        if self.owns(inode):
            mode >>= 6
        elif inodes.principals[inodes.groups[inode]] in self.principal.groups:
            mode >>= 3
        return mode & access == access

    def owns(self, inode: int) -> bool:
        owner = self.inodes.principals[self.inodes.owners[inode]]
        return self.is_superuser or owner == self.principal.user

    def require(self, access: int, inode: int, path: str) -> None:
        if not self.may(access, inode):
            needs = " and ".join(name for bit, name in _ACCESS_NAMES.items() if access & bit)
            raise self._denial(path, f"has no {needs} access to", inode)

    def require_owner(self, inode: int, path: str) -> None:
        if not self.owns(inode):
            raise self._denial(path, "is not the owner of", inode)

    def require_removable(self, inode: int, path: str) -> None:
        """From its folder, where the sticky bit leaves that to the owner of either."""
        parent = self.inodes.parents[inode]
        self.require(WRITE, parent, path)
        if self.inodes.modes[parent] & S_ISVTX and not self.owns(inode) and not self.owns(parent):
            raise self._denial(path, "is stopped by the sticky bit of", parent)

    def require_file(self, inode: int, path: str) -> None:
        if inode in self.inodes.folders:
            raise os_error(errno.EISDIR, path)

    def require_folder(self, inode: int, path: str) -> None:
        if inode not in self.inodes.folders:
            raise os_error(errno.ENOTDIR, path)

    def require_quota(self, folders: Sequence[int], names: int = 0, space: int = 0) -> None:
        for folder in folders:
            quota = self.state.quotas[folder]
            if names > 0 and 0 <= quota.names_max < quota.names + names:
                raise NameQuotaExceeded(
                    "The NameSpace quota (directories and files) of directory "
                    f"{self.inodes.path(folder)} is exceeded: "
                    f"quota={quota.names_max} file count={quota.names + names}"
                )
            if space <= 0 or quota.space_max < 0:
                continue
            consumed = quota.space + self.state.snapshots.space_held_under(folder) + space
            if consumed > quota.space_max:
                raise SpaceQuotaExceeded(
                    f"The DiskSpace quota of {self.inodes.path(folder)} is exceeded: "
                    f"quota = {quota.space_max} B but diskspace consumed = {consumed} B "
                    "(replicas and snapshots count, and a block being written counts as full)"
                )

    def require_space(self, inode: int, space: int) -> None:
        self.require_quota(self.state.quotas_over(inode), space=space)

    def _resolve(self, path: str, names: list[bytes]) -> Found:
        """The items of a bulk call mostly share a folder, so the way there is walked once."""
        way, changes, folder = self._trail
        if changes == self.state.folder_changes and way == names[:-1] and names:
            return self._walk(path, names[-1:], folder)
        found = self._walk(path, names)
        if (
            len(found.missing) <= 1
            and found.parent in self.inodes.folders
            and SNAPSHOTS not in names
        ):
            self._trail = names[:-1], self.state.folder_changes, found.parent
        return found

    def _walk(self, path: str, names: list[bytes], inode: int = ROOT, view: View = ()) -> Found:
        folders, parent = self.inodes.folders, NONE
        for depth, name in enumerate(names):
            parent = inode
            if not (folder := folders.get(parent)):
                return Found(path, NONE, parent, names[depth:])
            if not self.is_superuser:
                self.require(EXECUTE, parent, path)
            inode = folder.find(name)
            if not inode:
                if name == SNAPSHOTS and not view and parent in self.state.snapshots.by_root:
                    return self._enter_snapshot(path, parent, names[depth + 1 :])
                return Found(path, NONE, parent, names[depth:])
            if view:
                inode = as_seen(view, inode)
        return Found(path, inode, parent, (), view)

    def _enter_snapshot(self, path: str, root: int, names: list[bytes]) -> Found:
        if not names:
            return Found(path, root, root, (), is_snapshot_list=True)
        if view := self.state.snapshots.view(root, names[0].decode()):
            return self._walk(path, names[1:], as_seen(view, root), view)
        return Found(path, NONE, root, names)

    def _denial(self, path: str, reason: str, inode: int) -> AccessDenied:
        inodes = self.inodes
        is_live = inode == ROOT or inodes.parents[inode]
        owner, group = (inodes.principals[n[inode]] for n in (inodes.owners, inodes.groups))
        message = (
            f"Permission denied: user={self.principal.user} {reason} "
            f"{inodes.path(inode) if is_live else 'this part of the snapshot'} "
            f"(owner {owner}, group {group}, mode {inodes.modes[inode] & PERMISSION_BITS:03o})"
        )
        return AccessDenied(errno.EACCES, message, path)
