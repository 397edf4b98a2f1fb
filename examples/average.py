"""Averages the numbers of `key,number` lines, by key."""

from collections.abc import Iterator
from typing import Any

from howdah.mapreduce import Job


class Average(Job):
    reducers = "auto"
    aggregate = "mean"

    def map_batch(self, offsets: Any, lines: Any) -> Iterator[tuple[Any, Any]]:
        import pyarrow as pa  # Here, so that submitting the job need not load it.
        import pyarrow.compute as pc

        lines = lines.filter(pc.greater(pc.binary_length(lines), 0))
        fields = pc.split_pattern(lines, ",", max_splits=1, reverse=True)
        if len(fields.values) != 2 * len(lines):
            raise ValueError("every line must be key,number")
        numbers = pc.ascii_trim_whitespace(pc.list_element(fields, 1)).cast(pa.float64())
        yield pc.list_element(fields, 0), numbers
