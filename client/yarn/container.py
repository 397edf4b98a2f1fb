"""What a container learns about itself from its environment."""

import os
from pathlib import Path
from typing import NamedTuple, get_type_hints

from howdah.common.errors import ConfigError


class Container(NamedTuple):
    """Each field is also a variable, for programs in any language: `HOWDAH_CONTAINER_VCORES`.

    A container's `HOWDAH_HOME` holds its application's token and its node's addresses, so
    `Config.load()`, `Credentials.load()` and `FileSystem()` need no arguments.
    """

    id: str
    application_id: str
    attempt: int  # Of the application, from 1.
    user: str
    node: str  # The node's name, which its DataNode shares.
    memory_mb: int  # Resident, over all its processes.
    vcores: int
    work_folder: Path  # Its first working folder, with its files. Removed when it ends.
    log_folder: Path  # Holds `stdout` and `stderr`; any file put here is gathered with them.
    outputs_folder: Path  # Shared by the application's containers on this node, until it ends.
    shuffle_address: str  # Where this node serves `outputs_folder`.

    @classmethod
    def current(cls) -> Container:
        try:
            kinds = get_type_hints(cls).items()
            return cls(*(kind(os.environ[_variable(field)]) for field, kind in kinds))
        except KeyError as missing:
            raise ConfigError(
                f"this program must run in a container, and {missing} is not set"
            ) from None

    def to_environment(self) -> dict[str, str]:
        return {_variable(field): str(value) for field, value in self._asdict().items()}


def _variable(field: str) -> str:
    return f"HOWDAH_CONTAINER_{field.upper()}"
