"""Files and folders as rows of typed arrays: small, quick to save, and no work for the collector.

An inode is a row's number. Rows are reused, so clients know a file by its id, which is not.
"""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from howdah.common.fs_paths import join_path

NONE = 0
ROOT = 1
PERMISSION_BITS = 0o1777


class Folder:
    """Entries in name order, which is the order of a listing."""

    __slots__ = ("children", "names")

    def __init__(self, names: list[bytes], children: array[int]) -> None:
        self.names = names
        self.children = children

    def find(self, name: bytes) -> int:
        names = self.names
        index = bisect_left(names, name)
        return self.children[index] if index < len(names) and names[index] == name else NONE


class Inodes:
    def __init__(self) -> None:
        self.ids = array("Q", [0])
        self.parents = array("I", [0])  # NONE for the root, and for a snapshot's copy.
        self.modes = array("H", [0])  # With the type's bits; 0 in a free row.
        self.owners = array("I", [0])  # Indexes into `principals`, as are the groups.
        self.groups = array("I", [0])
        self.modified_ms = array("Q", [0])
        self.accessed_ms = array("Q", [0])
        self.replications = array("H", [0])
        self.block_sizes = array("Q", [0])
        self.lengths = array("Q", [0])
        self.first_blocks = array("Q", [0])  # 0 if there is none.
        self.columns = dict(vars(self))
        self.names = [b""]
        self.later_blocks: dict[int, array[int]] = {}
        self.folders: dict[int, Folder] = {}
        self.free = array("I")
        self.principals: list[str] = []
        self.principal_numbers: dict[str, int] = {}

    def intern(self, principal: str) -> int:
        if principal not in self.principal_numbers:
            self.principal_numbers[principal] = len(self.principals)
            self.principals.append(principal)
        return self.principal_numbers[principal]

    def allocate(self) -> int:
        """A row of zeros."""
        if not self.free:
            self._grow()
        return self.free.pop()

    def copy(self, inode: int) -> int:
        """A row outside the tree. A copied folder's entries still name the original rows."""
        copy = self.allocate()
        for column in self.columns.values():
            column[copy] = column[inode]
        self.parents[copy] = NONE
        if folder := self.folders.get(inode):
            self.folders[copy] = Folder(folder.names[:], folder.children[:])
        elif inode in self.later_blocks:
            self.later_blocks[copy] = self.later_blocks[inode][:]
        return copy

    def release(self, inode: int) -> None:
        for column in self.columns.values():
            column[inode] = 0
        self.names[inode] = b""
        self.folders.pop(inode, None)
        self.later_blocks.pop(inode, None)
        self.free.append(inode)

    def link(self, parent: int, name: bytes, inode: int) -> None:
        folder = self.folders[parent]
        index = bisect_left(folder.names, name)
        folder.names.insert(index, name)
        folder.children.insert(index, inode)
        self.parents[inode] = parent
        self.names[inode] = name

    def unlink(self, inode: int) -> None:
        folder = self.folders[self.parents[inode]]
        index = bisect_left(folder.names, self.names[inode])
        del folder.names[index], folder.children[index]

    def blocks(self, inode: int) -> list[int]:
        first = self.first_blocks[inode]
        return [first, *self.later_blocks.get(inode, ())] if first else []

    def last_block(self, inode: int) -> int:
        later = self.later_blocks.get(inode)
        return later[-1] if later else self.first_blocks[inode]

    def set_blocks(self, inode: int, block_ids: Sequence[int]) -> None:
        self.first_blocks[inode] = block_ids[0] if block_ids else 0
        if len(block_ids) > 1:
            self.later_blocks[inode] = array("Q", block_ids[1:])
        else:
            self.later_blocks.pop(inode, None)

    def lineage(self, inode: int) -> Iterator[int]:
        """The inode, then each folder above it."""
        while inode:
            yield inode
            inode = self.parents[inode]

    def subtree(self, inode: int) -> list[int]:
        """The inode and all below it, each folder before its entries."""
        found = [inode]
        for member in found:
            if folder := self.folders.get(member):
                found.extend(folder.children)
        return found

    def path(self, inode: int) -> str:
        return join_path([self.names[member] for member in self.lineage(inode)][-2::-1])

    def _grow(self, rows: int = 256) -> None:
        start = len(self.names)
        for column in self.columns.values():
            column.frombytes(bytes(rows * column.itemsize))
        self.names += [b""] * rows
        self.free.extend(reversed(range(start, start + rows)))
