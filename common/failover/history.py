"""Keeps a member's folders and etcd from continuing each other unless they share a history.

Each folder of a pair has a file that names the history in etcd which it mirrors.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from howdah.common.durable import exists, replace_file
from howdah.common.errors import ConfigError

if TYPE_CHECKING:  # A lone master uses this module too, and may lack etcd's client.
    from howdah.common.journal.etcd_tail import Head

FILE_NAME = "etcd-history"
_SEE = "docs/high-availability.md has the steps"


def recorded(folders: Sequence[Path]) -> int | None:
    paths = (folder / FILE_NAME for folder in folders)
    return next((int(path.read_text()) for path in paths if exists(path)), None)


def require_unshared(folders: Sequence[Path]) -> None:
    if recorded(folders) is not None:
        raise ConfigError(
            f"{folders[0]} belongs to a pair, and may lack changes that only etcd has. "
            f"Set howdah.ha.etcd again, or to go on alone, delete its file {FILE_NAME}; {_SEE}"
        )


def require_fit_to_seed(folders: Sequence[Path]) -> None:
    if recorded(folders) is not None:
        raise ConfigError(
            f"etcd has lost the journal that {folders[0]} follows. Check howdah.ha.etcd; if its "
            f"data is gone for good, start again from the newer of the pair's folders; {_SEE}"
        )


def require_same_record(folders: Sequence[Path], txid: int, ours: bytes, theirs: bytes) -> None:
    if ours != theirs:
        raise ConfigError(
            f"{folders[0]} and etcd differ at record {txid}, so etcd was restored from an old copy "
            "and the other member has gone on from there. This folder has the changes that were "
            f"lost. To join the pair, move it away; to start the pair from it instead, {_SEE}"
        )


def join(folders: Sequence[Path], last_txid: int, number: int, head: Head) -> None:
    """Marks folders that end at `last_txid` as a mirror of this head, or refuses them."""
    ours = recorded(folders)
    is_the_seed = number == 1 and head.txid == last_txid and head.epoch == head.history
    if ours != head.history and (ours is not None or (last_txid and not is_the_seed)):
        raise ConfigError(
            f"{folders[0]} holds another history than the journal in etcd. To join the pair, move "
            f"that folder away; to start the pair from it instead, {_SEE}"
        )
    if last_txid > head.txid:
        raise ConfigError(
            f"{folders[0]} goes up to record {last_txid}, and etcd only to {head.txid}, so etcd "
            f"was restored from an old copy. Start again from the newer folder; {_SEE}"
        )
    for folder in folders:
        if not exists(folder / FILE_NAME):
            replace_file(folder / FILE_NAME, b"%d\n" % head.history)
