"""Builds an inverted index: each word's files, with their tf-idf, best first."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

from howdah.mapreduce import Job, PairStream, WholeFileInput


class InvertedIndex(Job):
    input_format = WholeFileInput()
    reducers = "auto"

    def map(self, uri: str, content: bytes) -> PairStream:
        # Every reducer needs the number of files. A key that starts with a space reaches it first.
        for reducer in range(self.attempt.reducers):
            yield f" {reducer}", 1
        words = re.findall(r"\w+", content.decode(errors="replace").lower())
        for word, count in Counter(words).items():
            yield word, (count / len(words), uri.rpartition("/")[2])

    def partition(self, key: str, reducers: int) -> int:
        return int(key) if key.startswith(" ") else zlib.crc32(key.encode()) % reducers

    def reduce(self, word: str, values: Iterable[Any]) -> PairStream:
        if word.startswith(" "):
            self.files = sum(values)
            return
        postings = sorted(values, reverse=True)
        rarity = math.log(self.files / len(postings))
        yield word, " ".join(f"{name}={share * rarity:.4f}" for share, name in postings)
