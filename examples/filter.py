"""Keeps the lines that hold a match for -D pattern=REGEX."""

import re

from howdah.mapreduce import Job, PairStream


class Filter(Job):
    reducers = 0

    def map_setup(self) -> None:
        self.pattern = re.compile(self.params["pattern"])

    def map(self, offset: int, line: str) -> PairStream:
        if self.pattern.search(line):
            yield None, line
        else:
            self.count("dropped")
