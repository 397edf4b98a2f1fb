"""Snapshots, by copy on write.

Taking one costs nothing. Before an inode under a snapshottable folder first changes, arrives or
leaves, the newest snapshot notes what its row held. So a snapshot sees an inode as the first of
itself and the later snapshots noted it, or else as it is now.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, filterfalse

from howdah.namenode.state.block_table import BlockTable
from howdah.namenode.state.held_space import HeldSpace
from howdah.namenode.state.inodes import NONE, Inodes


@dataclass(slots=True)
class Snapshot:
    root: int
    name: str
    #: By inode, the row with its former state, or NONE if it was not in the snapshot.
    copies: dict[int, int] = field(default_factory=dict)


#: A snapshot and those after it. The empty view is the present.
View = Sequence[Snapshot]


def as_seen(view: View, inode: int) -> int:
    for snapshot in view:
        if inode in snapshot.copies:
            return snapshot.copies[inode]
    return inode


def all_as_seen(view: View, inodes: Sequence[int]) -> Sequence[int]:
    seen = inodes
    for snapshot in reversed(view):
        seen = list(map(snapshot.copies.get, inodes, seen, strict=True))
    return seen


class Snapshots:
    def __init__(self, inodes: Inodes, blocks: BlockTable) -> None:
        self._inodes = inodes
        self._blocks = blocks
        #: By snapshottable folder, oldest first. None of these folders lies under another.
        self.by_root: dict[int, list[Snapshot]] = {}
        self.held = HeldSpace(blocks)
        blocks.recount = self.held.recount

    def copies_under(self, root: int) -> array[int]:
        rows = chain.from_iterable(snapshot.copies.values() for snapshot in self.by_root[root])
        return array("I", filter(None, rows))

    def pin_all(self, held: HeldSpace) -> None:
        pinned = {
            root: self._inodes.blocks_of_all(self.copies_under(root)) for root in self.by_root
        }
        for root, block_ids in pinned.items():
            held.pin(root, block_ids)
        held.recount(chain.from_iterable(pinned.values()))

    def space_held_under(self, inode: int) -> int:
        return sum(self.held.by_root[root] for root in self.roots_under(inode))

    def root_over(self, inode: int) -> int:
        """The snapshottable folder that is this inode or holds it, if any."""
        return next(filter(self.by_root.__contains__, self._inodes.lineage(inode)), NONE)

    def roots_under(self, inode: int) -> list[int]:
        if not self.by_root or inode not in self._inodes.folders:
            return []
        if root := self.root_over(inode):  # They do not nest, so there is no need to try them all.
            return [root] if root == inode else []
        return [root for root in self.by_root if inode in self._inodes.lineage(root)]

    def newest_over(self, inode: int) -> Snapshot | None:
        snapshots = self.by_root and self.by_root.get(self.root_over(inode))
        return snapshots[-1] if snapshots else None

    def view(self, root: int, name: str) -> View:
        """Empty if there is no such snapshot."""
        snapshots = self.by_root.get(root, [])
        return next((snapshots[at:] for at, s in enumerate(snapshots) if s.name == name), ())

    def roots_as_seen(self, root: int) -> dict[bytes, int]:
        """The folder as each of its snapshots sees it, by the snapshot's name."""
        seen, rows = root, {}
        for snapshot in reversed(self.by_root[root]):
            rows[snapshot.name.encode()] = seen = snapshot.copies.get(root, seen)
        return rows

    def before_change(self, inode: int) -> None:
        if self.by_root and (newest := self.newest_over(inode)):
            self.preserve(newest, [inode])

    def preserve(self, newest: Snapshot, inodes: Iterable[int]) -> None:
        if originals := array("I", filterfalse(newest.copies.__contains__, inodes)):
            copies = self._inodes.copy(originals)
            newest.copies.update(zip(originals, copies, strict=True))
            self._drop_empty_blocks(copies)
            block_ids = self._inodes.blocks_of_all(copies)
            self._blocks.retain(block_ids)
            self.held.pin(newest.root, block_ids)

    def note_arrivals(self, newest: Snapshot, inodes: Iterable[int]) -> None:
        for inode in inodes:
            newest.copies.setdefault(inode, NONE)

    def delete(self, root: int, name: str) -> None:
        snapshots = self.by_root[root]
        index = len(snapshots) - len(self.view(root, name))
        unneeded = array("I")
        for inode, copy in snapshots.pop(index).copies.items():
            if index and inode not in snapshots[index - 1].copies:
                snapshots[index - 1].copies[inode] = copy  # The older one saw it through this one.
            elif copy:
                unneeded.append(copy)
        block_ids = self._inodes.blocks_of_all(unneeded)
        self.held.unpin(root, block_ids)
        self._blocks.release_all(block_ids)
        self._inodes.release(unneeded)

    def _drop_empty_blocks(self, copies: Iterable[int]) -> None:
        """Their writers may yet abandon them."""
        inodes, blocks = self._inodes, self._blocks
        for copy in copies:
            if (last := inodes.last_block(copy)) in blocks.writing and not blocks.length(last):
                inodes.set_blocks(copy, inodes.blocks(copy)[:-1])
