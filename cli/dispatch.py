"""Hands a Hadoop-style command line to its subcommand, and imports only that one."""

from __future__ import annotations

import io
import signal
import sys
from collections.abc import Mapping
from importlib import import_module

from howdah.cli.generic import HELP_FLAGS, USAGE_ERROR, UsageError
from howdah.common.version import __version__

#: What `hadoop version` leads with. Tools read it to learn which flags they may use.
HADOOP_VERSION = "3.4.1"

#: By name: `module:function` under `howdah.cli`, and one line of help.
Subcommands = Mapping[str, tuple[str, str]]

VERSION = ("dispatch:version", "print the version")


def dispatch(program: str, subcommands: Subcommands, argv: list[str]) -> int:
    name = argv[0] if argv else ""
    if name not in subcommands:
        lines = [f"  {command:20}{about}" for command, (_, about) in subcommands.items()]
        text = "\n".join([f"Usage: {program} COMMAND [--help] ...", "", *lines])
        if name in HELP_FLAGS:
            print(text)
            return 0
        print(f"{program}: {name} is not a command\n{text}" if name else text, file=sys.stderr)
        return 1
    module, _, function = subcommands[name][0].partition(":")
    try:
        return int(getattr(import_module(f"howdah.cli.{module}"), function)(argv[1:]))
    except UsageError as error:
        print(f"{program} {name}: {error}", file=sys.stderr)
        return USAGE_ERROR


def prepare_process() -> None:
    """`kill` and a closed terminal clean up as Ctrl-C does, and any local name can be printed."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has the last word.
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="surrogateescape")


def version(argv: list[str]) -> int:
    print(f"Hadoop {HADOOP_VERSION}\nThis is Howdah {__version__}, which follows that release.")
    return 0
