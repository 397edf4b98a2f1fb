"""The NameNode's metrics."""

from howdah.common.monitoring.monitor import Metric, Problem, Readings
from howdah.common.security.authority import Principal
from howdah.namenode.calls.context import Call
from howdah.namenode.calls.operating import get_health
from howdah.namenode.core import Core
from howdah.proto.namenode_pb2 import GetHealthRequest


def read_metrics(core: Core) -> Readings:
    health = get_health(Call(core, Principal("")), GetHealthRequest())
    stats = health.stats
    space = {"total": stats.capacity, "used": stats.used, "free": stats.remaining}
    at_risk = {
        "missing": stats.missing_blocks,
        "corrupt_replica": stats.corrupt_blocks,
        "under_replicated": stats.under_replicated,
    }
    nodes = {"live": health.live_nodes, "dead": health.dead_nodes}
    yield Metric("storage_bytes", "The DataNodes' space.", space, "kind")
    yield Metric("files", "Files in the namespace.", health.files)
    yield Metric("folders", "Folders in the namespace.", health.folders)
    yield Metric("open_files", "Files being written.", health.open_files)
    yield Metric("blocks", "Blocks in the namespace.", health.blocks)
    yield Metric("blocks_at_risk", "Blocks that lack good replicas.", at_risk, "risk")
    yield Metric("datanodes", "Known DataNodes.", nodes, "state")
    yield Metric("safe_mode", "1 while the NameNode takes no changes.", bool(health.safe_mode))
    yield Metric("journal_records_total", "Records ever journalled.", health.last_txid)
    yield Metric(
        "checkpoint_timestamp_seconds",
        "The time of the last checkpoint.",
        health.checkpoint_time_ms / 1000,
    )
    if health.safe_mode:
        yield Problem(f"it is in safe mode: {health.safe_mode}")
