"""What a file system says about its files. Sizes are in bytes."""

from typing import NamedTuple


class FileStatus(NamedTuple):
    path: str  # Absolute, without scheme or host.
    is_dir: bool
    size: int
    mode: int  # Permission bits and the sticky bit.
    owner: str
    group: str
    modified_ms: int  # Since the epoch.
    accessed_ms: int
    replication: int  # 0 for a folder.
    block_size: int
    file_id: int  # Stays with the file when it is renamed.

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class BlockLocation(NamedTuple):
    offset: int
    size: int
    nodes: tuple[str, ...] = ()  # Each replica's `howdah.node.name`, nearest first.
    racks: tuple[str, ...] = ()  # In the same order.


class ContentSummary(NamedTuple):
    """The totals of a file, or of a folder and all that is under it."""

    size: int
    files: int
    folders: int
    space_used: int  # Counts every replica.
    name_quota: int | None = None
    space_quota: int | None = None
    # The part of each total that only snapshots still hold.
    snapshot_size: int = 0
    snapshot_files: int = 0
    snapshot_folders: int = 0
    snapshot_space_used: int = 0


class Capacity(NamedTuple):
    total: int
    used: int
    free: int
