"""Finds the `key,number` lines with the largest numbers: ten, or -D n=N."""

import heapq
from collections.abc import Iterable
from itertools import islice

from howdah.examples.average import parse_number
from howdah.mapreduce import Job, PairStream, descending


class Top(Job):
    sort_values = descending()

    def map_setup(self) -> None:
        self.size = int(self.params.get("n", 10))
        self.best: list[tuple[float, str]] = []

    def map(self, offset: int, line: str) -> None:
        if line.strip():
            key, number = line.split(",")
            heapq.heappush(self.best, (parse_number(number), key))
        if len(self.best) > self.size:
            heapq.heappop(self.best)

    def map_cleanup(self) -> PairStream:
        for entry in self.best:
            yield None, entry  # One key, so that one call of reduce sees them all.

    def reduce(self, _: None, entries: Iterable[tuple[float, str]]) -> PairStream:
        for number, key in islice(entries, int(self.params.get("n", 10))):
            yield key, number
