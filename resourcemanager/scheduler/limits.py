"""What stands between an application and its next container, and how to say so."""

from collections.abc import Iterable
from itertools import islice

from howdah.common.errors import InvalidRequest
from howdah.common.settings.resourcemanager import MASTER_SHARE_MAX
from howdah.resourcemanager.scheduler.ledger import Ledger, fraction_of
from howdah.resourcemanager.scheduler.model import Node, Shape, Tenant, Usage
from howdah.resourcemanager.scheduler.queues import Queue

_NO_ACCOUNTS = (
    "a NodeManager that cannot switch Unix accounts runs only the cluster owner's applications, "
    "since a task there could read the cluster's secrets; its log says why it cannot"
)


def full_queue(leaf: Queue, shape: Shape) -> Queue | None:
    """The queue, this or one above it, whose maximum share the container would pass.

    A queue with no task may start one, so that its own ApplicationMasters cannot wedge it.
    """
    for queue in leaf.capped_lineage:
        is_over = (
            queue.memory + shape.memory > queue.limit.memory
            or queue.cores + shape.cores > queue.limit.cores
        )
        if is_over and (queue.cores if shape.cores else queue.memory):
            return queue
    return None


def has_too_many_masters(ledger: Ledger, leaf: Queue, shape: Shape) -> bool:
    if shape.cores or not leaf.master_memory:
        return False
    share = ledger.config.master_share_max
    return any(
        queue.master_memory + shape.memory > share * queue.limit.memory for queue in leaf.lineage
    )


def is_at_user_limit(ledger: Ledger, tenant: Tenant, shape: Shape) -> bool:
    leaf, used, share = tenant.queue, tenant.user_usage, ledger.pool.share
    if not leaf.limits_users or not used.cores:
        return False
    after = Usage(used.memory + shape.memory, used.cores + shape.cores)
    if share(after) > leaf.config.user_maximum + 1e-9:
        return True
    # Judged against the competitors' own total, so that the least of them is never held back.
    shares = [share(leaf.users[user]) for user in leaf.waiting_users]
    fraction = max(1 / len(shares), leaf.config.user_minimum_fraction)
    return share(used) > fraction * max(leaf.config.guaranteed, sum(shares)) + 1e-9


def limit_reached(ledger: Ledger, tenant: Tenant, shape: Shape) -> str:
    """Empty if there is none."""
    if queue := full_queue(tenant.queue, shape):
        return f"queue {queue.path} is at its maximum, {queue.config.maximum:.0%} of the cluster"
    if has_too_many_masters(ledger, tenant.queue, shape):
        return (
            f"ApplicationMasters hold all that they may ({MASTER_SHARE_MAX.key} is "
            f"{ledger.config.master_share_max:g}); it starts when another application ends"
        )
    if is_at_user_limit(ledger, tenant, shape):
        return f"{tenant.user} is at the limit for one user in queue {tenant.queue.path}"
    return ""


def headroom(ledger: Ledger, tenant: Tenant) -> Usage:
    """What is free, not reserved for others, and within the tenant's limits."""
    total, leaf = ledger.pool.total, tenant.queue
    memory, cores = total.memory - ledger.root.memory, total.cores - ledger.root.cores
    for node in ledger.reserved:
        if node.reserved_for is not tenant:
            memory, cores = memory - node.free_memory, cores - node.free_cores
    room = Usage(memory if memory > 0 else 0, cores if cores > 0 else 0)
    for queue in leaf.capped_lineage:
        _narrow(room, queue.limit, queue)
    if leaf.config.user_maximum < 1:
        _narrow(room, fraction_of(total, leaf.config.user_maximum), tenant.user_usage)
    return room


def _narrow(room: Usage, limit: Usage, used: Usage) -> None:
    room.memory = max(min(room.memory, limit.memory - used.memory), 0)
    room.cores = max(min(room.cores, limit.cores - used.cores), 0)


def leaves_room_for_tasks(ledger: Ledger, tenant: Tenant, node: Node, shape: Shape) -> bool:
    """Whether, with this ApplicationMaster on `node`, every container could still run somewhere."""
    for task in filter(None, [tenant.largest, *ledger.largest_shapes]):
        held = node.master_memory
        if node.could_hold(task, held) and not node.could_hold(task, held + shape.memory):
            others = (other for other in ledger.pool.usable.values() if other is not node)
            if not any(other.could_hold(task, other.master_memory) for other in others):
                return False
    return True


def waiting_reason(ledger: Ledger, tenant: Tenant) -> str:
    """It holds no figure that changes while the cause stays the same."""
    if not tenant.head:
        return ""
    terms, nodes = tenant.head.terms, ledger.pool.usable.values()
    shape = terms.shape
    what = f"a container of {shape}" if shape.cores else f"its ApplicationMaster ({shape})"
    if not nodes:
        return "no NodeManager is running and healthy; see `yarn node -list -all`"
    if shape.needs_account and not any(node.switches_accounts for node in nodes):
        return f"no running node may run the applications of {tenant.user}: {_NO_ACCOUNTS}"
    if not any(node.could_hold(shape) for node in nodes):
        return f"no running node is large enough for {what}; see `yarn node -list -all`"
    if limit := limit_reached(ledger, tenant, shape):
        return limit
    if tenant.reservations:
        return f"a node is reserved for {what}, and its containers have yet to end"
    if not ledger.pool.room(shape).first():
        return f"the cluster is busy: no node has room for {what}"
    if not shape.cores:
        return "one more ApplicationMaster would leave no room for tasks"
    return f"the nodes that it asked for have no room for {what}"


def refuse_impossible(
    ledger: Ledger, queue: Queue, user: str, shape: Shape, master: Shape | None = None
) -> None:
    """Judges by every node known, running or not. While none is known, anything may yet fit."""
    nodes = ledger.pool.nodes.values()
    if not nodes:
        return
    holders = list(islice((node for node in nodes if node.could_hold(shape)), 2))
    what = f"{'a container' if shape.cores else 'an ApplicationMaster'} of {shape}"
    if not holders:
        raise InvalidRequest(_why_no_node_holds(nodes, user, shape, what))
    if master and len(holders) == 1 and not holders[0].could_hold(shape, master.memory):
        others = (node for node in nodes if node is not holders[0])
        if not any(node.could_hold(master) for node in others):
            raise InvalidRequest(
                f"{what} can never fit beside its ApplicationMaster of {master}: "
                f"{holders[0].name} has {holders[0].memory} MB; ask for less, or add a node"
            )
    if queue.config.maximum < 1:
        total = Usage(sum(node.memory for node in nodes), sum(node.cores for node in nodes))
        limit = fraction_of(total, queue.config.maximum)
        if shape.memory > limit.memory or shape.cores > limit.cores:
            raise InvalidRequest(
                f"{what} can never fit: queue {queue.path} may hold at most "
                f"{Shape(limit.memory, limit.cores, False)}; ask for less, or use another queue"
            )


def _why_no_node_holds(nodes: Iterable[Node], user: str, shape: Shape, what: str) -> str:
    allowed = [node for node in nodes if node.switches_accounts or not shape.needs_account]
    if not allowed:
        return f"no node may run the applications of {user}: {_NO_ACCOUNTS}"
    largest = max(Shape(node.memory, node.cores, False) for node in allowed)
    return f"{what} can never fit: the largest node has {largest}; ask for less"
