from howdah.mapreduce import Job, ParquetInput


class Average(Job):
    input_format = ParquetInput(columns=["key", "mark"])
    aggregate = "mean"
    reducers = "auto"

    def map_batch(self, numbers, rows):
        yield rows["key"], rows["mark"]
