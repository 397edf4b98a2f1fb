"""`mapred`, with Hadoop's options and exit codes."""

from __future__ import annotations

import sys

from howdah.cli.dispatch import prepare_process
from howdah.cli.running import run_command
from howdah.common.version import __version__

SUBCOMMANDS = {
    "job": "list, inspect or kill MapReduce jobs",
    "streaming": "run a job whose mapper and reducer are commands",
    "version": "print the version",
}
_USAGE = "\n".join(
    [
        "Usage: mapred SUBCOMMAND\n",
        *(f"  {name:11}{summary}" for name, summary in SUBCOMMANDS.items()),
        "\n`howdah run` starts a job that is written in Python.",
    ]
)


def mapred(argv: list[str]) -> int:
    match argv:
        case ["job", *arguments]:
            from howdah.cli.jobs.manage import main

            return main(arguments)
        case ["streaming", *arguments]:
            from howdah.cli.jobs.streaming import command

            prepare_process()
            return command.main(arguments)
        case ["version", *_]:
            print(f"Howdah {__version__}")
            return 0
        case ["-h" | "-help" | "--help"]:
            print(_USAGE)
            return 0
        case _:
            print(_USAGE, file=sys.stderr)
            return 1


def main() -> None:
    run_command("mapred", mapred)


if __name__ == "__main__":
    main()
