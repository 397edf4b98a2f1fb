"""Sorts 100-byte records by their first 10 bytes. The parts, in order, are one sorted whole."""

from howdah.mapreduce import FixedLengthInput, FixedLengthOutput, Job


class TeraSort(Job):
    input_format = FixedLengthInput(100, key_bytes=10)
    output_format = FixedLengthOutput(100)
    reducers = "auto"
    total_order = True
