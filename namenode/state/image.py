"""The state as named sections of bytes, most of them a column's memory (docs/formats/image.md)."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from howdah.common.errors import HowdahError
from howdah.common.journal.survey import Survey
from howdah.namenode.state.block_table import Writing
from howdah.namenode.state.folder import Folder, Page
from howdah.namenode.state.namespace import Quota
from howdah.namenode.state.snapshots import Snapshot
from howdah.namenode.state.state import VERSION, Gap, State, require_known_version
from howdah.proto.edits_pb2 import Summary

CHUNK_BYTES_MAX = 4 * 1024 * 1024


def dump(state: State) -> list[bytes]:
    """A copy, which later edits leave as it is."""
    return [
        name.encode() + b"\0" + data[start : start + CHUNK_BYTES_MAX]
        for name, data in _sections(state)
        for start in range(0, len(data), CHUNK_BYTES_MAX)
    ]


def load(chunks: Iterable[bytes]) -> State:
    """No chunks give the state before any record."""
    state = State()
    inodes, blocks = state.inodes, state.blocks
    folders, page_counts, children = array("I"), array("I"), array("I")
    columns = _columns(state) | {"folders": folders, "pages": page_counts, "children": children}
    found, names = set(), b""
    for name, data in _joined(chunks):
        found.add(name)
        if name == "version":
            require_known_version(int(data), "image")
        elif name == "summary":
            _load_summary(state, Summary.FromString(data))
        elif name == "names":
            names = data
        elif name in columns:
            del columns[name][:]
            columns[name].frombytes(data)
        else:
            raise _unreadable(f"has an unknown section, {name!r}")
    if found and (missing := _needed_sections(state, names, found) - found):
        raise _unreadable(f"lacks {', '.join(map(repr, sorted(missing)))}")
    pages = _pages(names, children)
    for inode, page_count in zip(folders, page_counts, strict=True):
        inodes.folders[inode] = Folder(list(islice(pages, page_count)))
    inodes.restore_homes()
    for column in blocks.holders:
        column.frombytes(bytes(len(blocks.ids) * column.itemsize))
    blocks.dead_rows = blocks.references.count(0)
    state.snapshots.pin_all(state.snapshots.held)
    state.open_by_id = {inodes.ids[inode]: inode for inode in state.leases}
    return state


def catch_up(state: State, survey: Survey) -> State:
    """Takes the state of the survey's image through the records after it."""
    if state.txid != survey.base_txid:
        raise _unreadable(f"is named after record {survey.base_txid}, but ends at {state.txid}")
    for _, record in survey.records():
        state.replay(record)
    return state


def rebuild(survey: Survey) -> State:
    return catch_up(load(survey.checkpoint_chunks()), survey)


def _columns(state: State) -> dict[str, array[int]]:
    return {
        **{f"inodes.{name}": column for name, column in state.inodes.columns.items()},
        **{f"blocks.{name}": column for name, column in state.blocks.columns.items()},
        "free": state.inodes.free,
    }


def _sections(state: State) -> Iterator[tuple[str, bytes]]:
    yield "version", str(VERSION).encode()
    yield "summary", _summary(state).SerializeToString()
    for name, column in _columns(state).items():
        yield name, column.tobytes()
    folders = state.inodes.folders.values()
    yield "folders", array("I", state.inodes.folders).tobytes()
    yield "pages", array("I", [len(folder.pages) for folder in folders]).tobytes()
    pages = [page for folder in folders for page in folder.pages]
    yield "children", b"".join([page.children for page in pages])
    yield "names", b"\0".join([page.text for page in pages])


def _joined(chunks: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    for name, pieces in groupby((chunk.partition(b"\0") for chunk in chunks), lambda p: p[0]):
        yield name.decode(errors="replace"), b"".join(piece[2] for piece in pieces)


def _needed_sections(state: State, names: bytes, found: set[str]) -> set[str]:
    """An empty section is left out, so the others have to tell whether it was empty."""
    inodes = state.inodes
    needed = {"version", "summary", "folders", "pages", "names"}
    needed.update(f"inodes.{name}" for name in inodes.columns)
    of_blocks = {f"blocks.{name}" for name in state.blocks.columns}
    if any(inodes.first_blocks) or state.blocks.writing or of_blocks & found:
        needed |= of_blocks
    if inodes.modes.count(0) > 1:  # Inode 0 is never used, and never free.
        needed.add("free")
    if names.strip(b"/\0"):
        needed.add("children")
    return needed


def _unreadable(fault: str) -> HowdahError:
    return HowdahError(
        f"the NameNode's image {fault}, so it was not loaded and nothing was deleted: run the "
        "Howdah that wrote it, or restore a copy with `hdfs namenode -importCheckpoint`"
    )


def _pages(names: bytes, children: array[int]) -> Iterator[Page]:
    end = 0
    for text in names.split(b"\0"):
        start, end = end, end + text.count(b"/") - 1
        yield Page(text, children[start:end])


def _summary(state: State) -> Summary:
    summary = Summary(
        cluster_id=state.cluster_id,
        pool_id=state.pool_id,
        txid=state.txid,
        time_ms=state.time_ms,
        edit_count=state.edit_count,
        serial=state.serial,
        gaps=[Summary.Gap(**gap._asdict()) for gap in state.gaps],
        principals=state.inodes.principals,
        nodes=state.nodes.values(),
    )
    for inode, block_ids in state.inodes.later_blocks.items():
        summary.later_blocks.add(inode=inode, ids=block_ids)
    for inode, q in state.quotas.items():
        summary.quotas.add(
            inode=inode, names_max=q.names_max, space_max=q.space_max, names=q.names, space=q.space
        )
    for inode, (user, holder) in state.leases.items():
        summary.leases.add(inode=inode, user=user, holder=holder)
    for block_id, writing in state.blocks.writing.items():
        summary.writing.add(
            block_id=block_id,
            inode=writing.inode,
            pipeline=writing.pipeline,
            issued_stamp=writing.issued_stamp,
            source_id=writing.source_id,
        )
    for inode, snapshots in state.snapshots.by_root.items():
        saved = summary.snapshottables.add(inode=inode).snapshots
        for snapshot in snapshots:
            saved.add(name=snapshot.name, inodes=snapshot.copies, copies=snapshot.copies.values())
    for user, until_ms in state.revoked_until_ms.items():
        summary.revocations.add(user=user, issued_until_ms=until_ms)
    for key, (time_ms, result) in state.results.items():
        summary.results.add(time_ms=time_ms, call_key=key, result=result)
    return summary


def _load_summary(state: State, summary: Summary) -> None:
    state.cluster_id, state.pool_id = summary.cluster_id, summary.pool_id
    state.txid, state.time_ms = summary.txid, summary.time_ms
    state.edit_count, state.serial = summary.edit_count, summary.serial
    state.gaps = [Gap(gap.txid, gap.after, gap.until) for gap in summary.gaps]
    state.inodes.later_blocks = {file.inode: array("Q", file.ids) for file in summary.later_blocks}
    state.quotas = {
        q.inode: Quota(q.names_max, q.space_max, q.names, q.space) for q in summary.quotas
    }
    state.leases = {lease.inode: (lease.user, lease.holder) for lease in summary.leases}
    state.blocks.writing = {
        w.block_id: Writing(w.inode, list(w.pipeline), w.issued_stamp, w.source_id)
        for w in summary.writing
    }
    for root in summary.snapshottables:
        state.snapshots.by_root[root.inode] = [
            Snapshot(root.inode, s.name, dict(zip(s.inodes, s.copies, strict=True)))
            for s in root.snapshots
        ]
    for principal in summary.principals:
        state.inodes.intern(principal)
    for node in summary.nodes:
        state.apply_set_node(node)
    for revocation in summary.revocations:
        state.apply_revoke(revocation)
    for transaction in summary.results:
        state.remember(transaction)
