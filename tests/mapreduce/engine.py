"""Runs a whole job through the real tasks, one after the other in this process."""

import pickle
import tempfile
from pathlib import Path
from typing import NamedTuple

from howdah.common.config import Config
from howdah.mapreduce import InputFormat, OutputFormat, Writer
from howdah.mapreduce.counters import Counters
from howdah.mapreduce.job import check_job
from howdah.testing.jobs import DiskOutputs, run_tasks

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"


class PickleInput(InputFormat):
    def read(self, file, piece, config):
        return pickle.load(file)


class PickleOutput(OutputFormat):
    def writer(self, file, config):
        return PickleWriter(file)


class PickleWriter(Writer):
    def __init__(self, file):
        super().__init__(file)
        self.pairs = []

    def write(self, key, value):
        self.pairs.append((key, value))

    def finish(self):
        pickle.dump(self.pairs, self.file)


class Result(NamedTuple):
    files: dict
    counters: Counters

    @property
    def text(self):
        return b"".join(self.files.values())

    @property
    def parts(self):
        return [pickle.loads(content) for content in self.files.values()]

    @property
    def pairs(self):
        return [pair for part in self.parts for pair in part]


def run_paths(job, paths, folder, *, memory=2**30, slots=3, settings=None, outputs=DiskOutputs):
    check_job(job)
    config = Config({}, folder).override(settings or {})
    options = {"memory_bytes": memory, "slots": slots, "map_outputs": outputs}
    return run_tasks(job, map(str, paths), config, folder, **options)


def run(job, *contents, **options):
    """Each of `contents` is a file: its bytes, or pairs for `PickleInput`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [folder / f"in{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content))
        counters = run_paths(job, paths, folder, **options)
        files = {path.name: path.read_bytes() for path in sorted(folder.glob("out/*"))}
        return Result(files, counters)
