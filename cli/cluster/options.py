"""What these commands' parsers share."""

from argparse import ArgumentParser, _SubParsersAction


def new_parser(command: str, description: str | None, *, definitions: str = "") -> ArgumentParser:
    """`definitions` is the help of `-D`, if the command takes it."""
    parser = ArgumentParser(f"howdah {command}", description=description)
    if definitions:
        parser.add_argument(
            "-D",
            dest="definitions",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help=definitions,
        )
    return parser


def add_action(actions: _SubParsersAction[ArgumentParser], name: str, about: str) -> ArgumentParser:
    """`about` shows in its command's help, and in its own."""
    return actions.add_parser(name, help=about, description=f"Use it to {about}.")
