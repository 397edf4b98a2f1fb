"""Counts the words of a text, which ASCII white space parts."""

from collections.abc import Iterator
from typing import Any

from howdah.mapreduce import Job


class WordCount(Job):
    reducers = "auto"
    aggregate = "count"

    def map_batch(self, offsets: Any, lines: Any) -> Iterator[tuple[Any, Any]]:
        from howdah.mapreduce.arrays import words  # Here, so that submitting need not load Arrow.

        yield words(lines), None
