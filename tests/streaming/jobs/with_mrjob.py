"""Words by their count, in three steps. It knows nothing of Howdah."""

from mrjob.compat import jobconf_from_env
from mrjob.job import MRJob
from mrjob.step import MRStep


class WordsByCount(MRJob):
    SORT_VALUES = True

    def steps(self):
        return [
            MRStep(mapper=self.split, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.swap, reducer=self.gather, jobconf={"mapreduce.job.reduces": 2}),
            MRStep(mapper=self.join),
        ]

    def split(self, _, line):
        source = jobconf_from_env("mapreduce.map.input.file").rpartition("/")[2]
        self.increment_counter("Lines", source)
        if line == "fail":
            raise ValueError("a line says so")
        for word in line.split():
            yield word, 1

    def add(self, word, counts):
        yield word, sum(counts)

    def swap(self, word, count):
        yield count, word[::-1]

    def gather(self, count, words):
        yield count, list(words)

    def join(self, count, words):
        yield count, " ".join(words)


if __name__ == "__main__":
    WordsByCount.run()
