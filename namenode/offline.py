"""Reads and restores a NameNode's folders without the daemon."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.json_format import MessageToDict

from howdah.common.errors import InvalidRequest, not_found
from howdah.common.journal import frames
from howdah.common.journal.disk import Disk
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import SEGMENT, JournalDamaged, Survey, file_name, txids
from howdah.common.presence import lock_folder
from howdah.namenode.folders import checkpoint_folders, name_folders
from howdah.namenode.state import image
from howdah.namenode.state.inodes import PERMISSION_BITS, ROOT
from howdah.namenode.state.state import State
from howdah.proto.edits_pb2 import Transaction

__all__ = ["checkpoint_folders", "dump_edits", "dump_image", "name_folders", "restore"]


def dump_image(path: Path) -> Iterator[dict[str, Any]]:
    """A header, then each file and folder: of an image file, or of all that a folder holds."""
    state = _read_folder(path) if path.is_dir() else image.load(_read_file(path, 0, sealed=True))
    yield {"cluster_id": state.cluster_id, "pool_id": state.pool_id, "txid": state.txid}
    for inode in state.inodes.subtree(ROOT):
        yield _describe(state, inode)


def dump_edits(path: Path) -> Iterator[dict[str, Any]]:
    """Each transaction of a segment file, or of every segment in a folder."""
    paths = (
        [path / file_name(SEGMENT, first) for first in txids(Disk(), [path], SEGMENT)]
        if path.is_dir()
        else [path]
    )
    for segment in paths:
        digits = segment.name.removeprefix(f"{SEGMENT}-")[:20]
        if not digits.isdecimal():
            raise InvalidRequest(
                f"{segment} is not named like an edit log: {file_name(SEGMENT, 1)}"
            )
        for txid, record in enumerate(_read_file(segment, int(digits)), int(digits)):
            transaction = Transaction.FromString(record)
            edits = [MessageToDict(e, preserving_proto_field_name=True) for e in transaction.edits]
            yield {"txid": txid, "time_ms": transaction.time_ms, "edits": edits}


def restore(source: Path, folders: Sequence[Path]) -> int:
    """Fills empty name folders from a copy, such as the SecondaryNameNode's. Returns its txid."""
    state = _read_folder(source)
    for folder in folders:
        lock_folder(folder)
    if not Survey(folders).is_empty:
        raise InvalidRequest(
            f"{', '.join(map(str, folders))} holds a file system already, and a restore never "
            "writes over one: move it away first"
        )
    store = FolderStore(folders)
    store.recover()
    store.save_checkpoint(state.txid, image.dump(state))
    return state.txid


def _read_folder(folder: Path) -> State:
    if not folder.is_dir():
        raise not_found(str(folder))
    survey = Survey([folder])
    if survey.damage:
        raise JournalDamaged(survey.damage)
    if survey.is_empty:
        raise InvalidRequest(f"{folder} holds no image and no edits")
    return image.rebuild(survey)


def _read_file(path: Path, first: int, *, sealed: bool = False) -> Iterator[bytes]:
    content = path.read_bytes()
    scan = frames.scan(content, first, str(path))
    if sealed and not scan.is_sealed:
        raise JournalDamaged(f"{path} is damaged, or is not an image")
    yield from frames.records(content, scan.sound_bytes)
    if scan.proven_number > scan.next_number:
        raise JournalDamaged(f"{path} is damaged from record {scan.next_number} on")


def _describe(state: State, inode: int) -> dict[str, Any]:
    inodes, blocks = state.inodes, state.blocks
    entry: dict[str, Any] = {
        "path": inodes.path(inode),
        "type": "directory" if inode in inodes.folders else "file",
        "id": inodes.ids[inode],
        "inode": inode,
        "owner": inodes.principals[inodes.owners[inode]],
        "group": inodes.principals[inodes.groups[inode]],
        "permission": f"{inodes.modes[inode] & PERMISSION_BITS:03o}",
        "modified_ms": inodes.modified_ms[inode],
    }
    if quota := state.quotas.get(inode):
        entry |= {"name_quota": quota.names_max, "space_quota": quota.space_max}
    if inode in state.snapshots.by_root:
        entry["snapshots"] = [snapshot.name for snapshot in state.snapshots.by_root[inode]]
    if inode in inodes.folders:
        return entry
    return entry | {
        "accessed_ms": inodes.accessed_ms[inode],
        "length": inodes.lengths[inode],
        "replication": inodes.replications[inode],
        "block_size": inodes.block_sizes[inode],
        "open": inode in state.leases,
        "blocks": [
            {"id": blocks.ids[row], "stamp": blocks.stamps[row], "length": blocks.lengths[row]}
            for row in map(blocks.row, inodes.blocks(inode))
        ],
    }
