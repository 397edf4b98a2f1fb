"""A word count that can be held at any phase, so that a test breaks things at a known moment."""

import json
import os
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from howdah.mapreduce import Committer, Job

TEXT = "".join(f"w{line % 97} w{line % 13} every\n" for line in range(600))
COUNTS = Counter(TEXT.split())
MAPS, REDUCES = 6, 2
RECORD_COUNTERS = {
    "Map input records": 600,
    "Map output records": 1800,
    "Reduce input records": 1800,
    "Reduce input groups": len(COUNTS),
    "Reduce output records": len(COUNTS),
}


def pass_gate(folder, name):
    """Signs in, then waits while the gate is shut. `NAME.once` holds only the first to come."""
    folder, pid = Path(folder), os.getpid()
    visitor = {"pid": pid, "node": os.environ.get("HOWDAH_CONTAINER_NODE")}
    gate = folder / f"{name}.shut"
    with suppress(FileNotFoundError):
        gate = (folder / f"{name}.once").rename(folder / f"{name}.shut-for-{pid}")
    with open(folder / f"{name}.visitors", "a") as book:
        book.write(json.dumps(visitor) + "\n")
    while gate.exists():
        time.sleep(0.02)
    if (trap := folder / f"{name}.trap").exists():
        trap.unlink()
        raise RuntimeError(f"trapped at {name}")


class Gates:
    """The test's side. Gates: master, commit, abort, and for task N, mapN, reduceN, writtenN."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def set(self, name, kind="shut"):
        (self.folder / f"{name}.{kind}").touch()

    def open(self, name):
        for gate in self.folder.glob(f"{name}.shut*"):
            gate.unlink()

    def visitors(self, name):
        book = self.folder / f"{name}.visitors"
        return [json.loads(line) for line in book.read_text().splitlines()] if book.exists() else []

    def job(self):
        folder = str(self.folder)

        class Gated(GatedCount):
            gates = folder
            committer = GatedCommitter(folder)

        return Gated


class GatedCommitter(Committer):
    def __init__(self, gates):
        self.gates = gates

    def setup(self, job_id):
        pass_gate(self.gates, "master")

    def commit(self, job_id, attempt_ids):
        Path(self.gates, "committed").write_text(" ".join(attempt_ids))
        pass_gate(self.gates, "commit")

    def abort(self, job_id):
        pass_gate(self.gates, "abort")


class GatedCount(Job):
    reducers = REDUCES

    def map(self, offset, line):
        self.count("lines")
        for word in line.split():
            yield word, 1

    def map_cleanup(self):
        pass_gate(self.gates, f"map{self.attempt.task}")

    def reduce_setup(self):
        pass_gate(self.gates, f"reduce{self.attempt.task}")

    def reduce(self, word, counts):
        yield word, sum(counts)

    def reduce_cleanup(self):
        pass_gate(self.gates, f"written{self.attempt.task}")
