from howdah.mapreduce import Job


class RankWeighted(Job):
    sort_values = True

    def map(self, offset, line):
        user, mark = line.split(",")
        yield user[-4:], int(mark)

    def reduce(self, group, marks):
        yield group, sum(rank * mark for rank, mark in enumerate(marks))
