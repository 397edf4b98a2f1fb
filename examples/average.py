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

        fields = pc.split_pattern(lines, ",")
        is_pair = pc.equal(pc.list_value_length(fields), 2)
        if is_pair.false_count:
            for line in lines.filter(pc.invert(is_pair)).to_pylist():
                if line.strip():  # a,1,5 might be a decimal comma, a third column or a longer key.
                    raise ValueError(f"a line must be key,number with one comma, not {line[:80]!r}")
            fields = fields.filter(is_pair)
        numbers = pc.ascii_trim_whitespace(pc.list_element(fields, 1)).cast(pa.float64())
        yield pc.list_element(fields, 0), numbers
