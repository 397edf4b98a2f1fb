"""The ResourceManager's metrics."""

from howdah.common.monitoring.monitor import Metric, Readings
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.core.reports import cluster_report
from howdah.resourcemanager.core.state import State

_MB = 1024 * 1024


def read_metrics(state: State) -> Readings:
    report = cluster_report(state)
    resources = {"total": report.capacity, "used": report.used, "waiting": report.queues[0].waiting}
    memory = {kind: resource.memory_mb * _MB for kind, resource in resources.items()}
    cores = {kind: resource.vcores for kind, resource in resources.items()}
    nodes = {name.lower(): report.nodes[name] for name in pb.NodeReport.State.keys()}  # noqa: SIM118
    states = pb.ApplicationState.keys()[1:]  # NEW is never reported.
    applications = {name.lower(): report.applications[name] for name in states}
    used = {queue.path: queue.used_share for queue in report.queues}
    guaranteed = {queue.path: queue.guaranteed_share for queue in report.queues}
    yield Metric("cluster_memory_bytes", "Memory for containers.", memory, "kind")
    yield Metric("cluster_cores", "Cores for containers.", cores, "kind")
    yield Metric("cluster_containers", "Running containers.", report.containers)
    yield Metric("nodemanagers", "Known NodeManagers.", nodes, "state")
    yield Metric("applications", "Applications that are remembered.", applications, "state")
    yield Metric("queue_used_ratio", "The share of the cluster in use.", used, "queue")
    yield Metric("queue_guaranteed_ratio", "The share that is guaranteed.", guaranteed, "queue")
