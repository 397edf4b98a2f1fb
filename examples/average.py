"""Averages the numbers of `key,number` lines, by key."""

import math
from typing import Any

from howdah.mapreduce import Job, PairStream


class Average(Job):
    reducers = "auto"
    aggregate = "mean"

    def map_batch(self, offsets: Any, lines: Any) -> PairStream:
        import pyarrow as pa  # Here, so that submitting the job need not load it.
        import pyarrow.compute as pc

        fields = pc.split_pattern(lines, ",")
        is_pair = pc.equal(pc.list_value_length(fields), 2)
        if is_pair.false_count:
            for line in lines.filter(pc.invert(is_pair)).to_pylist():
                if line.strip():  # a,1,5 might be a decimal comma, a third column or a longer key.
                    raise ValueError(f"a line must be key,number with one comma, not {line[:80]!r}")
            fields = fields.filter(is_pair)
        texts = pc.ascii_trim_whitespace(pc.list_element(fields, 1))
        numbers = texts.cast(pa.float64())
        if pc.less(pc.abs(numbers), 2.0**53).false_count:  # Past this, floats skip integers.
            numbers = list(map(parse_number, texts.to_pylist()))
        elif not pc.not_equal(pc.floor(numbers), numbers).true_count:
            numbers = numbers.cast(pa.int64())  # Sums of integers are exact.
        yield pc.list_element(fields, 0), numbers


def parse_number(text: str) -> float:
    if text.strip().lstrip("+-").isdecimal():
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text!r} is not a finite number")
    return number
