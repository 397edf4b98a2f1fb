"""What the subcommands share: Hadoop's single-dash options, its exit codes and its layouts."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from howdah.cli.admin.parsing import Parser
from howdah.cli.generic import USAGE_ERROR, UsageError, parse_generic
from howdah.cli.yarn import SUBCOMMANDS
from howdah.client.yarn.client import YarnClient
from howdah.common.errors import EXPECTED, describe
from howdah.proto.yarn_pb2 import Resource

Options = argparse.Namespace

#: Hadoop's YARN commands exit with -1 whatever went wrong.
FAILURE = USAGE_ERROR
ABSENT = "N/A"


class Command(Parser):
    def __init__(self, name: str) -> None:
        super().__init__(f"yarn {name}", f"Use it to {SUBCOMMANDS[name][1]}.")

    def run(self, argv: list[str], act: Callable[[YarnClient, Options], int | None]) -> int:
        config, _, rest = parse_generic(argv)
        options = self.parse_args(rest)
        try:
            with YarnClient(config) as yarn:
                return act(yarn, options) or 0
        except BrokenPipeError:
            raise
        except EXPECTED as error:
            print(f"{self.prog}: {describe(error)}", file=sys.stderr)
            return FAILURE


def split_commas(typed: Iterable[str]) -> list[str]:
    return [item.strip() for text in typed for item in text.split(",") if item.strip()]


def parse_states(typed: Iterable[str], valid: Sequence[str], kind: str) -> list[str]:
    states = [state.upper() for state in split_commas(typed)]
    for state in states:
        if state != "ALL" and state not in valid:
            raise UsageError(
                f"The {kind} state {state} is invalid. The valid ones are ALL,{','.join(valid)}"
            )
    return list(valid) if "ALL" in states else states


def printable(value: object) -> str:
    """Another user's text can neither add rows and columns nor steer the terminal."""
    return "".join(it if it.isprintable() else repr(it)[1:-1] for it in str(value))


def print_columns(widths: Mapping[str, int], rows: Iterable[Sequence[object]]) -> None:
    """`widths` is by heading."""
    for row in [list(widths), *rows]:
        print_row(widths, row)


def print_row(widths: Mapping[str, int], row: Sequence[object]) -> None:
    """Aligned right and parted by tabs, as scripts expect."""
    cells = zip(row, widths.values(), strict=True)
    print("\t".join(printable(cell).rjust(width) for cell, width in cells))


def print_report(title: str, fields: Mapping[str, object]) -> None:
    print(f"{title} : ")
    for name, value in fields.items():
        lines = map(printable, str(value).split("\n"))
        print(f"\t{name} : " + "\n\t\t".join(lines))


def percent(fraction: float) -> str:
    return f"{round(fraction * 100, 2):g}%"


def resource(amount: Resource) -> str:
    return f"<memory:{amount.memory_mb}, vCores:{amount.vcores}>"


def moment(time_ms: int) -> str:
    return time.strftime("%a %b %d %H:%M:%S %z %Y", time.localtime(time_ms / 1000))
