"""Checks that terasort's output is sorted, and gives its number of records and a checksum."""

import zlib
from collections.abc import Iterable
from typing import Any

from howdah.mapreduce import FixedLengthInput, Job, PairStream


class TeraValidate(Job):
    input_format = FixedLengthInput(100)
    last_key = b""
    records = checksum = 0

    def map_batch(self, offsets: Any, batch: Any) -> PairStream:
        records = batch.to_pylist()
        keys = [record[:10] for record in records]
        if keys != sorted(keys):
            raise ValueError("the records are out of order")
        checksum = sum(map(zlib.crc32, records))
        yield (self.input_file, offsets[0]), (keys[0], keys[-1], len(keys), checksum)

    def reduce(self, place: tuple[str, int], batches: Iterable[Any]) -> None:
        [(first_key, last_key, records, checksum)] = batches
        if first_key < self.last_key:
            raise ValueError("the records are out of order")
        self.last_key = last_key
        self.records += records
        self.checksum += checksum

    def reduce_cleanup(self) -> PairStream:
        yield "records", self.records
        yield "checksum", f"{self.checksum:x}"

    def partition(self, place: tuple[str, int], reducers: int) -> int:
        return 0  # One reducer must see every boundary.
