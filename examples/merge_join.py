"""Joins left=PATH to right=PATH, the outputs of jobs with text keys and as many reducers."""

from howdah.mapreduce import KeyValueInput, MergeJoin, PairStream


class SideBySide(MergeJoin):
    inputs = {"left": KeyValueInput(), "right": KeyValueInput()}

    def join(self, key: str, left: str, right: str) -> PairStream:
        yield key, f"{left}\t{right}"
