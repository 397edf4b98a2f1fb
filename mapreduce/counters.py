"""Counters: Hadoop's own, under the names that it prints, and the job's."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from howdah.common.errors import LimitExceeded

COUNTERS_MAX = 1000
NAME_LENGTH_MAX = 256

FILE_SYSTEM = "File System Counters"
FRAMEWORK = "Map-Reduce Framework"


class Counter(NamedTuple):
    group: str
    name: str


MAP_INPUT_RECORDS = Counter(FRAMEWORK, "Map input records")
MAP_OUTPUT_RECORDS = Counter(FRAMEWORK, "Map output records")
MAP_OUTPUT_BYTES = Counter(FRAMEWORK, "Map output materialized bytes")
COMBINE_INPUT_RECORDS = Counter(FRAMEWORK, "Combine input records")
COMBINE_OUTPUT_RECORDS = Counter(FRAMEWORK, "Combine output records")
REDUCE_INPUT_GROUPS = Counter(FRAMEWORK, "Reduce input groups")
REDUCE_SHUFFLE_BYTES = Counter(FRAMEWORK, "Reduce shuffle bytes")
REDUCE_INPUT_RECORDS = Counter(FRAMEWORK, "Reduce input records")
REDUCE_OUTPUT_RECORDS = Counter(FRAMEWORK, "Reduce output records")
SPILLED_RECORDS = Counter(FRAMEWORK, "Spilled Records")
SHUFFLED_MAPS = Counter(FRAMEWORK, "Shuffled Maps")
FAILED_SHUFFLES = Counter(FRAMEWORK, "Failed Shuffles")
CPU_MS = Counter(FRAMEWORK, "CPU time spent (ms)")
INPUT_BYTES = Counter("File Input Format Counters", "Bytes Read")
BAD_RECORDS = Counter("File Input Format Counters", "Bad Records")
OUTPUT_BYTES = Counter("File Output Format Counters", "Bytes Written")


def file_system_bytes(uri: str, verb: str) -> Counter:
    """`verb` is "read" or "written"."""
    return Counter(FILE_SYSTEM, f"{uri.partition(':')[0].upper()}: Number of bytes {verb}")


class Counters:
    """Amounts by (group, name). One thread adds; any thread may iterate."""

    def __init__(self, rows: Iterable[tuple[str, str, int]] = ()) -> None:
        self._amounts: dict[tuple[str, str], int] = {}
        self.add_all(rows)

    def __getitem__(self, counter: tuple[str, str]) -> int:
        return self._amounts.get(counter, 0)

    def __iter__(self) -> Iterator[tuple[str, str, int]]:
        """(group, name, amount), in the order of first use."""
        return ((*counter, amount) for counter, amount in self._amounts.copy().items())

    def __len__(self) -> int:
        return len(self._amounts)

    def add(self, counter: tuple[str, str], amount: int = 1) -> None:
        try:
            self._amounts[counter] += amount
        except KeyError:
            self._check_new(counter)
            self._amounts[counter] = amount

    def add_all(self, rows: Iterable[tuple[str, str, int]]) -> None:
        for group, name, amount in rows:
            self.add((group, name), amount)

    def _check_new(self, counter: tuple[str, str]) -> None:
        if not all(isinstance(part, str) and part.isprintable() for part in counter):
            raise TypeError(f"a counter's group and name must be printable text, not {counter!r}")
        if max(map(len, counter)) > NAME_LENGTH_MAX:
            raise LimitExceeded(f"a counter's name has at most {NAME_LENGTH_MAX} characters")
        if len(self._amounts) >= COUNTERS_MAX:
            raise LimitExceeded(
                f"a job has at most {COUNTERS_MAX} counters; to count by key, yield records"
            )
