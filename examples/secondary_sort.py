"""Lists each station's readings in order of time, from `station,time,reading` lines."""

from collections.abc import Iterable

from howdah.mapreduce import Job, PairStream


class History(Job):
    reducers = "auto"
    sort_values = 0

    def map(self, offset: int, line: str) -> PairStream:
        if line.strip():
            station, time, reading = line.split(",")
            yield station, (int(time), reading)

    def reduce(self, station: str, readings: Iterable[tuple[int, str]]) -> PairStream:
        yield station, ",".join(reading for _, reading in readings)
