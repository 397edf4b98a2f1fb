from howdah.mapreduce import Job


class Histograms(Job):
    def map(self, offset, line):
        user, mark = line.split(",")
        yield (user[-3:], int(mark)), 1

    def combine(self, key, counts):
        yield key, sum(counts)

    def reduce(self, key, counts):
        yield f"{key[0]},{key[1]}", sum(counts)
