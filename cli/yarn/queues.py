"""`yarn queue`."""

from howdah.cli.fs.formatting import print_table
from howdah.cli.yarn import command
from howdah.cli.yarn.command import Command, Options
from howdah.client.yarn.client import YarnClient
from howdah.common.errors import NotFound
from howdah.proto.resourcemanager_pb2 import ClusterReport, QueueReport


def main(argv: list[str]) -> int:
    parser = Command("queue")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-status", metavar="QUEUE", help="report on one")
    action("-list", metavar="PARENT", nargs="?", const="all", help="list its children, or `all`")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    cluster = yarn.cluster()
    if options.status is not None:
        _status(cluster, _find(cluster, options.status))
        return
    queues = cluster.queues[1:]
    if options.list != "all":
        parent = _find(cluster, options.list).path
        queues = [queue for queue in queues if queue.path.rpartition(".")[0] == parent]
    headings = ["Queue Path", *_fields(cluster.queues[0])]
    rows = [[queue.path, *_fields(queue).values()] for queue in queues]
    print_table([headings, *rows], right_aligned=range(2, 6))


def _status(cluster: ClusterReport, queue: QueueReport) -> None:
    print("Queue Information : ")
    print(f"Scheduler Name : {cluster.scheduler.capitalize()}Scheduler")
    print(f"Queue Name : {queue.path.rpartition('.')[2]}")
    print(f"Queue Path : {queue.path}")
    for name, value in _fields(queue).items():
        print(f"\t{name} : {value}")


def _fields(queue: QueueReport) -> dict[str, str]:
    """Current capacity is, as in Hadoop, its use against its own capacity."""
    current = queue.used_share / queue.guaranteed_share if queue.guaranteed_share else 0
    return {
        "State": "STOPPED" if queue.is_stopped else "RUNNING",
        "Capacity": f"{queue.guaranteed_share:.2%}",
        "Current Capacity": f"{current:.2%}",
        "Maximum Capacity": f"{queue.maximum_share:.2%}",
        "Applications": str(queue.applications),
        "Used": command.resource(queue.used),
        "Waiting": command.resource(queue.waiting),
    }


def _find(cluster: ClusterReport, typed: str) -> QueueReport:
    found = [queue for queue in cluster.queues if queue.path in (typed, f"root.{typed}")]
    found = found or [queue for queue in cluster.queues if queue.path.endswith(f".{typed}")]
    if len(found) != 1:
        choices = ", ".join(queue.path for queue in found or cluster.queues)
        raise NotFound(f"Cannot get queue from RM by queueName = {typed}; try one of {choices}")
    return found[0]
