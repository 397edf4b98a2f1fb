"""Writes text to HDFS, counts its words, and reads them back. It knows nothing of Howdah."""

import luigi
from luigi.contrib.hadoop import JobTask
from luigi.contrib.hdfs import HdfsTarget, PlainDir


class Text(luigi.Task):
    def output(self):
        return HdfsTarget("/luigi/text/today")

    def run(self):
        with self.output().open("w") as file:
            file.write("to be or\nnot to be\n")


class Counts(JobTask):
    n_reduce_tasks = 2

    def requires(self):
        return Text()

    def output(self):
        return HdfsTarget("/luigi/counts", format=luigi.format.UTF8 >> PlainDir)

    def mapper(self, line):
        for word in line.split():
            self.incr_counter("Words", "seen", 1)
            yield word, 1

    def reducer(self, word, counts):
        yield word, sum(counts)

    combiner = reducer


class Report(luigi.Task):
    def requires(self):
        return Counts()

    def output(self):
        return luigi.LocalTarget("report")

    def run(self):
        with self.input().open() as counts, self.output().open("w") as report:
            report.writelines(sorted(counts))
