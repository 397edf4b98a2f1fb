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

        from howdah.mapreduce.arrays import fields

        keys, texts = fields(lines, ",", 2)
        texts = pc.ascii_trim_whitespace(texts)
        numbers = texts.cast(pa.float64())
        if pc.less(pc.abs(numbers), 2.0**53).false_count:  # Past this, floats skip integers.
            yield keys, list(map(parse_number, texts.to_pylist()))
            return
        is_whole = pc.equal(pc.floor(numbers), numbers)
        if is_whole.false_count:
            is_decimal = pc.invert(is_whole)
            yield keys.filter(is_decimal), numbers.filter(is_decimal)
            keys, numbers = keys.filter(is_whole), numbers.filter(is_whole)
        yield keys, numbers.cast(pa.int64())  # Sums of integers are exact.


def parse_number(text: str) -> float:
    if text.strip().lstrip("+-").isdecimal():
        return int(text)
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text!r} is not a finite number")
    return number
