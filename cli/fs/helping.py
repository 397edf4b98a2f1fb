"""`-help` and `-usage`."""

import textwrap

from howdah.cli.fs.call import Call
from howdah.cli.fs.catalog import COMMANDS
from howdah.cli.generic import GENERIC_HELP, UsageError

_PREFIX = "Usage: hadoop fs [generic options]"


def usage(name: str | None) -> str:
    if name:
        return f"{_PREFIX} -{name} {COMMANDS[name].usage}"
    lines = [f"\t[-{name} {command.usage}]" for name, command in COMMANDS.items()]
    return "\n".join([_PREFIX, *lines, "", GENERIC_HELP])


def show_usage(call: Call) -> None:
    print("\n".join(map(usage, _named(call))) or usage(None))


def show_help(call: Call) -> None:
    if not call.arguments:
        print(usage(None), end="\n\n")
    print("\n\n".join(map(_explain, _named(call) or COMMANDS)))


def _named(call: Call) -> list[str]:
    names = [argument.removeprefix("-") for argument in call.arguments]
    for name in names:
        if name not in COMMANDS:
            raise UsageError(f"{name}: Unknown command")
    return names


def _explain(name: str) -> str:
    command = COMMANDS[name]
    options = [line.split("  ") for line in command.options]
    width = max((len(option) for option, _ in options), default=0)
    lines = textwrap.wrap(command.about, 78)
    lines += [f"  {option:{width}}  {about}" for option, about in options]
    return "\n  ".join([f"-{name} {command.usage} :", *lines])
