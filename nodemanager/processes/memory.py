"""Measures the memory of each container's whole process tree."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from howdah.nodemanager.processes import tree

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Excess(NamedTuple):
    keeper_pid: int
    bytes_by_pid: dict[int, int]


class MemoryMeter:
    """A look costs one listing of /proc, and a read for each process that is new or a container's.

    It can, since no process ever leaves its keeper's tree or joins one.
    """

    def __init__(self) -> None:
        self._parents: dict[tuple[int, int], int] = {}  # Of each process at the last look.

    def look(self, limits_bytes: Mapping[int, int]) -> list[Excess]:
        """Takes each keeper's limit, and returns those that are past it."""
        known, children = self._parents, defaultdict(list)
        present = list(tree.processes())
        alive = {pid for pid, _ in present} | {0}
        self._parents = {}
        for process in present:
            parent = known.get(process, -1)
            self._parents[process] = parent if parent in alive else tree.parent_of(process[0])
            children[self._parents[process]].append(process)
        excesses = []
        for keeper, limit_bytes in limits_bytes.items():
            # Between vfork and exec, a deeper newcomer shows all of its parent's memory as its own.
            counted = set(children[keeper])
            counted.update(process for process in _below(keeper, children) if process in known)
            pids = [pid for pid, _ in counted]
            if sum(map(_resident_bytes, pids)) > limit_bytes:
                shares = {pid: _own_bytes(pid) for pid in pids}
                if sum(shares.values()) > limit_bytes:
                    excesses.append(Excess(keeper, shares))
        return excesses


def _below(pid: int, children: dict[int, list[tuple[int, int]]]) -> Iterator[tuple[int, int]]:
    parents = [pid]
    while parents:
        for child in children.pop(parents.pop(), ()):
            parents.append(child[0])
            yield child


def _resident_bytes(pid: int) -> int:
    """Cheap, and too high: it counts shared pages in full."""
    fields = tree.read_proc(pid, "statm").split()
    return int(fields[1]) * _PAGE_BYTES if fields else 0


def _own_bytes(pid: int) -> int:
    """Divides shared pages among their users, and leaves out files, which the kernel can drop."""
    lines = map(bytes.split, tree.read_proc(pid, "smaps_rollup").splitlines()[1:])
    kilobytes = {name: int(amount) for name, amount, _ in lines}
    if not kilobytes:
        return _resident_bytes(pid)
    return (kilobytes[b"Pss:"] - kilobytes.get(b"Pss_File:", 0)) * 1024
