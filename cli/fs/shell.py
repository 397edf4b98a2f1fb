"""Reads a shell command line, runs it, and exits as Hadoop does: 0, 1, or 255 for wrong usage."""

import re
import sys
from importlib import import_module

from howdah.cli.fs.call import Call
from howdah.cli.fs.catalog import COMMANDS, DEPRECATED, UNSUPPORTED, Command
from howdah.cli.generic import HELP_FLAGS, USAGE_ERROR, UsageError, parse_generic
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import Unavailable
from howdah.common.settings.kinds import DECLARED

_OPTION_IN_USAGE = re.compile(r"[\[|](-[\w-]+)( \[?<)?")
#: Their arguments may start with a dash: a mode such as -w, or an expression.
_DASHED_ARGUMENTS = ("chmod", "find", "help", "usage")
_TYPO_LIKENESS = 0.92


def main(argv: list[str]) -> int:
    config, local, words = parse_generic(argv)
    _point_out_typos(config)
    if not words:
        return _misused("", None)
    typed, *words = words
    name = "help" if typed in HELP_FLAGS else typed.removeprefix("-")
    if name in DEPRECATED:
        replacement = DEPRECATED[name]
        print(f"{name}: DEPRECATED: Please use '{' '.join(replacement)}' instead.", file=sys.stderr)
        name, words = replacement[0], replacement[1:] + words
    if name in UNSUPPORTED:
        print(f"{name}: Howdah does not have {UNSUPPORTED[name]} yet", file=sys.stderr)
        return 1
    if name not in COMMANDS or not typed.startswith("-"):
        return _misused(_unknown(typed), None)
    if words[:1] == ["--help"]:
        name, words = "help", [name]
    with FileSystems(config, local=local) as filesystems:
        try:
            return _run(Call(name, *_parse(name, COMMANDS[name], words), filesystems))
        except UsageError as error:
            return _misused(f"-{name}: {error}", name)


def _point_out_typos(config: Config) -> None:
    """Other unknown keys pass in silence, since Hadoop's files are full of them."""
    for key in config.values.keys() - DECLARED.keys():
        from difflib import get_close_matches

        for meant in get_close_matches(key, DECLARED, n=1, cutoff=_TYPO_LIKENESS):
            print(f"{key} is not a setting, and is ignored; did you mean {meant}?", file=sys.stderr)


def _run(call: Call) -> int:
    module, _, function = COMMANDS[call.name].function.partition(".")
    try:
        with call.reporting():
            getattr(import_module(f"{__package__}.{module}"), function)(call)
    except Unavailable as error:
        call.report(error)
    return call.exit_code


def _parse(name: str, command: Command, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The options with their values, and the arguments that follow them."""
    takes = dict(_OPTION_IN_USAGE.findall(command.usage))
    options, rest = {}, words[::-1]
    while rest and rest[-1].startswith("-") and rest[-1] != "-":
        word = rest.pop()
        if word == "--":
            break
        if name == "cp" and re.fullmatch("-p[topax]+", word):
            options["-p"] = word[2:]
        elif word in takes:
            options[word] = _value(word, takes[word], rest)
        elif name in _DASHED_ARGUMENTS:
            rest.append(word)
            break
        else:
            raise UsageError(f"Illegal option {word}")
    if len(rest) < (least := command.arguments_min):
        raise UsageError(f"Not enough arguments: expected {least} but got {len(rest)}")
    if len(rest) > (most := command.arguments_max):
        raise UsageError(f"Too many arguments: expected {most} but got {len(rest)}")
    return options, rest[::-1]


def _value(option: str, shape: str, rest: list[str]) -> str:
    if "[" in shape:  # Optional, and the last word is always a path.
        return rest.pop() if len(rest) > 1 and not rest[-1].startswith("-") else ""
    if shape and not rest:
        raise UsageError(f"{option} needs a value")
    return rest.pop() if shape else ""


def _unknown(typed: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(typed.lstrip("-"), COMMANDS, n=1)
    return f"{typed}: Unknown command" + (f"\nDid you mean -{close[0]}?" if close else "")


def _misused(message: str, name: str | None) -> int:
    from howdah.cli.fs.helping import usage

    print(f"{message}\n{usage(name)}".lstrip(), file=sys.stderr)
    return USAGE_ERROR
