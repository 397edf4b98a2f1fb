"""The `yarn` command."""

from functools import partial

from howdah.cli.dispatch import VERSION, dispatch, prepare_process
from howdah.cli.running import run_command

_APPLICATION = ("yarn.applications:main", "list, inspect, move and kill applications")
SUBCOMMANDS = {
    "application": _APPLICATION,
    "app": (_APPLICATION[0], "the same"),
    "applicationattempt": ("yarn.attempts:main", "list, inspect and fail applications' attempts"),
    "container": ("yarn.containers:main", "list and inspect running containers"),
    "jar": ("jobs.streaming.command:jar", "run a Streaming job"),
    "logs": ("yarn.logs:main", "print an application's logs"),
    "node": ("yarn.nodes:main", "list and inspect nodes"),
    "queue": ("yarn.queues:main", "list and inspect queues"),
    "rmadmin": ("yarn.admin:main", "reload queues, decommission nodes and fail over"),
    "top": ("yarn.top:main", "watch the cluster's applications"),
    "version": VERSION,
}

run = partial(dispatch, "yarn", SUBCOMMANDS)


def main() -> None:
    prepare_process()
    run_command("yarn", run)
