"""Writes each different line once."""

from collections.abc import Iterable

from howdah.mapreduce import Job, PairStream


class Distinct(Job):
    reducers = "auto"

    def map(self, offset: int, line: str) -> PairStream:
        yield line, None

    def reduce(self, line: str, repeats: Iterable[None]) -> PairStream:
        yield line, None

    combine = reduce
