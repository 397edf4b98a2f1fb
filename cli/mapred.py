"""The `mapred` command."""

from functools import partial

from howdah.cli.dispatch import VERSION, dispatch, prepare_process
from howdah.cli.running import run_command

SUBCOMMANDS = {
    "job": ("jobs.manage:main", "list, inspect or kill MapReduce jobs"),
    "streaming": ("jobs.streaming.command:main", "run a job whose mapper and reducer are commands"),
    "version": VERSION,
}
_NOTE = "`howdah run` starts a job that is written in Python."

mapred = partial(dispatch, "mapred", SUBCOMMANDS, note=_NOTE)


def main() -> None:
    prepare_process()
    run_command("mapred", mapred)
