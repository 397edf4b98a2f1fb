"""Averages `key,number` lines record by record, with a combiner."""

from collections.abc import Iterable

from howdah.examples.average import parse_number
from howdah.mapreduce import Job, PairStream


class Average(Job):
    reducers = "auto"

    def map(self, offset: int, line: str) -> PairStream:
        if line.strip():
            key, number = line.split(",")
            yield key, (parse_number(number), 1)

    def combine(self, key: str, sums: Iterable[tuple[float, int]]) -> PairStream:
        """A mean of means would be wrong, so totals and counts travel instead."""
        yield key, add(sums)

    def reduce(self, key: str, sums: Iterable[tuple[float, int]]) -> PairStream:
        total, count = add(sums)
        yield key, total / count


def add(sums: Iterable[tuple[float, int]]) -> tuple[float, int]:
    total: float = 0  # Integers stay integers, and so exact.
    count = 0
    for part_total, part_count in sums:
        total, count = total + part_total, count + part_count
    return total, count
