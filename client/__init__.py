"""Libraries that talk to a cluster."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from howdah.client.hdfs.filesystem import FileSystem

__all__ = ["FileSystem"]


def __getattr__(name: str) -> object:
    """Imports on first use, since work on local files needs no gRPC."""
    if name != "FileSystem":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from howdah.client.hdfs.filesystem import FileSystem

    return FileSystem
