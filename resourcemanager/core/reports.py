"""The state, as clients are shown it."""

from collections import Counter

from howdah.common.security.authority import Principal
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.core.state import Application, Host, State
from howdah.resourcemanager.scheduler.model import Usage
from howdah.resourcemanager.scheduler.queues import Queue


def may_manage(state: State, application: Application, principal: Principal) -> bool:
    """Its owner, the superuser and its queue's administrators may."""
    if principal.user == application.report.user or principal.is_superuser:
        return True
    queues = (queue for queue in state.ledger.root.walk() if queue.path == application.report.queue)
    return any(queue.config.is_run_by(principal) for queue in queues)


def application_report(
    state: State, application: Application, principal: Principal
) -> pb.ApplicationReport:
    tenant = application.tenant
    report = pb.ApplicationReport()
    report.CopyFrom(application.report)
    report.used.CopyFrom(tenant.message())
    report.containers_running = len(tenant.containers)
    report.containers_waiting = len(tenant.wants)
    memory_mb_seconds, vcore_seconds = application.memory_mb_seconds, application.vcore_seconds
    for container in tenant.containers:
        seconds = state.now - container.started_at
        memory_mb_seconds += container.shape.memory * seconds
        vcore_seconds += container.shape.cores * seconds
    report.memory_mb_seconds, report.vcore_seconds = int(memory_mb_seconds), int(vcore_seconds)
    if not may_manage(state, application, principal):
        report.ClearField("master")
        report.result, report.note, report.diagnostics = b"", b"", ""
        for attempt in report.attempts:
            attempt.diagnostics = ""
    return report


def node_state(state: State, host: Host) -> pb.NodeReport.State.ValueType:
    if host.node.name in state.excluded:
        is_in_use = host.mailbox and not host.is_retired
        return pb.NodeReport.DECOMMISSIONING if is_in_use else pb.NodeReport.DECOMMISSIONED
    if not host.mailbox:
        return pb.NodeReport.LOST if host.is_awaited else host.record.state
    if host.condition.is_draining:
        return pb.NodeReport.DECOMMISSIONING
    return pb.NodeReport.UNHEALTHY if host.condition.problem else pb.NodeReport.RUNNING


def node_report(state: State, host: Host) -> pb.NodeReport:
    node = host.node
    awaited = "it has not registered since the ResourceManager restarted"
    return pb.NodeReport(
        node=host.record.node,
        state=node_state(state, host),
        capacity=host.record.capacity,
        used=Usage(node.memory - node.free_memory, node.cores - node.free_cores).message(),
        containers=len(node.containers) + len(host.strays),
        problem=awaited if host.is_awaited else host.condition.problem,
        heard_ms=int(host.heard_at * 1000),
        switches_accounts=node.switches_accounts,
    )


def cluster_report(state: State) -> pb.ClusterReport:
    ledger = state.ledger
    node_states = (node_state(state, host) for host in state.hosts.values())
    states = (application.report.state for application in state.applications.values())
    return pb.ClusterReport(
        started_ms=state.started_ms,
        scheduler=ledger.config.policy,
        capacity=ledger.pool.total.message(),
        used=ledger.root.message(),
        queues=[_queue_report(state, queue) for queue in ledger.root.walk()],
        nodes=Counter(map(pb.NodeReport.State.Name, node_states)),
        applications=Counter(map(pb.ApplicationState.Name, states)),
        containers=len(state.containers),
    )


def _queue_report(state: State, queue: Queue) -> pb.QueueReport:
    config = queue.config
    return pb.QueueReport(
        path=queue.path,
        is_leaf=not queue.children,
        is_stopped=config.is_stopped,
        guaranteed_share=max(config.guaranteed, config.minimum),
        maximum_share=config.maximum,
        used_share=state.ledger.pool.share(queue),
        used=queue.message(),
        waiting=queue.waiting().message(),
        applications=sum(len(leaf.tenants) for leaf in queue.walk()),
    )
