"""The space of blocks that only snapshots still hold, which counts towards quotas."""

from collections import Counter
from collections.abc import Iterable

from howdah.namenode.state.block_table import BlockTable


class HeldSpace:
    """It follows from the snapshots, so no image holds it."""

    def __init__(self, blocks: BlockTable) -> None:
        self._blocks = blocks
        #: Bytes of replicas, by snapshottable folder.
        self.by_root: Counter[int] = Counter()
        #: By block, the snapshottable folder of each copy that refers to it.
        self._pins: dict[int, tuple[int, ...]] = {}
        #: By block that has no other reference, what each of those folders is charged.
        self._charges: dict[int, int] = {}

    def pin(self, root: int, block_ids: Iterable[int]) -> None:
        """A recount is due, unless a file in the tree still has the blocks."""
        pins, one = self._pins, (root,)
        for block_id in block_ids:
            pins[block_id] = pins.get(block_id, ()) + one

    def unpin(self, root: int, block_ids: Iterable[int]) -> None:
        """A recount is due."""
        for block_id in block_ids:
            roots = self._pins.pop(block_id)
            self._charge(roots, -self._charges.pop(block_id, 0))
            if len(roots) > 1:
                index = roots.index(root)
                self._pins[block_id] = roots[:index] + roots[index + 1 :]

    def recount(self, block_ids: Iterable[int]) -> None:
        """Due whenever a block loses a reference, or gets its final length."""
        blocks, pins, charges = self._blocks, self._pins, self._charges
        for block_id in filter(pins.__contains__, block_ids) if pins else ():
            if len(pins[block_id]) == blocks.references[row := blocks.row(block_id)]:
                space = blocks.lengths[row] * blocks.replications[row]
                self._charge(pins[block_id], space - charges.get(block_id, 0))
                charges[block_id] = space

    def _charge(self, roots: tuple[int, ...], space: int) -> None:
        for root in set(roots):
            self.by_root[root] += space
