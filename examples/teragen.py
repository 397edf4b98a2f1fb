"""Writes -D rows=N random records of 100 bytes, for terasort. It takes no input."""

from collections.abc import Iterator
from itertools import pairwise
from random import Random
from typing import Any

from howdah.mapreduce import FixedLengthOutput, Job, PairStream
from howdah.mapreduce.formats.base import Chunk, Piece, Source

BATCH = 10_000


class Rows(Source):
    """A record for each batch of rows: its first row, and how many. Each core gets a share."""

    def plan(self, file_systems: Any, slots: int) -> list[list[Piece]]:
        rows = int(file_systems.config.values.get("rows", BATCH))
        share = (rows // (slots * BATCH) + 1) * BATCH
        bounds = pairwise([*range(0, rows, share), rows])
        return [[Piece("rows", start, end - start, rows)] for start, end in bounds]

    def fetch(self, piece: Piece, config: Any) -> Iterator[Chunk]:
        for first in range(piece.start, piece.end, BATCH):
            yield Chunk([first], [first], [min(BATCH, piece.end - first)])


class TeraGen(Job):
    input_format = Rows()
    output_format = FixedLengthOutput(100)
    reducers = 0

    def map_batch(self, firsts: Any, counts: Any) -> PairStream:
        import pyarrow as pa  # Here, so that submitting the job need not load it.

        count = counts[0].as_py()
        data = pa.py_buffer(Random(firsts[0].as_py()).randbytes(100 * count))
        yield pa.Array.from_buffers(pa.binary(100), count, [None, data]), None
