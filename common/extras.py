"""Libraries that only some users need."""

from importlib import import_module
from typing import Any

from howdah.common.errors import InvalidRequest


def optional(module: str, extra: str) -> Any:
    """Imports a library that comes with `howdah[extra]`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InvalidRequest(
            f"this needs {module}, which cannot be imported ({error}); "
            f"run `pip install 'howdah[{extra}]'` here and on every node"
        ) from None
