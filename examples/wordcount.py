"""Counts the words of a text, which ASCII white space parts."""

from collections.abc import Iterator
from typing import Any

from howdah.mapreduce import Job


class WordCount(Job):
    reducers = "auto"
    aggregate = "count"

    def map_batch(self, offsets: Any, lines: Any) -> Iterator[tuple[Any, Any]]:
        import pyarrow.compute as pc  # Here, so that submitting the job need not load it.

        words = pc.ascii_split_whitespace(lines).flatten()
        lengths = pc.binary_length(words)
        if pc.min(lengths).as_py() == 0:  # Left by blank lines, and by space at either end.
            words = words.filter(pc.greater(lengths, 0))
        yield words, None
