from zlib import crc32

from howdah.mapreduce import Job


class Checksums(Job):
    def map(self, offset, line):
        key, value = line.split(",")
        yield key, value

    def reduce(self, key, values):
        yield key, sum(crc32(value.encode()) for value in values)
