from howdah.mapreduce import Job


class HotKey(Job):
    reducers = "auto"
    aggregate = "sum"

    def map_batch(self, offsets, lines):
        import pyarrow.compute as pc

        from howdah.mapreduce.arrays import fields

        users, texts = fields(lines, ",", 2)
        marks = texts.cast("int64")
        yield pc.if_else(pc.less(marks, 90), "hot", pc.utf8_slice_codeunits(users, -3)), marks
