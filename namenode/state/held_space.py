"""The space of blocks that only snapshots still hold, which counts towards quotas."""

from __future__ import annotations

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
        self._pins: dict[int, list[int]] = {}
        self._charges: dict[int, tuple[set[int], int]] = {}

    def pin(self, root: int, block_ids: Iterable[int]) -> None:
        for block_id in block_ids:
            self._pins.setdefault(block_id, []).append(root)
            self.recount(block_id)

    def unpin(self, root: int, block_id: int) -> None:
        self._pins[block_id].remove(root)
        if not self._pins[block_id]:
            del self._pins[block_id]

    def recount(self, block_id: int) -> None:
        """Due whenever the block's references or its length have changed."""
        roots, space = self._charges.pop(block_id, ((), 0))
        for root in roots:
            self.by_root[root] -= space
        blocks, pins = self._blocks, self._pins.get(block_id)
        if pins and len(pins) == blocks.references[row := blocks.row(block_id)]:
            space = blocks.lengths[row] * blocks.replications[row]
            self._charges[block_id] = set(pins), space
            self.by_root.update(dict.fromkeys(pins, space))
