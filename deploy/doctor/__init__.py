"""Finds what is wrong with a cluster, and says what to do about it. It changes nothing."""

from typing import NamedTuple


class Finding(NamedTuple):
    kind: str  # One word: port, clock, disk, ...
    problem: str
    remedy: str
