"""Hadoop-style options on argparse, and the connection that most admin commands need."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

from howdah.cli.generic import HELP_FLAGS, UsageError, parse_generic
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest

if TYPE_CHECKING:
    from howdah.client.hdfs.admin import Admin


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        super().__init__(
            prog, description=description, add_help=False, allow_abbrev=False, **options
        )
        self.add_argument(*HELP_FLAGS, action="help", help="print this help")

    def flag(self, name: str, about: str) -> None:
        self.add_argument(name, action="store_true", help=about)

    def read(self, argv: list[str]) -> tuple[Config, argparse.Namespace]:
        """Generic options such as -D come first."""
        config, rest = cluster_options(argv)
        return config, self.parse_args(rest)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().rstrip()}")


def cluster_options(argv: list[str]) -> tuple[Config, list[str]]:
    config, local, rest = parse_generic(argv)
    if local:
        raise InvalidRequest("FileSystem file:/// is not an HDFS file system")
    return config, rest


@contextmanager
def connect(config: Config) -> Iterator[Admin]:
    from howdah.client.hdfs.admin import Admin
    from howdah.client.hdfs.filesystem import FileSystem

    with FileSystem(config=config) as filesystem:
        yield Admin(filesystem)
