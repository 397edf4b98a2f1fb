"""Runs a whole job through the real tasks, one after the other in this process."""

import pickle
import tempfile
from pathlib import Path
from typing import NamedTuple

from howdah.client.hdfs.uris import FileSystems
from howdah.client.yarn.outputs import open_partition, write_output
from howdah.common.config import Config
from howdah.mapreduce import InputFormat, OutputFormat, Writer
from howdah.mapreduce.counters import Counters
from howdah.mapreduce.splits import count_reducers, plan_splits
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.mapreduce.task.mapping import run_map
from howdah.mapreduce.task.reducing import run_reduce
from howdah.mapreduce.task.sampling import sample_boundaries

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


class DiskOutputs:
    """Gives the last map's output first, as a cluster might."""

    def __init__(self, folder, maps, partition):
        self.folder, self.partition = folder, partition
        self.left = list(range(maps))

    def __iter__(self):
        while self.left:
            number = self.left.pop()
            with open_partition(self.folder, f"map{number}", self.partition) as partition:
                yield number, partition

    def failed(self, map_number, error):
        raise error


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
    config = Config({}, folder).override(settings or {})
    file_systems = FileSystems(config, local=True)
    splits = plan_splits(job, map(str, paths), config, file_systems, slots)
    reducers = count_reducers(job, config, splits, slots)
    attempts = []

    def attempt(task):
        out = f"file:{folder}/out"
        attempts.append(
            Attempt(job, config, file_systems, task, reducers, memory, folder, out, Progress())
        )
        return attempts[-1]

    is_sampled = job.total_order and reducers > 1
    boundaries = sample_boundaries(attempt(0), splits) if is_sampled else []
    for number, split in enumerate(splits):
        if reducers:
            with write_output(folder, f"map{number}") as output:
                run_map(attempt(number), split, output, boundaries)
        else:
            run_map(attempt(number), split, None)
    for number in range(reducers):
        run_reduce(attempt(number), outputs(folder, len(splits), number), len(splits))
    return Counters(row for each in attempts for row in each.progress.counters)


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
