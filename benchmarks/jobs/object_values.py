from statistics import median
from types import SimpleNamespace

from howdah.mapreduce import Job


class Medians(Job):
    def map(self, offset, line):
        user, mark = line.split(",")
        yield user[-4:], SimpleNamespace(user=user, mark=int(mark))

    def reduce(self, group, results):
        yield group, median(result.mark for result in results)
