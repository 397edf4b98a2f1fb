"""`yarn node`."""

import time

from howdah.cli.yarn import command
from howdah.cli.yarn.command import ABSENT, Command, Options
from howdah.client.yarn.client import YarnClient
from howdah.proto.resourcemanager_pb2 import NodeReport

#: Hadoop has two more, which no node here is ever in.
_STATES = ("NEW", "REBOOTED", *NodeReport.State.keys())
_COLUMNS = {
    "Node-Id": 16,
    "Node-State": 15,
    "Node-Http-Address": 17,
    "Number-of-Running-Containers": 28,
}


def main(argv: list[str]) -> int:
    parser = Command("node")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-list", action="store_true", help="list nodes; by default, those that are RUNNING")
    action("-status", metavar="NODE", help="report on one")
    parser.add_argument("-all", action="store_true", help="with -list: in any state")
    parser.add_argument("-states", nargs="+", default=[], help="with -list: only in these")
    parser.add_argument("-showDetails", action="store_true", help="with -list: with resources")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    if options.list:
        _list(yarn, options)
    else:
        _status(yarn.node(options.status))


def _list(yarn: YarnClient, options: Options) -> None:
    typed = ["ALL"] if options.all else options.states or ["RUNNING"]
    states = command.parse_states(typed, _STATES, "node")
    reports = [it for it in yarn.nodes() if NodeReport.State.Name(it.state) in states]
    print(f"Total Nodes:{len(reports)}")
    command.print_row(_COLUMNS, list(_COLUMNS))
    for report in reports:
        state = NodeReport.State.Name(report.state)
        command.print_row(_COLUMNS, [report.node.name, state, ABSENT, report.containers])
        if options.showDetails:
            print("Detailed Node Information :")
            print(f"\tConfigured Resources : {command.resource(report.capacity)}")
            print(f"\tAllocated Resources : {command.resource(report.used)}")


def _status(report: NodeReport) -> None:
    heard = time.localtime(report.heard_ms / 1000)
    fields = {
        "Node-Id": report.node.name,
        "Rack": report.node.rack,
        "Node-State": NodeReport.State.Name(report.state),
        "Node-Http-Address": ABSENT,
        "Last-Health-Update": time.strftime(
            f"%a %d/%b/%y %I:%M:%S:{report.heard_ms % 1000}%Z", heard
        ),
        "Health-Report": report.problem,
        "Containers": report.containers,
        "Memory-Used": f"{report.used.memory_mb}MB",
        "Memory-Capacity": f"{report.capacity.memory_mb}MB",
        "CPU-Used": f"{report.used.vcores} vcores",
        "CPU-Capacity": f"{report.capacity.vcores} vcores",
        "Address": report.node.address,
        "Runs-Applications-Of": "every user" if report.switches_accounts else "the cluster's owner",
    }
    command.print_report("Node Report", fields)
