"""Takes DataNodes out of service, for good or for a reboot, without endangering a block."""

import numpy as np

from howdah.common.errors import InvalidRequest, NotFound
from howdah.namenode.blocks.census import Census
from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.state.block_table import BlockTable
from howdah.namenode.state.columns import view
from howdah.namenode.state.editor import Clock
from howdah.proto.hdfs_pb2 import DatanodeInfo

_RETIRED = (DatanodeInfo.DECOMMISSION_INPROGRESS, DatanodeInfo.DECOMMISSIONED)
_NEXT_STATE: dict[int, int] = {
    DatanodeInfo.DECOMMISSION_INPROGRESS: DatanodeInfo.DECOMMISSIONED,
    DatanodeInfo.ENTERING_MAINTENANCE: DatanodeInfo.IN_MAINTENANCE,
}


class Retirement:
    def __init__(self, table: BlockTable, nodes: Nodes, census: Census, clock: Clock) -> None:
        self._table, self._nodes, self._census, self._clock = table, nodes, census, clock

    def find(self, names: list[str]) -> list[Node]:
        found: dict[Node, None] = {}
        for name in names:
            matches = [
                node
                for node in self._nodes
                if name in (node.name, node.address, node.record.id.ip_addr, node.record.id.uuid)
            ]
            if not matches:
                raise NotFound(f"there is no DataNode {name!r}; `hdfs dfsadmin -report` lists them")
            found |= dict.fromkeys(matches)
        return list(found)

    def decommission(self, nodes: list[Node], *, excluded: bool = False) -> None:
        leaving = [node for node in nodes if node.record.admin_state not in _RETIRED]
        self._require_room(leaving, copies_max=None)
        for node in leaving:
            self._set(node, DatanodeInfo.DECOMMISSION_INPROGRESS, excluded=excluded)

    def enter_maintenance(self, nodes: list[Node], duration_ms: int) -> None:
        self._require_room(nodes, copies_max=1)
        for node in nodes:
            self._set(node, DatanodeInfo.ENTERING_MAINTENANCE, self._clock.wall_ms() + duration_ms)

    def restore(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._set(node, DatanodeInfo.NORMAL)

    def tick(self) -> None:
        for node in self._nodes:
            state = node.record.admin_state
            if node.in_maintenance and node.record.maintenance_until_ms <= self._clock.wall_ms():
                self.restore([node])
            elif state in _NEXT_STATE and self._is_dispensable(node):
                self._nodes.update(node, admin_state=_NEXT_STATE[state])

    def _set(self, node: Node, state: int, until_ms: int = 0, *, excluded: bool = False) -> None:
        self._nodes.update(
            node, admin_state=state, maintenance_until_ms=until_ms, excluded=excluded
        )

    def _is_dispensable(self, node: Node) -> bool:
        live = self._census.count(lambda other: other.in_service and other.is_responsive)
        if node.record.dead and not node.in_maintenance:  # What it held is no longer known.
            return bool(live[self._census.settled()].all())
        if any(node.number in writing.pipeline for writing in self._table.writing.values()):
            return False
        wanted = 1 if node.in_maintenance else view(self._table.replications)
        is_known = node.has_reported or node.record.dead
        return is_known and not ((live < wanted) & self._census.held_by(node)).any()

    def _require_room(self, leaving: list[Node], copies_max: int | None) -> None:
        staying = {node for node in self._nodes.in_service if node not in leaving}
        affected = self._census.count(lambda node: node in leaving) > 0
        wanted = view(self._table.replications)[affected].astype(np.int64).clip(1, copies_max)
        lacking = (wanted - self._census.count(lambda node: node in staying)[affected]).clip(min=0)
        needed_bytes = int(lacking @ view(self._table.lengths)[affected].astype(np.int64))
        free_bytes = sum(node.remaining for node in staying)
        problem = f"taking {', '.join(node.name for node in leaving)} out could never finish"
        if (replication := int(wanted.max(initial=0))) > len(staying):
            raise InvalidRequest(
                f"{problem}: some blocks need {replication} replicas, and {len(staying)} DataNodes "
                "would be left. Add a node, or lower the replication with `hdfs dfs -setrep`"
            )
        if needed_bytes > free_bytes:
            raise InvalidRequest(
                f"{problem}: {needed_bytes:,} bytes must move, and the other DataNodes have "
                f"{free_bytes:,} free. Add a node, or delete files"
            )
