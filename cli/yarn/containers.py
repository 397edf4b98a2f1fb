"""`yarn container`."""

from howdah.cli.yarn import command
from howdah.cli.yarn.command import ABSENT, Command, Options
from howdah.client.yarn.client import YarnClient
from howdah.common.errors import NotFound
from howdah.common.yarn import parse_attempt_id, parse_container_id
from howdah.proto.yarn_pb2 import Container

_COLUMNS = {
    "Container-Id": 30,
    "Start Time": 20,
    "Finish Time": 20,
    "State": 20,
    "Host": 20,
    "Node Http Address": 20,
    "LOG-URL": 35,
}


def main(argv: list[str]) -> int:
    parser = Command("container")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-list", metavar="ID", help="list the running containers of an attempt or application")
    action("-status", metavar="CONTAINER", help="report on one that runs")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    if options.list is not None:
        _list(yarn, options.list)
    else:
        _status(yarn, options.status)


def _list(yarn: YarnClient, typed: str) -> None:
    is_application = typed.startswith("application_")
    application, attempt = (typed, None) if is_application else parse_attempt_id(typed)
    containers = [it for it in yarn.containers(application) if attempt in (None, it.attempt)]
    print(f"Total number of containers :{len(containers)}")
    command.print_columns(_COLUMNS, map(_row, containers))


def _row(container: Container) -> list[str]:
    started = command.moment(container.started_ms)
    return [container.id, started, ABSENT, "RUNNING", container.node.name, ABSENT, ABSENT]


def _status(yarn: YarnClient, typed: str) -> None:
    application, _ = parse_container_id(typed)
    container = next((it for it in yarn.containers(application) if it.id == typed), None)
    if not container:
        raise NotFound(
            f"Container with id '{typed}' doesn't exist in RM. "
            f"If it has ended, try `yarn logs -containerId {typed}`"
        )
    fields = {
        "Container-Id": container.id,
        "Start-Time": container.started_ms,
        "Finish-Time": 0,
        "State": "RUNNING",
        "Execution-Type": "GUARANTEED",
        "LOG-URL": ABSENT,
        "Host": container.node.name,
        "NodeHttpAddress": ABSENT,
        "Resource": command.resource(container.resource),
        "Diagnostics": "",
    }
    command.print_report("Container Report", fields)
