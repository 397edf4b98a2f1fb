"""Files and folders as rows of typed arrays: small, quick to save, and no work for the collector.

An inode is a row's number. Rows are reused, so clients know a file by its id, which is not.
"""

from array import array
from collections.abc import Iterator, Sequence

from howdah.common.fs_paths import join_path
from howdah.namenode.state.columns import FEW_ROWS, view
from howdah.namenode.state.folder import Folder, Page

NONE = 0
ROOT = 1
PERMISSION_BITS = 0o1777
_NO_PAGE = Page(b"/", array("I"))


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
        self.homes = [_NO_PAGE]  # The page with the name of each inode that has a parent.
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

    def copy(self, inodes: array[int]) -> array[int]:
        """Rows outside the tree. A copied folder's entries still name the original rows."""
        copies = array("I", [self.allocate() for _ in inodes])
        for column in self.columns.values():
            if len(inodes) > FEW_ROWS:
                view(column)[view(copies)] = view(column)[view(inodes)]
            else:
                for inode, copy in zip(inodes, copies, strict=True):
                    column[copy] = column[inode]
        for inode, copy in zip(inodes, copies, strict=True):
            self.parents[copy] = NONE
            if inode in self.folders:
                self.folders[copy] = self.folders[inode].copy()
            elif inode in self.later_blocks:
                self.later_blocks[copy] = self.later_blocks[inode][:]
        return copies

    def release(self, inodes: array[int]) -> None:
        if len(inodes) > FEW_ROWS:
            for column in self.columns.values():
                view(column)[view(inodes)] = 0
        else:
            for inode in inodes:
                for column in self.columns.values():
                    column[inode] = 0
        homes, folders, later_blocks = self.homes, self.folders, self.later_blocks
        for inode in inodes:
            homes[inode] = _NO_PAGE
            if inode in folders:
                del folders[inode]
            elif inode in later_blocks:
                del later_blocks[inode]
        self.free.extend(inodes)

    def link(self, parent: int, name: bytes, inode: int) -> None:
        self.folders[parent].add(name, inode, self.homes)
        self.parents[inode] = parent

    def unlink(self, inode: int) -> None:
        self.folders[self.parents[inode]].remove(self.homes[inode], inode)

    def restore_homes(self) -> None:
        """After loading the folders."""
        self.homes = homes = [_NO_PAGE] * len(self.ids)
        for inode, folder in self.folders.items():
            if inode == ROOT or self.parents[inode]:  # Not a snapshot's copy.
                for page in folder.pages:
                    for child in page.children:
                        homes[child] = page

    def name(self, inode: int) -> bytes:
        return self.homes[inode].name_of(inode) if self.parents[inode] else b""

    def blocks(self, inode: int) -> list[int]:
        first = self.first_blocks[inode]
        return [first, *self.later_blocks.get(inode, ())] if first else []

    def blocks_of_all(self, inodes: array[int]) -> array[int]:
        if len(inodes) <= FEW_ROWS:
            block_ids = array("Q")
            for inode in inodes:
                block_ids.extend(self.blocks(inode))
            return block_ids
        firsts = view(self.first_blocks)[view(inodes)]
        later = filter(None, map(self.later_blocks.get, inodes))
        return array("Q", b"".join([firsts[firsts > 0].tobytes(), *later]))

    def last_block(self, inode: int) -> int:
        later = self.later_blocks.get(inode)
        return later[-1] if later else self.first_blocks[inode]

    def append_block(self, inode: int, block_id: int) -> None:
        if self.first_blocks[inode]:
            self.later_blocks.setdefault(inode, array("Q")).append(block_id)
        else:
            self.first_blocks[inode] = block_id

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

    def subtree(self, inode: int) -> array[int]:
        """The inode and all below it, each folder before its entries."""
        found = array("I", [inode])
        for folder in filter(None, map(self.folders.get, found)):
            found.extend(folder.children())
        return found

    def path(self, inode: int) -> str:
        return join_path([self.name(member) for member in self.lineage(inode)][-2::-1])

    def _grow(self, rows: int = 256) -> None:
        start = len(self.homes)
        for column in self.columns.values():
            column.frombytes(bytes(rows * column.itemsize))
        self.homes += [_NO_PAGE] * rows
        self.free.extend(reversed(range(start, start + rows)))
