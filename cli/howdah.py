"""`howdah`: picks the subcommand, and imports only that."""

from __future__ import annotations

import sys
from importlib import import_module

from howdah.cli.running import run_command
from howdah.common.version import __version__

#: For each subcommand: the function under `howdah.cli` that takes its arguments, and its summary.
COMMANDS = {
    "up": ("cluster.local:up", "start a cluster on this machine"),
    "down": ("cluster.local:down", "stop it, and keep its data"),
    "status": ("cluster.local:status", "show its daemons"),
    "run": ("jobs.run:main", "run a job"),
    "example": ("jobs.example:main", "run one of the shipped jobs"),
    "import": ("transfer.database:import_table", "copy a table out of a database"),
    "export": ("transfer.database:export_table", "copy files' rows into a database"),
    "ingest": ("transfer.ingest:main", "gather logs into files"),
    "env": ("cluster.access:env", "print the environment that outside tools need"),
    "token": ("cluster.access:token", "issue or revoke a user's token"),
    "deploy": ("cluster.fleet:deploy", "set up and run a cluster on many machines"),
    "doctor": ("cluster.upkeep:doctor", "name what is wrong with a cluster, and the remedy"),
    "rotate": ("cluster.upkeep:rotate", "replace the signing key and the certificates"),
    "init": ("cluster.manual:init", "make a cluster's settings and keys, and start nothing"),
    "daemon": ("cluster.manual:daemon", "run one daemon in the foreground"),
    "completion": ("completion:main", "print the script that completes commands in bash or zsh"),
}


def howdah(argv: list[str]) -> int:
    match argv:
        case [name, *arguments] if name in COMMANDS:
            module, function = COMMANDS[name][0].split(":")
            return int(getattr(import_module(f"howdah.cli.{module}"), function)(arguments))
        case ["--version" | "version"]:
            print(f"Howdah {__version__}")
            return 0
        case [] | ["-h" | "--help" | "help"]:
            print(_usage())
            return 0
        case _:
            print(f"howdah: there is no command {argv[0]!r}\n\n{_usage()}", file=sys.stderr)
            return 2


def _usage() -> str:
    return "\n".join(
        [
            "usage: howdah COMMAND [ARGUMENTS]\n",
            *(f"  {name:12}{summary}" for name, (_, summary) in COMMANDS.items()),
            "\n`howdah COMMAND --help` says more. Files are under `hdfs dfs`.",
            "The cluster is the one in HOWDAH_HOME, by default ~/.howdah.",
        ]
    )


def main() -> None:
    run_command("howdah", howdah)


if __name__ == "__main__":
    main()
