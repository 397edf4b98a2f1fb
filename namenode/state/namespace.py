"""The tree and its files' blocks. Each public `apply_` method is one kind of edit.

An edit has been checked by the time it gets here, and applies the same way every time.
"""

from array import array
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate
from stat import S_IFDIR

from howdah.namenode.state.block_table import BlockTable, Writing
from howdah.namenode.state.columns import FEW_ROWS, total, view
from howdah.namenode.state.folder import Folder
from howdah.namenode.state.inodes import NONE, PERMISSION_BITS, Inodes
from howdah.namenode.state.snapshots import Snapshot, Snapshots
from howdah.proto import edits_pb2 as edits

NO_QUOTA = -1
#: A user, and the name that their client gave itself.
Holder = tuple[str, str]
#: Holds a file while it is being recovered or truncated.
NAMENODE: Holder = ("", "")


@dataclass(slots=True)
class Quota:
    names_max: int
    space_max: int
    names: int  # The folder itself is one.
    space: int


class Namespace:
    def __init__(self) -> None:
        self.inodes = Inodes()
        self.blocks = BlockTable()
        self.snapshots = Snapshots(self.inodes, self.blocks)
        self.quotas: dict[int, Quota] = {}
        self.leases: dict[int, Holder] = {}  # By open file.
        self.open_by_id: dict[int, int] = {}  # The inode of each, by its file id.
        self.serial = 0  # The last file id, block id or stamp issued.
        self.folder_changes = 0  # Rises when a path may lead elsewhere, or to other rights.
        self.time_ms = 0  # Of the transaction being applied.

    def quotas_over(self, inode: int) -> list[int]:
        if not self.quotas:
            return []
        return [folder for folder in self.inodes.lineage(inode) if folder in self.quotas]

    def charged_length(self, inode: int) -> int:
        """A file's length, with a block that is being written counted as full."""
        inodes = self.inodes
        if inode in self.leases and (last := inodes.last_block(inode)) in self.blocks.writing:
            return inodes.lengths[inode] - self.blocks.length(last) + inodes.block_sizes[inode]
        return inodes.lengths[inode]

    def space(self, inode: int) -> int:
        return self.charged_length(inode) * self.inodes.replications[inode]

    def space_of_all(self, members: array[int]) -> int:
        if len(members) <= FEW_ROWS:
            return sum(map(self.space, members))
        lengths, replications, rows = self.inodes.lengths, self.inodes.replications, view(members)
        unwritten = sum(
            self.space(inode) - lengths[inode] * replications[inode]
            for inode in filter(self.leases.__contains__, members)
        )
        return total(view(lengths)[rows] * view(replications)[rows]) + unwritten

    def usage(self, inode: int) -> tuple[int, int]:
        """The names and the space that a subtree takes of any quota over it."""
        members = self.inodes.subtree(inode)
        return len(members), self.space_of_all(members)

    def new_inode(self, mode: int, owner: str, group: int) -> int:
        inodes = self.inodes
        inode = inodes.allocate()
        inodes.ids[inode] = self._next_serial()
        inodes.modes[inode] = mode
        inodes.owners[inode] = inodes.intern(owner)
        inodes.groups[inode] = group
        inodes.modified_ms[inode] = self.time_ms
        if mode & S_IFDIR:
            inodes.folders[inode] = Folder()
        else:
            inodes.accessed_ms[inode] = self.time_ms
        return inode

    def apply_add(self, edit: edits.Add) -> None:
        inodes, parent, owner = self.inodes, edit.parent, edit.owner
        inode = self.new_inode(edit.mode, owner, inodes.groups[parent])
        inodes.replications[inode] = edit.replication
        inodes.block_sizes[inode] = edit.block_size
        self._touch(parent)
        if newest := self.snapshots.newest_over(parent):
            self.snapshots.note_arrivals(newest, [inode])
        inodes.link(parent, edit.name.encode(), inode)
        self._charge(self.quotas_over(parent), 1, 0)
        if holder := edit.holder:
            self._open(inode, (owner, holder))

    def apply_delete(self, edit: edits.Delete) -> None:
        self._delete(edit.inode)

    def apply_move(self, edit: edits.Move) -> None:
        inodes, snapshots, inode, parent = self.inodes, self.snapshots, edit.inode, edit.parent
        old_parent = inodes.parents[inode]
        self.folder_changes += inode in inodes.folders
        self._touch(old_parent)
        if parent != old_parent:
            self._touch(parent)
            leaving, entering = snapshots.newest_over(old_parent), snapshots.newest_over(parent)
            if leaving and leaving is not entering:
                snapshots.preserve(leaving, inodes.subtree(inode))
            if entering and leaving is not entering:
                snapshots.note_arrivals(entering, inodes.subtree(inode))
            before, after = self.quotas_over(old_parent), self.quotas_over(parent)
            if before != after:
                names, space = self.usage(inode)
                self._charge(before, -names, -space)
                self._charge(after, names, space)
        inodes.unlink(inode)
        inodes.link(parent, edit.name.encode(), inode)

    def apply_set_attributes(self, edit: edits.SetAttributes) -> None:
        inodes, inode = self.inodes, edit.inode
        space = self._before_resize(inode)
        self.folder_changes += inode in inodes.folders
        if edit.HasField("permissions"):
            inodes.modes[inode] = inodes.modes[inode] & ~PERMISSION_BITS | edit.permissions
        if edit.owner:
            inodes.owners[inode] = inodes.intern(edit.owner)
        if edit.group:
            inodes.groups[inode] = inodes.intern(edit.group)
        if edit.HasField("modified_ms"):
            inodes.modified_ms[inode] = edit.modified_ms
        if edit.HasField("accessed_ms"):
            inodes.accessed_ms[inode] = edit.accessed_ms
        if edit.replication:
            inodes.replications[inode] = edit.replication
            for block_id in inodes.blocks(inode):
                self.blocks.set_replication(block_id, edit.replication)
        self._after_resize(inode, space)

    def apply_set_quota(self, edit: edits.Quota) -> None:
        self.quotas.pop(edit.inode, None)
        if edit.names_max != NO_QUOTA or edit.space_max != NO_QUOTA:
            self.quotas[edit.inode] = Quota(edit.names_max, edit.space_max, *self.usage(edit.inode))

    def apply_lease(self, edit: edits.Lease) -> None:
        self._open(edit.inode, (edit.user, edit.holder))

    def apply_add_block(self, edit: edits.AddBlock) -> None:
        inodes, inode = self.inodes, edit.inode
        space = self._before_resize(inode)
        block_id = self._next_serial()
        self.blocks.add(block_id, inodes.replications[inode], Writing(inode, list(edit.pipeline)))
        inodes.append_block(inode, block_id)
        self._after_resize(inode, space)

    def apply_reopen_block(self, edit: edits.ReopenBlock) -> None:
        inode = edit.inode
        space = self._before_resize(inode)
        self.blocks.reopen(self.inodes.last_block(inode), Writing(inode, list(edit.pipeline)))
        self._after_resize(inode, space)

    def apply_issue_stamp(self, edit: edits.IssueStamp) -> None:
        self.blocks.writing[edit.block_id].issued_stamp = self._next_serial()

    def apply_update_block(self, edit: edits.UpdateBlock) -> None:
        blocks, block_id, length = self.blocks, edit.block_id, edit.length
        writing, row = blocks.writing[block_id], blocks.row(block_id)
        space = self._before_resize(writing.inode)
        if writing.inode:
            self.inodes.lengths[writing.inode] += length - blocks.lengths[row]
        blocks.lengths[row] = length
        blocks.stamps[row] = edit.stamp or blocks.stamps[row]
        writing.pipeline = list(edit.pipeline) or writing.pipeline
        if edit.commit:
            blocks.commit(block_id, row)
        self._after_resize(writing.inode, space)

    def apply_drop_block(self, edit: edits.DropBlock) -> None:
        space = self._before_resize(edit.inode)
        self._disown_last_block(edit.inode)
        *kept, dropped = self.inodes.blocks(edit.inode)
        self.inodes.set_blocks(edit.inode, kept)
        self.blocks.release(dropped)
        self._after_resize(edit.inode, space)

    def apply_close(self, edit: edits.Close) -> None:
        self._touch(edit.inode)
        self._close(edit.inode)

    def apply_truncate(self, edit: edits.Truncate) -> None:
        inodes, blocks, inode = self.inodes, self.blocks, edit.inode
        space = self._before_resize(inode)
        block_ids = inodes.blocks(inode)
        ends = list(accumulate(map(blocks.length, block_ids), initial=0))
        count = bisect_left(ends, edit.length)
        kept = block_ids[:count]
        for block_id in block_ids[count:]:
            blocks.release(block_id)
        if ends[count] > edit.length:
            # Never in place: a snapshot may share the block, and a crash must leave it whole.
            writing = Writing(inode, [], source_id=kept.pop())
            kept.append(self._next_serial())
            blocks.add(kept[-1], inodes.replications[inode], writing, edit.length - ends[count - 1])
            self._open(inode, NAMENODE)
        inodes.set_blocks(inode, kept)
        inodes.lengths[inode] = edit.length
        self._touch(inode)
        self._after_resize(inode, space)

    def apply_concat(self, edit: edits.Concat) -> None:
        inodes, inode = self.inodes, edit.inode
        space = self._before_resize(inode)
        block_ids = inodes.blocks(inode)
        for source in edit.sources:
            self.blocks.retain(array("Q", inodes.blocks(source)))
            for block_id in inodes.blocks(source):
                self.blocks.set_replication(block_id, inodes.replications[inode])
                block_ids.append(block_id)
            inodes.lengths[inode] += inodes.lengths[source]
            self._delete(source)
        inodes.set_blocks(inode, block_ids)
        self._touch(inode)
        self._after_resize(inode, space)

    def apply_set_snapshottable(self, edit: edits.SetSnapshottable) -> None:
        if edit.allowed:
            self.snapshots.by_root[edit.inode] = []
        else:
            del self.snapshots.by_root[edit.inode]

    def apply_create_snapshot(self, edit: edits.CreateSnapshot) -> None:
        self.snapshots.by_root[edit.inode].append(Snapshot(edit.inode, edit.name))

    def apply_rename_snapshot(self, edit: edits.RenameSnapshot) -> None:
        self.snapshots.view(edit.inode, edit.name)[0].name = edit.new_name

    def apply_delete_snapshot(self, edit: edits.DeleteSnapshot) -> None:
        self.snapshots.delete(edit.inode, edit.name)

    def _delete(self, inode: int) -> None:
        inodes = self.inodes
        parent, members = inodes.parents[inode], inodes.subtree(inode)
        self._touch(parent)
        if newest := self.snapshots.newest_over(parent):
            self.snapshots.preserve(newest, members)
        if folders := self.quotas_over(parent):
            self._charge(folders, -len(members), -self.space_of_all(members))
        inodes.unlink(inode)
        for member in filter(self.leases.__contains__, members):
            self._close(member)
            self._disown_last_block(member)
        if inode in inodes.folders:
            self.folder_changes += 1
            for member in filter(inodes.folders.__contains__, members):
                self.quotas.pop(member, None)
                self.snapshots.by_root.pop(member, None)
        self.blocks.release_all(inodes.blocks_of_all(members))
        inodes.release(members)

    def _disown_last_block(self, inode: int) -> None:
        if writing := self.blocks.writing.get(self.inodes.last_block(inode)):
            writing.inode = NONE

    def _open(self, inode: int, holder: Holder) -> None:
        self.leases[inode] = holder
        self.open_by_id[self.inodes.ids[inode]] = inode

    def _close(self, inode: int) -> None:
        del self.leases[inode], self.open_by_id[self.inodes.ids[inode]]

    def _touch(self, inode: int) -> None:
        self.snapshots.before_change(inode)
        self.inodes.modified_ms[inode] = self.time_ms

    def _before_resize(self, inode: int) -> int:
        self.snapshots.before_change(inode)
        return self.space(inode) if self.quotas else 0

    def _after_resize(self, inode: int, space_before: int) -> None:
        if self.quotas:
            self._charge(self.quotas_over(inode), 0, self.space(inode) - space_before)

    def _charge(self, folders: list[int], names: int, space: int) -> None:
        for folder in folders:
            self.quotas[folder].names += names
            self.quotas[folder].space += space

    def _next_serial(self) -> int:
        self.serial += 1
        return self.serial
