"""Counts the different matches of -D pattern=REGEX, commonest first."""

import re

from howdah.mapreduce import Job, PairStream, Step, descending


class Matches(Job):
    reducers = "auto"
    aggregate = "count"

    def map_setup(self) -> None:
        self.pattern = re.compile(self.params["pattern"])

    def map(self, offset: int, line: str) -> PairStream:
        for match in self.pattern.finditer(line):
            yield match.group(), None


class CommonestFirst(Job):
    sort_by = descending()
    sort_values = True

    def map(self, match: str, count: int) -> PairStream:
        yield count, match


def graph(*inputs: str) -> Step:
    return Step(CommonestFirst, Step(Matches, *inputs))
