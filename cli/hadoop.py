"""The `hadoop` command."""

from functools import partial

from howdah.cli.dispatch import VERSION, dispatch, prepare_process
from howdah.cli.running import run_command

run = partial(dispatch, "hadoop", {"fs": ("fs.shell:main", "work with files"), "version": VERSION})


def main() -> None:
    prepare_process()
    run_command("hadoop", run)
