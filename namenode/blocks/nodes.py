"""The DataNodes: who they are, whether they are alive, and the commands that wait for them."""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from random import Random
from typing import Any

from howdah.common.addresses import join_address
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.fs_errors import ClusterMismatch, UnknownSession
from howdah.common.settings import namenode as settings
from howdah.namenode.state.columns import Column
from howdah.namenode.state.editor import Clock, Editor
from howdah.namenode.state.state import State
from howdah.proto import edits_pb2 as edits
from howdah.proto.datanode_pb2 import HeartbeatResponse, RegisterRequest, Usage
from howdah.proto.hdfs_pb2 import DISK, DatanodeInfo, LocatedBlock

NODES_MAX = 65_535
DELETES_PER_BATCH_MAX = 10_000
DEFAULT_RACK = "/default-rack"
MAINTENANCE = (DatanodeInfo.ENTERING_MAINTENANCE, DatanodeInfo.IN_MAINTENANCE)


class Node:
    def __init__(self, record: edits.Node, now_s: float) -> None:
        self.number = record.number
        self.session = 0  # 0 until it registers, and once it is dead.
        self.heard_s = now_s
        self.is_stale = False
        self.has_reported = False  # In full, in this session.
        self.report_sequence = -1
        self.usage = Usage()
        self.remaining = 0  # As last heard, less what has been sent its way since.
        self.copy_load = 0.0
        #: Stamps by block id: of replicas to delete, of those it has been told to delete, and of
        #: those that this history never made.
        self.doomed: dict[int, int] = {}
        self.deleting: dict[int, int] = {}
        self.unknown: dict[int, int] = {}
        #: Ids of deleted blocks, with a stamp for them all. They join `doomed` a batch at a time.
        self.backlog: list[tuple[Column, int]] = []
        self.commands = HeartbeatResponse()
        self._sent = HeartbeatResponse()
        self.adopt(record)

    def adopt(self, record: edits.Node) -> None:
        self.record = record
        self.name, self.rack = record.id.host_name, record.rack
        self.address = join_address(record.id.ip_addr, record.id.xfer_port)
        self.in_service = record.admin_state == DatanodeInfo.NORMAL
        self.in_maintenance = record.admin_state in MAINTENANCE
        #: Merged into a LocatedBlock, this adds the node to its locations.
        self.as_location = LocatedBlock(
            locations=[DatanodeInfo(id=record.id, location=record.rack)],
            storage_types=[DISK],
            storage_ids=[record.id.uuid],
        ).SerializeToString()

    @property
    def is_responsive(self) -> bool:
        return bool(self.session) and not self.is_stale

    @property
    def deletions_pending(self) -> int:
        return len(self.doomed) + len(self.deleting) + sum(len(ids) for ids, _ in self.backlog)

    def is_dropping(self, block_id: int) -> bool:
        return block_id in self.doomed or block_id in self.deleting

    def reset_session(self, session: int) -> None:
        self.session, self.has_reported, self.report_sequence = session, False, -1
        self.doomed, self.deleting, self.unknown, self.backlog = {}, {}, {}, []
        self.commands, self._sent = HeartbeatResponse(), HeartbeatResponse()

    def take_commands(self, last_batch: int) -> HeartbeatResponse | None:
        """The last batch again until the node has it, and then the next, if there is one."""
        if last_batch == self._sent.batch:
            while self.backlog and len(self.doomed) < DELETES_PER_BATCH_MAX:
                block_ids, stamp = self.backlog.pop()
                self.doomed |= dict.fromkeys(block_ids.tolist(), stamp)
            deletes = dict(islice(self.doomed.items(), DELETES_PER_BATCH_MAX))
            if not deletes and not self.commands.ByteSize():
                return None
            for block_id in deletes:
                del self.doomed[block_id]
            self.deleting |= deletes
            self._sent, self.commands = self.commands, HeartbeatResponse()
            self._sent.batch = last_batch + 1
            self._sent.delete_ids.extend(deletes)
            self._sent.delete_stamps.extend(deletes.values())
        return self._sent


class Nodes:
    def __init__(
        self, state: State, editor: Editor, config: Config, clock: Clock, random: Random
    ) -> None:
        self._state, self._editor, self._clock, self._random = state, editor, clock, random
        self._stale_after_s = config[settings.STALE_AFTER_S]
        self._dead_after_s = config[settings.DEAD_AFTER_S]
        self.by_number = {n: Node(record, clock.elapsed_s()) for n, record in state.nodes.items()}
        self.by_uuid = {node.record.id.uuid: node for node in self}
        self._by_session: dict[int, Node] = {}
        self.by_name: dict[str, Node] = {}
        self.in_service: list[Node] = []  # Registered, and neither retiring nor in maintenance.
        self.rack_count = 0  # Of those.
        #: Rises when a node comes, goes or changes its state.
        self.generation = 0
        #: Called with a node that has new commands.
        self.wake: Callable[[Node], object] = lambda node: None

    def __iter__(self) -> Iterator[Node]:
        return iter(self.by_number.values())

    def in_session(self, session: int) -> Node:
        if session not in self._by_session:
            raise UnknownSession("the NameNode does not know this session; register again")
        return self._by_session[session]

    def all_have_reported(self) -> bool:
        """Until then, a replica that seems to be missing may only be unreported."""
        return all(n.has_reported or n.record.dead or n.in_maintenance for n in self)

    def register(self, request: RegisterRequest) -> Node:
        self._admit(request)
        facts = {"id": request.id, "rack": request.rack or DEFAULT_RACK, "dead": False}
        node = self.by_uuid.get(request.id.uuid)
        if node is None:
            node = Node(edits.Node(number=len(self.by_number) + 1), self._clock.elapsed_s())
            self.by_number[node.number] = self.by_uuid[request.id.uuid] = node
        self._by_session.pop(node.session, None)
        node.reset_session(self._random.getrandbits(62) + 1)
        self._by_session[node.session] = node
        self.hear(node, request.usage)
        self.update(node, **facts)
        return node

    def hear(self, node: Node, usage: Usage | None = None) -> None:
        self.generation += node.is_stale
        node.heard_s, node.is_stale = self._clock.elapsed_s(), False
        if usage:
            node.usage, node.remaining = usage, usage.remaining

    def update(self, node: Node, **fields: Any) -> None:
        record = copy(node.record)
        for name in fields:
            record.ClearField(name)  # type: ignore[arg-type]
        record.MergeFrom(edits.Node(**fields))
        if record != node.record and self._editor.append:  # A standby waits for the journal's.
            self._editor.edit(set_node=record)
            node.adopt(record)
        self._index()

    def meet_newcomers(self) -> None:
        """Those that a standby has just read of. Numbers run from 1, with no gap."""
        for number in range(len(self.by_number) + 1, len(self._state.nodes) + 1):
            node = Node(self._state.nodes[number], self._clock.elapsed_s())
            self.by_number[number] = self.by_uuid[node.record.id.uuid] = node

    def follow(self) -> None:
        for node in self:
            node.doomed.clear()
            node.backlog.clear()
            if (record := self._state.nodes[node.number]) is not node.record:
                node.adopt(record)

    def take_over(self) -> None:
        """Each node must register again. Until it has, one that was in touch stays in service."""
        self._by_session.clear()
        for node in self:
            node.reset_session(0 if node.record.dead else node.session)
            if not node.session:
                node.heard_s = self._clock.elapsed_s()
        self.expire()
        self._index()

    def expire(self) -> list[Node]:
        """Marks the silent nodes as stale, and returns those to give up for dead."""
        now_s = self._clock.elapsed_s()
        for node in self:
            node.is_stale = now_s - node.heard_s > self._stale_after_s
        return [n for n in self if not n.record.dead and now_s - n.heard_s > self._dead_after_s]

    def bury(self, node: Node) -> None:
        self._by_session.pop(node.session, None)
        node.reset_session(0)
        self.update(node, dead=True)

    def doom(self, node: Node, block_id: int, stamp: int) -> None:
        """Orders a replica deleted. A node without a session will report it when it is back."""
        if node.session:
            node.doomed[block_id] = stamp
            self.wake(node)

    def doom_all(self, node: Node, block_ids: Column, stamp: int) -> None:
        """Only for blocks that are gone for good, since `is_dropping` does not see these."""
        if node.session:
            for start in range(0, len(block_ids), DELETES_PER_BATCH_MAX):
                node.backlog.append((block_ids[start : start + DELETES_PER_BATCH_MAX], stamp))
            self.wake(node)

    def _index(self) -> None:
        self.by_name = {other.name: other for other in self if other.session}
        self.in_service = [other for other in self if other.session and other.in_service]
        self.rack_count = len({other.rack for other in self.in_service})
        self.generation += 1

    def _admit(self, request: RegisterRequest) -> None:
        ours = self._state.cluster_id
        if request.cluster_id not in ("", ours):
            raise ClusterMismatch(
                f"this DataNode holds blocks of cluster {request.cluster_id}, but the NameNode "
                f"serves cluster {ours}. The blocks are untouched. If the NameNode's folder was "
                "lost, stop the NameNode, move its new folder away and restore the old one "
                "(`hdfs namenode -importCheckpoint`); to give up the old data instead, move this "
                "DataNode's folders away"
            )
        if not request.id.uuid:
            raise InvalidRequest("a DataNode must register with its uuid")
        if request.id.uuid not in self.by_uuid and len(self.by_number) >= NODES_MAX:
            raise LimitExceeded(f"a cluster can know {NODES_MAX:,} DataNodes")
