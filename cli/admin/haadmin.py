"""`hdfs haadmin`, and the same options of `yarn rmadmin`."""

import argparse
from collections.abc import Callable

from howdah.cli.admin.parsing import Parser
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unavailable
from howdah.common.federation import name_service

#: Each option's arguments, and its help.
_OPTIONS = {
    "getAllServiceState": ((), "print each member's address and state"),
    "getServiceState": (("ID",), "print active or standby"),
    "checkHealth": (("ID",), "fail unless it is active or could take over"),
    "failover": (("FROM", "TO"), "make TO active, and FROM a standby"),
    "transitionToActive": (("ID",), "make it active"),
    "transitionToStandby": (("ID",), "make the other member active"),
}


def main(argv: list[str]) -> int:
    parser = Parser("hdfs haadmin", "Shows and changes which NameNode, nn1 or nn2, is active.")
    add_options(parser.add_mutually_exclusive_group(required=True).add_argument)
    parser.add_argument("-ns", metavar="NAME", help="a further name service of a federation")
    config, options = parser.read(argv)
    act(name_service(config, options.ns).config if options.ns else config, "namenode", options)
    return 0


def add_options(add_argument: Callable[..., object]) -> None:
    for name, (arguments, about) in _OPTIONS.items():
        if arguments:
            add_argument(f"-{name}", nargs=len(arguments), metavar=arguments, help=about)
        else:
            add_argument(f"-{name}", action="store_true", help=about)


def is_asked(options: argparse.Namespace) -> bool:
    return any(getattr(options, name) for name in _OPTIONS)


def act(config: Config, role: str, options: argparse.Namespace) -> None:
    from howdah.client.failover import make_active, standing, standings

    if options.getAllServiceState:
        for member in standings(config, role):
            print(f"{member.address:<50} {member.state:<10}")
    elif options.getServiceState:
        member = standing(config, role, *options.getServiceState)
        if member.state == "unreachable":
            raise Unavailable(member.trouble)
        print(member.state)
    elif options.checkHealth:
        member = standing(config, role, *options.checkHealth)
        if member.trouble:
            raise Unavailable(f"{member.name} is not healthy: {member.trouble}")
    elif options.transitionToActive:
        make_active(config, role, *options.transitionToActive)
    elif options.transitionToStandby:
        member = standing(config, role, *options.transitionToStandby)
        others = [it.name for it in standings(config, role) if it.name != member.name]
        if not others:
            raise InvalidRequest(f"{member.name} has no other member to take over from it")
        make_active(config, role, others[0])
    else:
        source, target = options.failover
        if standing(config, role, source).name == target:
            raise InvalidRequest(f"a failover goes from one member to the other, not to {source}")
        make_active(config, role, target)
        print(f"Failover from {source} to {target} successful")
