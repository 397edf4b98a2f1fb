"""The `hadoop` command."""

from functools import partial

from howdah.cli.dispatch import VERSION, dispatch, prepare_process
from howdah.cli.running import run_command

SUBCOMMANDS = {
    "fs": ("fs.shell:main", "work with files"),
    "distcp": ("transfer.distcp:main", "copy trees in parallel, between any two URLs"),
    "jar": ("jobs.streaming.command:jar", "run a Streaming job"),
    "version": VERSION,
}

run = partial(dispatch, "hadoop", SUBCOMMANDS)


def main() -> None:
    prepare_process()
    run_command("hadoop", run)
