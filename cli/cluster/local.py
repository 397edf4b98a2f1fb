"""`howdah up`, `down` and `status`."""

import json
import sys

from howdah.cli.cluster.options import new_parser
from howdah.common.addresses import console_url
from howdah.common.config import default_home, parse_definitions
from howdah.common.errors import ConfigError
from howdah.common.settings.cluster import DEFAULT_FS, LOCAL_NODES
from howdah.deploy.console import monitor_url, sign_in_link
from howdah.deploy.local import LocalDaemons


def up(argv: list[str]) -> int:
    """Starts a cluster on this machine. Run again, it starts whatever is down."""
    from howdah.deploy.scripts import path_advice

    parser = new_parser("up", up.__doc__, definitions="a setting to save in cluster.yaml")
    parser.add_argument("--nodes", type=int, metavar="N", help="1 at first; it may only grow")
    parser.add_argument(
        "--ha", action="store_true", help="two NameNodes and two ResourceManagers, on etcd"
    )
    parser.add_argument(
        "--mount",
        action="append",
        default=[],
        metavar="/FOLDER",
        help="give this top-level folder a NameNode of its own",
    )
    options = parser.parse_args(argv)
    daemons = LocalDaemons(default_home())
    was_running = any(daemon.pid for daemon in daemons.all())
    daemons.configure(
        options.nodes, parse_definitions(options.definitions), ha=options.ha, mounts=options.mount
    )
    daemons.up()
    nodes = daemons.config[LOCAL_NODES]
    print(f"Howdah is up, with {nodes} node{'s' * (nodes > 1)}, in {daemons.config.home}")
    print(f"  files    {daemons.config[DEFAULT_FS]}")
    print(f"  console  {sign_in_link(daemons.config)}")
    for node, problem in daemons.node_problems().items():
        remedy = "Mend that folder, or name another in cluster.yaml and restart."
        print(f"But {node} takes no jobs: {problem}. {remedy}", file=sys.stderr)
    if advice := path_advice():
        print(advice, file=sys.stderr)
    if was_running and options.definitions:
        print(
            "Running daemons keep their old settings until `howdah down` and `howdah up`.",
            file=sys.stderr,
        )
    return 0


def down(argv: list[str]) -> int:
    """Stops every process of the cluster on this machine, and keeps its data."""
    new_parser("down", down.__doc__).parse_args(argv)
    daemons = LocalDaemons(default_home())
    if daemons.config.has_cluster:
        daemons.down()
    print(f"Howdah is down in {daemons.config.home}")
    return 0


def status(argv: list[str]) -> int:
    """Shows the daemons of the cluster on this machine."""
    parser = new_parser("status", status.__doc__)
    parser.add_argument("--json", action="store_true", help="for programs")
    options = parser.parse_args(argv)
    daemons = LocalDaemons(default_home())
    if not daemons.config.has_cluster:
        raise ConfigError(f"there is no cluster in {daemons.config.home}; `howdah up` makes one")
    rows = [
        {
            "role": daemon.role,
            "node": daemon.node or None,
            "pid": daemon.pid,
            "dir": str(daemon.folder),
            "state": state,
            "monitor": monitor_url(daemons.config, daemon),
        }
        for daemon, state in daemons.states().items()
    ]
    web = console_url(daemons.config)
    if options.json:
        print(json.dumps({"fs": daemons.config[DEFAULT_FS], "web": web, "daemons": rows}, indent=2))
        return 0
    print(f"files    {daemons.config[DEFAULT_FS]}\nconsole  {web}\n")
    if not rows:
        print("The daemons are the owner's. `howdah doctor` checks the cluster from here.")
        return 0
    line = "{role:18} {node:9} {state:8} {pid:<8} {dir}"
    print(line.format_map({column: column.upper() for column in rows[0]}))
    for row in rows:
        print(line.format_map({column: value or "-" for column, value in row.items()}))
    if any(row["state"] == "down" for row in rows):
        start = "howdah up" if daemons.config[LOCAL_NODES] else "howdah daemon ROLE"
        print(f"\n`{start}` starts what is down. Each folder has the daemon's log.")
    return 0
