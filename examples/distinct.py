"""Writes each different line once."""

from collections.abc import Iterable

from howdah.mapreduce import Job, Pairs


class Distinct(Job):
    reducers = "auto"

    def map(self, offset: int, line: str) -> Pairs:
        yield line, None

    def reduce(self, line: str, repeats: Iterable[None]) -> Pairs:
        yield line, None

    combine = reduce
