"""Empties the users' trash: `Current` becomes a dated checkpoint, and old checkpoints go."""

import logging
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from howdah.common import fs_paths
from howdah.common.errors import EXPECTED, describe
from howdah.namenode.calls import tree
from howdah.namenode.calls.context import Call

if TYPE_CHECKING:
    from howdah.namenode.core import Core

log = logging.getLogger(__name__)


def empty_trash(core: Core) -> None:
    """With each owner's rights, or a rename into the trash would delete what they may not."""
    authority, inodes = core.authority, core.state.inodes
    call = Call(core, authority.principal(authority.superuser))
    now = datetime.fromtimestamp(core.clock.wall_ms() / 1000, UTC)
    trashes = [fs_paths.trash_folder(user) for user in _names(call, fs_paths.HOMES)]
    for shared in core.settings.shared_trashes:
        trashes += [f"{shared}/{user}" for user in _names(call, shared)]
    for trash in trashes:
        for name in _names(call, trash):
            owner = inodes.principals[inodes.owners[call.find(trash).inode]]
            try:
                _tend(Call(core, authority.principal(owner)), trash, name, now)
            except EXPECTED as error:
                log.warning("the trash keeps %r: %r", f"{trash}/{name}", describe(error))


def _tend(call: Call, trash: str, name: str, now: datetime) -> None:
    if name == fs_paths.TRASH_CURRENT_NAME:
        tree.move(call, f"{trash}/{name}", f"{trash}/{now:{fs_paths.TRASH_CHECKPOINT_FORMAT}}")
        return
    try:
        made = datetime.strptime(name.partition("-")[0], fs_paths.TRASH_CHECKPOINT_FORMAT)
    except ValueError:
        return  # Not a checkpoint, so not ours to delete.
    if now - made.replace(tzinfo=UTC) > timedelta(seconds=call.settings.trash_interval_s):
        tree.remove(call, f"{trash}/{name}", recursive=True)


def _names(call: Call, path: str) -> list[str]:
    folder = call.inodes.folders.get(call.find(path).inode)
    return [name.decode() for name, _ in folder.entries()] if folder else []
