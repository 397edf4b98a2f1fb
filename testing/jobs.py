"""Runs a job on lists, in this process, through the tasks and the shuffle that a cluster runs."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any, BinaryIO

from howdah.client.hdfs.uris import FileSystems
from howdah.client.yarn.outputs import OutputLost, Partition, open_partition, write_output
from howdah.common.config import Config
from howdah.common.settings.job import NAMED_INPUTS, REDUCERS, SPLIT_BYTES_MAX, SPLIT_BYTES_MIN
from howdah.mapreduce import InputFormat, Job, OutputFormat, Writer
from howdah.mapreduce.counters import Counters
from howdah.mapreduce.formats.typed import TypedInput, TypedOutput
from howdah.mapreduce.inputs import check_names, for_input, variant
from howdah.mapreduce.job import check_job
from howdah.mapreduce.shuffle.columns import to_column
from howdah.mapreduce.splits import count_reducers, plan_splits
from howdah.mapreduce.task.attempt import Attempt, MapOutputs, Progress, TaskFailed
from howdah.mapreduce.task.mapping import run_map
from howdah.mapreduce.task.reducing import run_reduce
from howdah.mapreduce.task.sampling import sample_boundaries

__all__ = [
    "DiskOutputs",
    "Result",
    "TaskFailed",
    "run_job",
    "run_mapper",
    "run_reducer",
    "run_tasks",
]

type Pair = tuple[Any, Any]
#: Pairs for the mapper; or a file for the job's input format, as its lines, text or bytes.
type Input = Iterable[Pair] | Iterable[str] | str | bytes

_SLOTS = 3  # Several splits show up a job that takes one task to see all of the input.
_MEMORY_BYTES = 1024**3
_MAP_METHODS = ("map", "map_batch", "map_setup", "map_cleanup")


class Result(list[Pair]):
    """A job's records, part after part."""

    parts: list[list[Pair]]
    #: What the job passed to `write`, by name.
    outputs: dict[str, list[Pair]]
    #: By group, then by name.
    counters: dict[str, dict[str, int]]


def run_job(
    job: type[Job],
    records: Input | Mapping[str, Input],
    *,
    reducers: int | None = None,
    params: Mapping[str, object] | None = None,
) -> Result:
    """Takes a dictionary for a job with named inputs. Raises `TaskFailed` if the job does."""
    check_job(job)
    named = records if isinstance(records, Mapping) else {"": records}
    if job.inputs or "" not in named:
        check_names(job, dict.fromkeys(named, True))
    with tempfile.TemporaryDirectory(prefix="howdah-test-") as temporary:
        folder = Path(temporary)
        paths = {name: folder / (f"input-{name}" if name else "input") for name in named}
        formats = {
            name: _store(named[name], paths[name]) or for_input(job, name).input_format
            for name in job.inputs or named
        }
        settings = {
            SPLIT_BYTES_MAX.key: sum(path.stat().st_size for path in paths.values()) // _SLOTS + 1,
            NAMED_INPUTS.key: json.dumps({name: [str(path)] for name, path in paths.items()}),
            **({} if reducers is None else {REDUCERS.key: reducers}),
        }
        parts, outputs = _Kept(), _Kept()
        tested = variant(
            job,
            **({"inputs": formats} if job.inputs else {"input_format": formats[""]}),
            output_format=parts,
            outputs=dict.fromkeys(job.outputs, outputs),
        )
        config = Config({}, folder).override(settings).override(params or {})
        counters = run_tasks(tested, map(str, paths.values()), config, folder)
    return _result(parts, outputs, counters)


def run_mapper(
    job: type[Job],
    records: Input,
    *,
    input_name: str = "",
    params: Mapping[str, object] | None = None,
) -> Result:
    """What one map task yields, in that order, with its setup and cleanup but no combiner."""
    mapper = variant(for_input(job, input_name), inputs={})
    one_split = {SPLIT_BYTES_MAX.key: _MEMORY_BYTES, SPLIT_BYTES_MIN.key: _MEMORY_BYTES}
    return run_job(mapper, records, reducers=0, params={**one_split, **(params or {})})


def run_reducer(
    job: type[Job], records: Iterable[Pair], *, params: Mapping[str, object] | None = None
) -> Result:
    """What one reduce task yields, had the mappers yielded these. No combiner runs."""
    identities = {method: getattr(Job, method) for method in (*_MAP_METHODS, "combine")}
    return run_job(variant(job, inputs={}, **identities), records, reducers=1, params=params)


class DiskOutputs:
    """One reducer's share of the maps' output. The last map's comes first, as it may."""

    def __init__(self, folder: Path, maps: int, partition: int) -> None:
        self.folder, self.partition = folder, partition
        self.left = list(range(maps))

    def __iter__(self) -> Iterator[tuple[int, Partition]]:
        while self.left:
            number = self.left.pop()
            with open_partition(self.folder, f"map{number}", self.partition) as partition:
                yield number, partition

    def failed(self, map_number: int, error: OutputLost) -> None:
        raise error


def run_tasks(
    job: type[Job],
    paths: Iterable[str],
    config: Config,
    folder: Path,
    *,
    memory_bytes: int = _MEMORY_BYTES,
    slots: int = _SLOTS,
    map_outputs: Callable[[Path, int, int], MapOutputs] = DiskOutputs,
) -> Counters:
    """One after the other, on local files. They write to `out` in the folder."""
    systems = FileSystems(config, local=True)
    splits = plan_splits(job, paths, config, systems, slots)
    reducers = count_reducers(job, config, splits, slots)
    out, progresses = f"file:{folder}/out", []

    def attempt(task: int) -> Attempt:
        progresses.append(progress := Progress())
        return Attempt(job, config, systems, task, reducers, memory_bytes, folder, out, progress)

    boundaries = sample_boundaries(attempt(0), splits) if job.total_order and reducers > 1 else []
    for number, split in enumerate(splits):
        if reducers:
            with write_output(folder, f"map{number}") as output:
                run_map(attempt(number), split, output, boundaries)
        else:
            run_map(attempt(number), split, None)
    for number in range(reducers):
        run_reduce(attempt(number), map_outputs(folder, len(splits), number), len(splits))
    return Counters(row for progress in progresses for row in progress.counters)


def _store(records: Input, path: Path) -> InputFormat | None:
    """The format that reads the file back, unless it is for the job's own."""
    items: Sequence[Any] = records if isinstance(records, str | bytes) else list(records)
    if isinstance(items, list) and all(isinstance(item, str) for item in items):
        items = "".join(f"{line}\n" for line in items)
    if isinstance(items, str | bytes):
        path.write_bytes(
            items.encode(errors="surrogateescape") if isinstance(items, str) else items
        )
        return None
    with path.open("wb") as file:
        writer, step = TypedOutput().writer(file, Config({})), ceil(len(items) / _SLOTS)
        for start in range(0, len(items), step):
            keys, values = zip(*items[start : start + step], strict=True)
            writer.write_columns(to_column(keys), to_column(values))
    return TypedInput()


class _Kept(OutputFormat):
    """Keeps each file's records in a list."""

    def __init__(self) -> None:
        self.files: dict[str, list[Pair]] = {}

    def file_name(self, part: str) -> str:
        self._newest = self.files[part] = []
        return part

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        return _Keeper(file, self._newest)


class _Keeper(Writer):
    def __init__(self, file: BinaryIO, pairs: list[Pair]) -> None:
        super().__init__(file)
        self._pairs = pairs

    def write(self, key: Any, value: Any) -> None:
        self._pairs.append((key, value))


def _result(parts: _Kept, outputs: _Kept, counters: Counters) -> Result:
    result = Result(pair for part in parts.files.values() for pair in part)
    result.parts, result.outputs, result.counters = list(parts.files.values()), {}, {}
    for file, pairs in outputs.files.items():
        result.outputs.setdefault(file.rsplit("-", 2)[0], []).extend(pairs)
    for group, name, amount in counters:
        result.counters.setdefault(group, {})[name] = amount
    return result
