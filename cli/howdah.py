"""The `howdah` command."""

from functools import partial

from howdah.cli.dispatch import dispatch
from howdah.cli.running import run_command
from howdah.common.version import __version__

SUBCOMMANDS = {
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
    "version": ("howdah:version", "print the version"),
}
_NOTE = """\
Files are under `hdfs dfs`, as in `hdfs dfs -ls`.
The cluster is the one in HOWDAH_HOME, by default ~/.howdah."""

howdah = partial(dispatch, "howdah", SUBCOMMANDS, note=_NOTE)


def version(argv: list[str]) -> int:
    print(f"Howdah {__version__}")
    return 0


def main() -> None:
    run_command("howdah", howdah)


if __name__ == "__main__":
    main()
