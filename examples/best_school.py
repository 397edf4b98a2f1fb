"""Finds each subject's best school on average, from `school,subject,mark` lines, in two jobs."""

from collections.abc import Iterable

from howdah.mapreduce import Job, PairStream, Step


class Averages(Job):
    reducers = "auto"
    aggregate = "mean"

    def map(self, offset: int, line: str) -> PairStream:
        if line.strip():
            school, subject, mark = line.split(",")
            yield (subject, school), float(mark)


class Best(Job):
    def map(self, key: tuple[str, str], average: float) -> PairStream:
        subject, school = key
        yield subject, (average, school)

    def reduce(self, subject: str, schools: Iterable[tuple[float, str]]) -> PairStream:
        average, school = max(schools)
        yield subject, f"{school}\t{average:g}"


def graph(*marks: str) -> Step:
    return Step(Best, Step(Averages, *marks))
