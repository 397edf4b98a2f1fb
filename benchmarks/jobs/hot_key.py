from howdah.mapreduce import Job


class HotKey(Job):
    def map(self, offset, line):
        user, mark = line.split(",")
        yield "hot" if int(mark) < 90 else user[-3:], int(mark)

    def reduce(self, key, marks):
        yield key, sum(marks)
