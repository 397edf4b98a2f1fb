from howdah.mapreduce import Job


class Lengths(Job):
    reducers = "auto"
    aggregate = "sum"

    def map_batch(self, offsets, lines):
        import pyarrow.compute as pc

        from howdah.mapreduce.arrays import fields

        keys, values = fields(lines, ",", 2)
        yield keys, pc.utf8_length(values)
