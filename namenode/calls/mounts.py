"""Keeps a client that lacks the mount table, or has an old one, from hiding files from the rest."""

import errno

from howdah.common.errors import InvalidRequest, os_error
from howdah.common.fs_paths import HOMES, TRASH_NAME, split_path
from howdah.common.settings.federation import MAIN, NAME_SERVICES
from howdah.namenode.calls.context import Call
from howdah.namenode.state.inodes import ROOT


def require_visible(call: Call, path: str) -> None:
    """For where a file is made, or something is moved to. Such a client's trash is let be."""
    table, own = call.settings.mount_table, call.settings.name_service
    if not table:
        return
    names = [name.decode() for name in split_path(path)]
    top = "/" + "".join(names[:1])
    holder = table.get(top, MAIN)
    if holder != own and not (top == HOMES and names[2:3] == [TRASH_NAME]):
        raise InvalidRequest(
            f"the mount table gives {path} to the name service {holder}, so in {own} it would be "
            f"hidden. Use the cluster's current {NAME_SERVICES.key}, and name no name service; "
            "if the table has just changed, restart the NameNodes"
        )


def require_uncovered(call: Call, inode: int) -> None:
    """The empty folder under a mount point is what makes that appear in a listing of the root."""
    inodes, settings = call.inodes, call.settings
    if settings.name_service == MAIN and inodes.parents[inode] == ROOT:
        path, folder = inodes.path(inode), inodes.folders.get(inode)
        if path in settings.mount_table and folder is not None and not folder.size:
            problem = f"it is a mount point of the name service {settings.mount_table[path]}"
            raise os_error(errno.EBUSY, path, problem)
