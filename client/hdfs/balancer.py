"""Evens out how full the DataNodes are. It only plans: the NameNode picks and moves the blocks."""

import itertools
import time
from collections.abc import Callable, Collection, Sequence
from enum import IntEnum
from typing import NamedTuple

from howdah.client.hdfs.blocks.links import Links
from howdah.common.blocks.operations import address_of
from howdah.common.errors import InvalidRequest
from howdah.common.rpc.channel import Channel
from howdah.proto import namenode_pb2 as calls
from howdah.proto.hdfs_pb2 import DatanodeInfo

_ITERATION_BYTES_MAX = 10 * 1024**3  # For each node, so that plans rest on recent figures.
_POLL_S = 0.2


class Outcome(IntEnum):
    """Hadoop's exit codes."""

    BALANCED = 0
    NO_MOVE_BLOCK = -2
    NO_MOVE_PROGRESS = -3

    @property
    def message(self) -> str:
        return {
            Outcome.BALANCED: "The cluster is balanced. Exiting...",
            Outcome.NO_MOVE_BLOCK: "No block can be moved. Exiting...",
            Outcome.NO_MOVE_PROGRESS: "The moves are getting the cluster no closer. Exiting...",
        }[self]


class Progress(NamedTuple):
    iteration: int
    moved_bytes: int  # In the iterations before.
    left_bytes: int
    moving_bytes: int


class Plan:
    """One iteration's pairs. A node gives or takes only as far as the cluster's average."""

    def __init__(
        self, nodes: Sequence[DatanodeInfo], threshold_percent: float, sources: Collection[str] = ()
    ) -> None:
        average = sum(node.dfs_used for node in nodes) / (sum(node.capacity for node in nodes) or 1)
        self._surplus = {node.id.uuid: node.dfs_used - average * node.capacity for node in nodes}
        beyond = {
            node.id.uuid: abs(self._surplus[node.id.uuid]) - threshold_percent / 100 * node.capacity
            for node in nodes
        }
        full = [node for node in nodes if self._surplus[node.id.uuid] > 0]
        empty = [node for node in nodes if self._surplus[node.id.uuid] < 0]
        #: How far the nodes are, in all, outside the threshold.
        self.left_bytes = max(
            int(sum(max(beyond[node.id.uuid], 0) for node in side)) for side in (full, empty)
        )
        self._budget = {
            node.id.uuid: int(min(abs(self._surplus[node.id.uuid]), _ITERATION_BYTES_MAX))
            for node in nodes
        }
        for node in empty:
            self._budget[node.id.uuid] = min(self._budget[node.id.uuid], node.remaining)
        pairs = [
            (source, target)
            for source in full
            if not sources or _is_named(source, sources)
            for target in empty
            if beyond[source.id.uuid] > 0 or beyond[target.id.uuid] > 0
        ]
        # Within a rack first, where bandwidth is cheap; then the furthest out.
        pairs.sort(
            key=lambda pair: (
                pair[0].location != pair[1].location,
                -sum(beyond[node.id.uuid] for node in pair),
            )
        )
        self._pairs = [(source.id.uuid, target.id.uuid) for source, target in pairs]

    def carry_out(self, move: Callable[[str, str, int], int]) -> int:
        """`move` is offered a source, a target and bytes, and returns how many it took."""
        total = 0
        for source, target in self._pairs:
            if (offered := min(self._budget[source], self._budget[target])) > 0:
                taken = move(source, target, offered)
                self._budget[source] -= taken
                self._budget[target] -= taken
                total += taken
        return total


def balance(
    links: Links,
    threshold_percent: float = 10.0,
    *,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    sources: Collection[str] = (),
    idle_iterations_max: int = 5,
    report: Callable[[Progress], None] = lambda progress: None,
) -> Outcome:
    """Until each node's use is within the threshold of the average. Stopping it loses nothing."""
    if not 0 < threshold_percent <= 100:
        raise InvalidRequest(f"the threshold is a percentage up to 100, not {threshold_percent}")
    namenode = links.namenode
    moved_bytes, idle_iterations, left_bytes_min = 0, 0, float("inf")

    def move(source: str, target: str, count: int) -> int:
        request = calls.MoveBlocksRequest(source_uuid=source, target_uuid=target, bytes=count)
        return namenode.call(request, calls.MoveBlocksResponse).scheduled_bytes

    for iteration in itertools.count():
        nodes = [
            node
            for node in _settled_nodes(namenode)
            if (not include or _is_named(node, include)) and not _is_named(node, exclude)
        ]
        plan = Plan(nodes, threshold_percent, sources)
        moving_bytes = plan.carry_out(move)
        report(Progress(iteration, moved_bytes, plan.left_bytes, moving_bytes))
        if not moving_bytes:
            return Outcome.NO_MOVE_BLOCK if plan.left_bytes else Outcome.BALANCED
        moved_bytes += moving_bytes
        idle_iterations = 0 if plan.left_bytes < left_bytes_min else idle_iterations + 1
        left_bytes_min = min(left_bytes_min, plan.left_bytes)
        if idle_iterations == idle_iterations_max:
            break
    return Outcome.NO_MOVE_PROGRESS


def _settled_nodes(namenode: Channel) -> list[DatanodeInfo]:
    """Once no block is on the move, and each node has since told how full it is."""
    while namenode.call(calls.MoveBlocksRequest(), calls.MoveBlocksResponse).moves_in_progress:
        time.sleep(_POLL_S)
    heard_ms = {node.id.uuid: node.last_update_ms for node in _nodes_in_service(namenode)}
    while True:
        time.sleep(_POLL_S)
        nodes = _nodes_in_service(namenode)
        if all(node.last_update_ms != heard_ms.get(node.id.uuid) for node in nodes):
            return nodes


def _nodes_in_service(namenode: Channel) -> list[DatanodeInfo]:
    request = calls.GetDatanodeReportRequest(type=calls.GetDatanodeReportRequest.LIVE)
    return [
        node
        for node in namenode.call(request, calls.GetDatanodeReportResponse).nodes
        if node.admin_state == DatanodeInfo.NORMAL and node.liveness == DatanodeInfo.LIVE
    ]


def _is_named(node: DatanodeInfo, names: Collection[str]) -> bool:
    own = (node.id.host_name, node.id.ip_addr, node.id.uuid, address_of(node))
    return any(name in names for name in own)
