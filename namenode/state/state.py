"""All that is durable, and the one path by which it changes."""

from bisect import bisect_left, bisect_right
from collections import Counter, OrderedDict
from copy import copy
from stat import S_IFDIR
from typing import NamedTuple

from howdah.common.errors import FatalError, require
from howdah.common.journal.frames import NewerFormat
from howdah.namenode.state.held_space import HeldSpace
from howdah.namenode.state.inodes import ROOT
from howdah.namenode.state.namespace import Namespace
from howdah.proto import edits_pb2 as edits
from howdah.proto.rpc_pb2 import Revocation

VERSION = 1
RESULT_LIFETIME_MS = 10 * 60 * 1000
#: These stay however old they seem, so that a jump of the clock cannot make a retry apply twice.
RESULTS_KEPT_MIN = 10_000
RESULT_BYTES_MAX = 32 * 1024 * 1024
_RESULT_OVERHEAD_BYTES = 250


class Gap(NamedTuple):
    """Serials that were skipped: above `after`, up to `until`."""

    txid: int
    after: int
    until: int


def require_known_version(version: int, what: str) -> None:
    if version > VERSION:
        raise NewerFormat(
            f"the NameNode's {what} has format {version}, and this Howdah reads up to {VERSION}: "
            "run the release that wrote it"
        )


class State(Namespace):
    def __init__(self) -> None:
        super().__init__()
        self.cluster_id = self.pool_id = ""
        self.txid = 0
        self.edit_count = 0
        self.gaps: list[Gap] = []
        self.nodes: dict[int, edits.Node] = {}
        self.revoked_until_ms: dict[str, int] = {}
        #: When each recent call was made, and its result. Oldest first.
        self.results: OrderedDict[bytes, tuple[int, bytes]] = OrderedDict()
        self._result_bytes = 0
        kinds = edits.Edit.DESCRIPTOR.oneofs_by_name["change"].fields
        self._appliers = {kind.name: getattr(self, f"apply_{kind.name}") for kind in kinds}

    def apply(self, edit: edits.Edit) -> None:
        try:
            kind = edit.WhichOneof("change") or "an edit of an unknown kind"
            self._appliers[kind](getattr(edit, kind))
        except NewerFormat:
            raise
        except Exception as error:  # Memory may no longer match the journal.
            raise FatalError(f"record {self.txid + 1} cannot be applied: {edit}") from error
        self.edit_count += 1

    def conclude(self, transaction: edits.Transaction) -> None:
        """Follows the last of a transaction's edits."""
        self.txid += 1
        self.remember(transaction)
        self.blocks.compact()

    def replay(self, record: bytes) -> None:
        transaction = edits.Transaction.FromString(record)
        self.time_ms = transaction.time_ms
        for edit in transaction.edits:
            self.apply(edit)
        self.conclude(transaction)

    def remember(self, transaction: edits.Transaction) -> None:
        results, time_ms = self.results, transaction.time_ms
        if key := transaction.call_key:
            results[key] = (time_ms, result := transaction.result)
            self._result_bytes += len(result) + _RESULT_OVERHEAD_BYTES
        while self._result_bytes > RESULT_BYTES_MAX or (
            len(results) > RESULTS_KEPT_MIN
            and next(iter(results.values()))[0] < time_ms - RESULT_LIFETIME_MS
        ):
            _, (_, result) = results.popitem(last=False)
            self._result_bytes -= len(result) + _RESULT_OVERHEAD_BYTES

    def has_issued(self, serial: int) -> bool:
        """If not, it comes from a history that was lost, as by a start from an old image."""
        index = bisect_left(self.gaps, serial, key=lambda gap: gap.until)
        is_skipped = index < len(self.gaps) and self.gaps[index].after < serial
        return serial <= self.serial and not is_skipped

    def run_at(self, txid: int) -> int:
        """Tells this history's record `txid` from another history's."""
        index = bisect_right(self.gaps, txid, key=lambda gap: gap.txid)
        return self.gaps[index - 1].until if index else 0

    def apply_format(self, edit: edits.Format) -> None:
        self.cluster_id, self.pool_id = edit.cluster_id, edit.pool_id
        root = self.new_inode(S_IFDIR | 0o755, edit.owner, self.inodes.intern(edit.group))
        require(root == ROOT, "only an empty file system is formatted")

    def apply_skip_serials(self, edit: edits.SkipSerials) -> None:
        require_known_version(edit.version, "edit log")
        self.gaps.append(Gap(self.txid + 1, self.serial, edit.until))
        self.serial = edit.until

    def apply_set_node(self, edit: edits.Node) -> None:
        self.nodes[edit.number] = copy(edit)  # The original would keep its whole transaction alive.

    def apply_revoke(self, edit: Revocation) -> None:
        earlier_ms = self.revoked_until_ms.get(edit.user, 0)
        self.revoked_until_ms[edit.user] = max(earlier_ms, edit.issued_until_ms)

    def check_invariants(self) -> None:
        inodes, blocks = self.inodes, self.blocks
        live = inodes.subtree(ROOT)
        snapshots = [s for series in self.snapshots.by_root.values() for s in series]
        copies = [row for snapshot in snapshots for row in snapshot.copies.values() if row]
        rows = sorted([*live, *copies, *inodes.free])
        require(rows == list(range(1, len(inodes.ids))), "each row has one use")
        references = Counter(block for row in [*live, *copies] for block in inodes.blocks(row))
        references.update(w.source_id for w in blocks.writing.values() if w.source_id)
        counted = {i: n for i, n in zip(blocks.ids, blocks.references, strict=True) if n}
        require(references == counted and len(blocks) == len(counted), "references are counted")
        for inode in live:
            self._check_inode(inode)
        for inode, quota in self.quotas.items():
            require((quota.names, quota.space) == self.usage(inode), "usage is counted")
        self.snapshots.pin_all(held := HeldSpace(blocks))
        require(held.by_root == self.snapshots.held.by_root, "what snapshots hold is counted")
        for block_id, writing in blocks.writing.items():
            is_open = writing.inode in self.leases and inodes.last_block(writing.inode) == block_id
            require(is_open or not writing.inode, "only an open file's last block is written")
        require(sorted(self.open_by_id.values()) == sorted(self.leases), "open files have leases")

    def _check_inode(self, inode: int) -> None:
        inodes = self.inodes
        length = sum(map(self.blocks.length, inodes.blocks(inode)))
        require(length == inodes.lengths[inode], "a file is as long as its blocks")
        if folder := inodes.folders.get(inode):
            names = [name for name, _ in folder.entries()]
            require(names == sorted(set(names)) and len(names) == folder.size, "names are in order")
            for name, child in folder.entries():
                links = inodes.parents[child], inodes.name(child), folder.find(name)
                require(links == (inode, name, child), "links agree")
