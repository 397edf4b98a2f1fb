"""Job drivers and a pytest cluster fixture. docs/testing.md is their manual."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from howdah.mapreduce.task.attempt import TaskFailed
    from howdah.testing.jobs import run_job, run_mapper, run_reducer

__all__ = ["TaskFailed", "run_job", "run_mapper", "run_reducer"]


def __getattr__(name: str) -> object:
    """Imports on first use, since every pytest run loads this package for its plugin."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("howdah.testing.jobs"), name)
