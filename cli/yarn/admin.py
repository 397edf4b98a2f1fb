"""`yarn rmadmin`."""

from howdah.cli.admin import haadmin
from howdah.cli.generic import UsageError
from howdah.cli.yarn.command import Command, Options
from howdah.client.yarn.client import YarnClient


def main(argv: list[str]) -> int:
    parser = Command("rmadmin")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-refreshQueues", action="store_true", help="apply the queues in cluster.yaml")
    action(
        "-refreshNodes",
        action="store_true",
        help="decommission the nodes in yarn.resourcemanager.nodes.exclude, and take others back",
    )
    haadmin.add_options(action)
    parser.add_argument(
        "-g",
        "-graceful",
        dest="grace_s",
        metavar="SECONDS",
        nargs="?",
        type=int,
        const=-1,
        default=0,
        help="with -refreshNodes: let applications end first, or wait for them this long",
    )
    parser.add_argument(
        "-server",
        action="store_true",
        help="the ResourceManager keeps that time, as it always does",
    )
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    if haadmin.is_asked(options):
        haadmin.act(yarn.config, "resourcemanager", options)
    elif options.refreshQueues:
        yarn.refresh_queues()
    elif -1 <= options.grace_s < 2**31:
        yarn.refresh_nodes(None if options.grace_s == -1 else options.grace_s)
    else:
        raise UsageError(f"-g takes seconds, or -1 for no limit, not {options.grace_s}")
