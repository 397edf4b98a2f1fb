"""How much memory and how many cores this process may use: the machine's, or its cgroup's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_MB = 1024 * 1024
_CONTAINERS_SHARE = 0.8  # The rest is for the daemons and the page cache.


class Machine(NamedTuple):
    memory_mb: int
    cores: int

    @property
    def container_memory_mb(self) -> int:
        """What NodeManagers here may offer in all."""
        return int(self.memory_mb * _CONTAINERS_SHARE)


def measure_machine(root: Path = Path("/")) -> Machine:
    """Linux only. `root` is where `proc` and `sys` are mounted."""
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    cores = len(os.sched_getaffinity(0))
    for group in _cgroups(root):
        for limit in _words(group, "memory.max", "memory.limit_in_bytes"):
            if limit.isdecimal():
                memory_bytes = min(memory_bytes, int(limit))
        match _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdecimal():  # No limit is "max" or -1.
                cores = min(cores, math.ceil(int(quota) / int(period)))
    return Machine(memory_bytes // _MB, cores)


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups, version 1 or 2, and of their ancestors."""
    for line in _words(root, "proc/self/cgroup", separator="\n"):
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for ancestor in (group, *group.parents):
            yield root / "sys/fs/cgroup" / controllers / ancestor


def _words(folder: Path, *names: str, separator: str | None = None) -> list[str]:
    """Of whichever of these files exist."""
    texts = [(folder / name).read_text() for name in names if os.access(folder / name, os.R_OK)]
    return [word for text in texts for word in text.split(separator) if word]
