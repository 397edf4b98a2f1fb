"""`howdah deploy`: a cluster on many machines."""

from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from howdah.cli.cluster.options import add_action, new_parser
from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.common.settings.cluster import DEFAULT_FS
from howdah.deploy.console import sign_in_link
from howdah.deploy.fleet.hosts import Host
from howdah.deploy.fleet.operations import Fleet
from howdah.deploy.fleet.remote import ask, try_each
from howdah.deploy.roles import MODULES, WORKER_ROLES

_ACTIONS = {
    "up": "install Howdah, place settings and credentials, and start what is down (the default)",
    "start": "start what is down",
    "stop": "stop every daemon, and keep the data",
    "restart": "place the settings, and restart the daemons one at a time",
    "status": "show each daemon; exits with 1 if any is down",
    "add": "list a new worker in cluster.yaml, and set it up",
    "retire": "move a worker's blocks and work away, stop it, and take it off the list",
}


def deploy(argv: list[str]) -> int:
    """Runs a cluster on the hosts that cluster.yaml lists, over SSH."""
    is_bare = not argv or argv[0].startswith("--wheels")
    options = _parser().parse_args(["up", *argv] if is_bare else argv)
    fleet = Fleet(Config.load(), partial(print, flush=True))
    match options.action:
        case "up":
            fleet.deploy(fleet.select(options.hosts), options.wheels)
            print(f"Howdah is up\n  files    {fleet.config[DEFAULT_FS]}")
            if any("web" in host.roles for host in fleet.hosts):
                print(f"  console  {sign_in_link(fleet.config)}")
        case "start":
            fleet.start(fleet.select(options.hosts))
        case "stop":
            fleet.stop(fleet.select(options.hosts))
        case "restart":
            fleet.restart(fleet.select(options.hosts), options.roles)
        case "status":
            return _status(fleet, fleet.select(options.hosts))
        case "add":
            given = {field: getattr(options, field) for field in ("address", "rack", "roles")}
            fleet.add(options.host, {key: it for key, it in given.items() if it}, options.wheels)
            print(f"{options.host} has joined. `hdfs balancer` moves existing blocks to it.")
        case "retire":
            fleet.retire(options.host)
            print(
                f"{options.host} is retired, and holds no credentials. Its folder can be deleted."
            )
    return 0


def _parser() -> ArgumentParser:
    parser = new_parser("deploy", deploy.__doc__)
    subparsers = parser.add_subparsers(dest="action", required=True)
    actions = {name: add_action(subparsers, name, about) for name, about in _ACTIONS.items()}
    for name, action in actions.items():
        if name in ("add", "retire"):
            action.add_argument("host", metavar="HOST")
        else:
            action.add_argument("hosts", nargs="*", metavar="HOST", help="by default, all")
    for name in ("up", "add"):
        about = "wheels of the dependencies, for hosts that reach no package index"
        actions[name].add_argument("--wheels", type=Path, metavar="FOLDER", help=about)
    for name, roles in (("restart", MODULES), ("add", WORKER_ROLES)):
        actions[name].add_argument(
            "--role",
            dest="roles",
            action="append",
            choices=roles,
            help="only this; may be repeated",
        )
    actions["add"].add_argument("--address", help="by default, its name")
    actions["add"].add_argument("--rack", help="such as /r1")
    return parser


def _status(fleet: Fleet, hosts: list[Host]) -> int:
    replies = try_each(hosts, lambda host: ask(host, "status", roles=host.roles))
    actives = {role: fleet.active_addresses(role) for role in MODULES}
    width, is_whole = max(len("HOST"), *(len(host.name) for host in hosts)), True
    print(f"{'HOST':{width}} {'ROLE':18} {'STATE':8} PID")
    for host, pids in zip(hosts, replies, strict=True):
        if isinstance(pids, HowdahError):
            print(pids)
            is_whole = False
            continue
        for role, pid in pids.items():
            standing = "active" if host.address in actives[role] else "standby"
            state = "down" if not pid else standing if actives[role] else "running"
            print(f"{host.name:{width}} {role:18} {state:8} {pid or '-'}")
            is_whole = is_whole and bool(pid)
    return 0 if is_whole else 1
