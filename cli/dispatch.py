"""Hands a command line to its subcommand, and imports only that one."""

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


def dispatch(program: str, subcommands: Subcommands, argv: list[str], *, note: str = "") -> int:
    """`note` ends the list of subcommands."""
    match argv:
        case ["help", name, *_]:
            argv = [name, "--help"]
        case ["--version" | "-version", *_]:
            argv = ["version"]
    name = argv[0] if argv else ""
    if name in ("help", *HELP_FLAGS):
        print(_usage(program, subcommands, note))
        return 0
    if name not in subcommands:
        complaint = f"{program}: {name} is not a command{_guess(name, subcommands)}\n\n"
        print(complaint * bool(name) + _usage(program, subcommands, note), file=sys.stderr)
        return 1
    module, _, function = subcommands[name][0].partition(":")
    try:
        return int(getattr(import_module(f"howdah.cli.{module}"), function)(argv[1:]))
    except UsageError as error:
        print(f"{program} {name}: {error}", file=sys.stderr)
        return USAGE_ERROR


def _usage(program: str, subcommands: Subcommands, note: str) -> str:
    width = max(map(len, subcommands)) + 2
    lines = [f"  {name:{width}}{about}" for name, (_, about) in subcommands.items()]
    return "\n".join([f"Usage: {program} COMMAND [--help] ...", "", *lines, "", note]).rstrip()


def _guess(name: str, subcommands: Subcommands) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, subcommands, n=1)
    return f"; did you mean {close[0]}?" if close else ""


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
