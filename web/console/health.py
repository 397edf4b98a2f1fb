"""The machines, and what is wrong with the cluster: worked out from the masters' reports."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from howdah.client.failover import Standing
from howdah.proto.hdfs_pb2 import DatanodeInfo
from howdah.proto.namenode_pb2 import Health
from howdah.proto.resourcemanager_pb2 import NodeReport
from howdah.web.attempts import now_ms
from howdah.web.console.wording import counted, duration

Level = Literal["good", "idle", "warn", "bad"]

_FULL_SHARE = 0.9
_CHECKPOINT_AGE_MS_MAX = 24 * 3600 * 1000
_NAMES_SHOWN = 5


class Finding(NamedTuple):
    level: Level
    text: str
    link: str = ""


_LIVENESS = {
    DatanodeInfo.STALE: Finding("warn", "silent"),
    DatanodeInfo.DEAD: Finding("bad", "dead"),
}
_DUTY = {
    DatanodeInfo.DECOMMISSION_INPROGRESS: Finding("idle", "decommissioning"),
    DatanodeInfo.DECOMMISSIONED: Finding("idle", "decommissioned"),
    DatanodeInfo.ENTERING_MAINTENANCE: Finding("idle", "entering maintenance"),
    DatanodeInfo.IN_MAINTENANCE: Finding("idle", "in maintenance"),
}
_WORKER_LEVELS: dict[int, Level] = {
    NodeReport.RUNNING: "good",
    NodeReport.UNHEALTHY: "bad",
    NodeReport.LOST: "bad",
    NodeReport.SHUTDOWN: "warn",
}


@dataclass
class Machine:
    """The DataNode and the NodeManager of one name. It may lack either."""

    name: str
    rack: str
    datanode: DatanodeInfo | None = None
    nodemanager: NodeReport | None = None
    conditions: dict[str, Finding] = field(default_factory=dict)  # By the daemon's name.

    @property
    def level(self) -> Level:
        levels = {condition.level for condition in self.conditions.values()}
        worst_first: tuple[Level, ...] = ("bad", "warn", "idle", "good")
        return next(level for level in worst_first if level in levels)


def machines(datanodes: Iterable[DatanodeInfo], workers: Iterable[NodeReport]) -> list[Machine]:
    """By rack, then name."""
    found: dict[str, Machine] = {}
    # Where a name has had two DataNodes, the one heard last stands for it.
    for datanode in sorted(datanodes, key=lambda each: each.last_update_ms):
        name = datanode.id.host_name
        condition = _datanode_condition(datanode)
        found[name] = Machine(name, datanode.location, datanode, None, {"DataNode": condition})
    for worker in workers:
        machine = found.setdefault(worker.node.name, Machine(worker.node.name, worker.node.rack))
        machine.nodemanager = worker
        word = NodeReport.State.Name(worker.state).lower().replace("shutdown", "shut down")
        machine.conditions["NodeManager"] = Finding(_WORKER_LEVELS.get(worker.state, "idle"), word)
    return sorted(found.values(), key=lambda it: (it.rack, len(it.name), it.name))


def _datanode_condition(node: DatanodeInfo) -> Finding:
    if node.admin_state in (DatanodeInfo.DECOMMISSIONED, DatanodeInfo.IN_MAINTENANCE):
        return _DUTY[node.admin_state]  # It may well be off.
    if node.liveness in _LIVENESS:
        return _LIVENESS[node.liveness]
    if node.failed_volumes:
        return Finding("warn", "short of a disk")
    return _DUTY.get(node.admin_state, Finding("good", "live"))


def machine_findings(cluster: Sequence[Machine]) -> Iterator[Finding]:
    ailing: dict[tuple[str, Finding], list[str]] = {}
    for machine in cluster:
        for daemon, condition in machine.conditions.items():
            if condition.level in ("warn", "bad"):
                ailing.setdefault((daemon, condition), []).append(machine.name)
    for (daemon, condition), names in ailing.items():
        shown = ", ".join(names[:_NAMES_SHOWN]) + ", …" * (len(names) > _NAMES_SHOWN)
        subject = f"{counted(len(names), daemon)} {'is' if len(names) == 1 else 'are'}"
        yield Finding(condition.level, f"{subject} {condition.text}: {shown}.", "/nodes")


def pair_findings(pairs: Mapping[str, Sequence[Standing]]) -> Iterator[Finding]:
    """Of each highly available master, by its title."""
    for title, members in pairs.items():
        for member in members:
            if member.trouble:
                yield Finding(
                    "warn", f"The {title} {member.name} could not take over: {member.trouble}."
                )


def storage_findings(health: Health) -> Iterator[Finding]:
    stats = health.stats
    if stats.missing_blocks:
        blocks = counted(stats.missing_blocks, "block")
        yield Finding("bad", f"{blocks} cannot be read. `hdfs fsck /` names the files.")
    if not health.live_nodes:
        yield Finding("bad", "No DataNode is live, so no file can be read or written.", "/nodes")
    if health.safe_mode:
        yield Finding("warn", f"Files are read-only, in safe mode: {health.safe_mode}")
    if stats.corrupt_blocks:
        yield Finding("warn", f"Corrupt replicas in {counted(stats.corrupt_blocks, 'block')}.")
    if stats.under_replicated:
        copying = f"; {health.copies_in_progress:,} being copied" * bool(health.copies_in_progress)
        blocks = counted(stats.under_replicated, "block")
        yield Finding("warn", f"Too few replicas of {blocks}{copying}.")
    if stats.remaining < (1 - _FULL_SHARE) * stats.capacity:
        yield Finding("warn", f"The disks are {1 - stats.remaining / stats.capacity:.0%} full.")
    age_ms = now_ms() - max(health.checkpoint_time_ms, health.started_ms)
    if age_ms > _CHECKPOINT_AGE_MS_MAX and health.last_txid > health.checkpoint_txid:
        yield Finding("warn", f"No checkpoint for {duration(age_ms)}, so a restart will be slow.")
