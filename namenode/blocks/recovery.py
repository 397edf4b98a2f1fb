"""Closes files for writers that have vanished, and finishes truncates.

Recovery takes two rounds. Under a new stamp, the pipeline's nodes stop the writer and tell what
they hold. Then those that hold every acknowledged byte cut their replicas to one length. The
first to report that commits the block. A round that stalls starts over with a newer stamp.
"""

from dataclasses import dataclass, field

from howdah.namenode.blocks.nodes import Node, Nodes
from howdah.namenode.blocks.replicas import Replica, Replicas
from howdah.namenode.state.editor import Clock, Editor
from howdah.namenode.state.namespace import NAMENODE
from howdah.namenode.state.state import State
from howdah.proto.datanode_pb2 import (
    BEING_WRITTEN,
    CORRUPT,
    FINALIZED,
    RecoveringReplica,
)

ANSWER_PATIENCE_S = 5.0
FINISH_PATIENCE_S = 30.0


@dataclass(slots=True)
class _Round:
    stamp: int
    asked: list[Node]
    deadline_s: float
    answers: dict[Node, Replica | None] = field(default_factory=dict)
    length: int | None = None  # Set in the second round.


class Recovery:
    def __init__(
        self, state: State, editor: Editor, nodes: Nodes, replicas: Replicas, clock: Clock
    ) -> None:
        self._state, self._table, self._editor = state, state.blocks, editor
        self._nodes, self._replicas, self._clock = nodes, replicas, clock
        self._rounds: dict[int, _Round] = {}

    def close_file(self, inode: int) -> None:
        """Fences the file's writer at once. The file is closed now, or when DataNodes answer."""
        last = self._state.inodes.last_block(inode)
        if last not in self._table.writing:
            self._editor.edit(close={"inode": inode})
            return
        if self._state.leases[inode] != NAMENODE:
            self._editor.edit(lease={"inode": inode})
        if last not in self._rounds:
            self._begin(last)

    def tick(self) -> None:
        writing, now_s = self._table.writing, self._clock.elapsed_s()
        self._rounds = {block: round_ for block, round_ in self._rounds.items() if block in writing}
        for block_id, block in list(writing.items()):
            round_ = self._rounds.get(block_id)
            if round_ is None:
                if self._state.leases.get(block.inode, NAMENODE) == NAMENODE:
                    self._begin(block_id)
                continue
            is_stalled = round_.deadline_s < now_s or not any(n.is_responsive for n in round_.asked)
            if is_stalled and (round_.length is not None or not self._decide(block_id, round_)):
                self._begin(block_id)

    def answered(self, node: Node, answer: RecoveringReplica) -> None:
        block_id = answer.block_id
        round_ = self._current(block_id, answer.recovery_stamp)
        if round_ and round_.length is None and node in round_.asked:
            replica = Replica(answer.stamp, answer.length, answer.state) if answer.found else None
            round_.answers[node] = replica
            if replica:
                self._replicas.report(node, block_id, replica, is_news=True)
            if len(round_.answers) == len(round_.asked):
                self._decide(block_id, round_)

    def reported(self, block_id: int, replica: Replica) -> None:
        round_ = self._current(block_id, replica.stamp)
        if round_ and replica.state == FINALIZED and replica.length == round_.length:
            self._commit(block_id, replica.length, replica.stamp, round_.asked)

    def _current(self, block_id: int, stamp: int) -> _Round | None:
        round_ = self._rounds.get(block_id)
        return (
            round_ if round_ and round_.stamp == stamp and block_id in self._table.writing else None
        )

    def _begin(self, block_id: int) -> None:
        self._rounds.pop(block_id, None)
        writing = self._table.writing[block_id]
        if writing.source_id:
            holders = self._replicas.holders(self._table.row(writing.source_id))
        else:
            holders = self._replicas.pipeline(block_id)
        asked = [node for node in holders if node.is_responsive]
        if not asked:
            return  # The data may come back with its nodes.
        self._editor.edit(issue_stamp={"block_id": block_id})
        round_ = _Round(writing.issued_stamp, asked, self._clock.elapsed_s() + ANSWER_PATIENCE_S)
        self._rounds[block_id] = round_
        if writing.source_id:
            self._finish(block_id, round_, self._table.length(block_id), asked)
            return
        for node in asked:
            node.commands.begin_recoveries.add(block_id=block_id, recovery_stamp=round_.stamp)
            self._nodes.wake(node)

    def _decide(self, block_id: int, round_: _Round) -> bool:
        """False if the answers so far could hide flushed bytes."""
        row = self._table.row(block_id)
        flushed = self._table.lengths[row]
        usable = {
            node: replica
            for node, replica in round_.answers.items()
            if replica and replica.stamp >= self._table.stamps[row] and replica.state != CORRUPT
        }
        whole = [replica for replica in usable.values() if replica.length >= max(flushed, 1)]
        everyone_answered = len(round_.answers) == len(self._table.writing[block_id].pipeline)
        if whole:
            length = _agreed_length(whole)
        elif everyone_answered or (usable and not flushed):
            length = max((replica.length for replica in usable.values()), default=0)
        else:
            return False
        if length:
            self._finish(
                block_id, round_, length, [n for n in usable if usable[n].length >= length]
            )
        else:
            self._commit(block_id, flushed, 0, [])  # If anything was flushed, it shows as missing.
        return True

    def _finish(self, block_id: int, round_: _Round, length: int, nodes: list[Node]) -> None:
        round_.length, round_.asked = length, nodes
        round_.deadline_s = self._clock.elapsed_s() + FINISH_PATIENCE_S
        source_id = self._table.writing[block_id].source_id
        for node in nodes:
            node.commands.finish_recoveries.add(
                block_id=source_id or block_id,
                recovery_stamp=round_.stamp,
                length=length,
                copy_to_block_id=block_id if source_id else 0,
            )
            self._nodes.wake(node)

    def _commit(self, block_id: int, length: int, stamp: int, nodes: list[Node]) -> None:
        del self._rounds[block_id]
        inode, pipeline = self._table.writing[block_id].inode, [node.number for node in nodes]
        if length or not inode:
            update = {"block_id": block_id, "length": length, "stamp": stamp, "pipeline": pipeline}
            self._editor.edit(update_block={**update, "commit": True})
        else:
            self._editor.edit(drop_block={"inode": inode})
        if inode:
            self._editor.edit(close={"inode": inode})


def _agreed_length(replicas: list[Replica]) -> int:
    """Every node that kept running has all that was acknowledged. One that restarted may not."""
    finalized = [replica.length for replica in replicas if replica.state == FINALIZED]
    running = [replica.length for replica in replicas if replica.state == BEING_WRITTEN]
    longest = max(replica.length for replica in replicas)
    return max([*finalized, min(running)] if running else finalized, default=longest)
