"""Takes the DataNodes' messages and the clock's ticks, and keeps the parts in step."""

import logging
from collections.abc import Sequence
from functools import partial
from itertools import starmap
from random import Random

import numpy as np

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.common.security import block_tokens
from howdah.common.security.authority import Authority
from howdah.common.security.block_tokens import Access
from howdah.common.settings.namenode import SAFE_MODE_THRESHOLD
from howdah.namenode.blocks.census import Census
from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.blocks.placement import Placement
from howdah.namenode.blocks.recovery import Recovery
from howdah.namenode.blocks.repair import Repair
from howdah.namenode.blocks.replicas import Replica, Replicas
from howdah.namenode.blocks.retirement import Retirement
from howdah.namenode.blocks.safe_mode import SafeModeSwitch
from howdah.namenode.state.editor import Clock, Editor
from howdah.namenode.state.state import State
from howdah.proto.datanode_pb2 import RegisterRequest, RegisterResponse, ReplicaReport
from howdah.proto.hdfs_pb2 import LocatedBlock, Token

log = logging.getLogger(__name__)

SCAN_INTERVAL_S = 60.0
READ_WRITE = Access.READ | Access.WRITE
#: A lost history may have issued serials beyond the highest that has been reported so far.
_SERIAL_MARGIN = 10**9
#: The year 2255 in microseconds. A writer made up any stamp beyond it.
_STAMP_MAX = 2**53
_NOTHING_HELD = ReplicaReport(range=ReplicaReport.Range())
_BLANKS = LocatedBlock(
    offset=0, corrupt=False, token=Token(password=b"", kind=block_tokens.KIND, service="")
).SerializeToString()


class BlockManager:
    def __init__(
        self,
        state: State,
        editor: Editor,
        authority: Authority,
        config: Config,
        clock: Clock,
        random: Random,
    ) -> None:
        self._state, self._editor, self._authority, self._clock = state, editor, authority, clock
        self.table = table = state.blocks
        self.nodes = nodes = Nodes(state, editor, config, clock, random)
        self.replicas = replicas = Replicas(state, nodes, clock)
        self.census = census = Census(table, replicas, nodes)
        self.placement = placement = Placement(nodes, random)
        describe_copy = partial(self.describe, access=Access.COPY)
        self.repair = Repair(table, nodes, replicas, placement, describe_copy, config, clock)
        self.recovery = Recovery(state, editor, nodes, replicas, clock)
        self.retirement = Retirement(table, nodes, census, clock)
        self.safe_mode = SafeModeSwitch(census, nodes, config[SAFE_MODE_THRESHOLD], clock)
        self._scanned_generation, self._scanned_s = -1, clock.elapsed_s()
        self._has_heard_everyone = self._owes_scan = False

    def describe(
        self, located: LocatedBlock, row: int, nodes: Sequence[Node], access: Access = READ_WRITE
    ) -> None:
        """Fills in every field that Hadoop's clients require."""
        table, pool_id = self.table, self._state.pool_id
        block, token, block_id = located.block, located.token, table.ids[row]
        block.pool_id, block.block_id = pool_id, block_id
        block.generation_stamp, block.num_bytes = table.stamps[row], table.lengths[row]
        writer = self._writer_of(block_id) if access is READ_WRITE else ""
        token.identifier = block_tokens.issue(self._authority, pool_id, block_id, access, writer)
        located.MergeFromString(b"".join([_BLANKS, *[node.as_location for node in nodes]]))

    def may_write(self, block_id: int, user: str) -> bool:
        """A deleted block's replicas harm nobody, and soon go."""
        return self.table.find(block_id) is None or self._writer_of(block_id) == user != ""

    def _writer_of(self, block_id: int) -> str:
        """Empty if the block is finished, or is being recovered."""
        writing = self.table.writing.get(block_id)
        holder = self._state.leases.get(writing.inode) if writing else None
        return holder[0] if holder else ""

    def register(self, request: RegisterRequest) -> RegisterResponse:
        node = self.nodes.register(request)
        log.info("DataNode %s registered from %s", node.name, node.address)
        self.repair.expire_arrivals(restarted=node)
        state = self._state
        return RegisterResponse(
            cluster_id=state.cluster_id, pool_id=state.pool_id, session=node.session
        )

    def report(self, report: ReplicaReport) -> None:
        node = self.nodes.in_session(report.session)
        if (
            not len(report.block_ids)
            == len(report.stamps)
            == len(report.lengths)
            == len(report.states)
        ):
            raise InvalidRequest("the columns of a replica report differ in length")
        if report.sequence <= node.report_sequence:
            return
        node.report_sequence = report.sequence
        self.nodes.hear(node)
        if (highest := highest_stamp(report)) > self._state.serial:
            self._editor.skip_serials(beyond=highest + _SERIAL_MARGIN)
        for block_id in report.deleted_ids:
            node.deleting.pop(block_id, None)
            self.replicas.forget(node, block_id)
        if report.HasField("range"):
            self._absorb(node, report)
        else:
            columns = zip(report.stamps, report.lengths, report.states, strict=True)
            for block_id, replica in zip(report.block_ids, starmap(Replica, columns), strict=True):
                self.replicas.report(node, block_id, replica, is_news=True)
                self.recovery.reported(block_id, replica)
        for block_id in report.failed_copy_ids:
            self.repair.copy_failed(node, block_id)
        for answer in report.recovering:
            self.recovery.answered(node, answer)
        if self._may_repair():
            self.repair.work()

    def tick(self) -> None:
        for node in self.nodes.expire():
            log.warning("DataNode %s at %s is silent, and taken for dead", node.name, node.address)
            self.nodes.bury(node)
        self.safe_mode.review()
        self.repair.expire_arrivals()
        self.repair.expire_moves()
        if not self.safe_mode.reason:
            self.recovery.tick()
        now_s = self._clock.elapsed_s()
        is_scan_due = now_s - self._scanned_s > SCAN_INTERVAL_S
        if is_scan_due or self._scanned_generation != self.nodes.generation:
            self._forget_the_dead()
            self._scanned_generation, self._scanned_s = self.nodes.generation, now_s
            self._owes_scan = True
        if self._may_repair():
            if self._owes_scan:  # No sooner: until all have reported, every block seems short.
                self._owes_scan = False
                self.repair.scan()
            self.repair.work()
            self.retirement.tick()

    def follow(self) -> None:
        """After a standby's replay. It drops the work that only the active may do."""
        self.nodes.follow()
        self.repair.expire_arrivals()
        self.replicas.changed.clear()

    def take_over(self) -> None:
        """What a standby has heard serves readers and writers, and no repair."""
        nodes = self.nodes
        is_warm = any(node.has_reported for node in nodes) and nodes.all_have_reported()
        nodes.take_over()
        self.safe_mode.take_over(is_warm)

    def _absorb(self, node: Node, page: ReplicaReport) -> None:
        self.census.absorb(node, page)
        if not page.range.HasField("end_id"):
            node.has_reported = True
            self.nodes.generation += 1
            self.safe_mode.review()
            if node.unknown:
                log.warning(
                    "DataNode %s has %d replicas that are newer than this NameNode's state. They "
                    "are kept until `hdfs dfsadmin -discardUnknownReplicas`",
                    node.name,
                    len(node.unknown),
                )

    def _forget_the_dead(self) -> None:
        counts = self.census.blocks_per_node()
        for node in self.nodes:
            if node.record.dead and not node.in_maintenance and counts[node.number]:
                self.census.absorb(node, _NOTHING_HELD)

    def _may_repair(self) -> bool:
        if not self._editor.append:
            return False
        self._has_heard_everyone = self._has_heard_everyone or self.nodes.all_have_reported()
        return self._has_heard_everyone and not self.safe_mode.reason


def highest_stamp(report: ReplicaReport) -> int:
    """Of those that a NameNode may have issued."""
    stamps = np.asarray(report.stamps, np.uint64)
    return int(stamps[stamps < _STAMP_MAX].max(initial=0))
