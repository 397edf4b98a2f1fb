"""Finds a job's input files, and divides them into splits that keep every core equally busy."""

import errno
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from math import ceil
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, NamedTuple

from howdah.client.hdfs.base import BaseFileSystem, checked
from howdah.client.hdfs.status import BlockLocation, FileStatus
from howdah.common.errors import InvalidRequest, LimitExceeded, os_error
from howdah.common.settings.job import (
    INPUT_RECURSIVE,
    MAPS,
    NAMED_INPUTS,
    REDUCERS,
    REDUCERS_MAX,
    SPLIT_BYTES_MAX,
    SPLIT_BYTES_MIN,
)
from howdah.mapreduce.formats.base import InputFormat, Piece, Source
from howdah.mapreduce.job import Job, overrides
from howdah.mapreduce.joins import BroadcastJoin, MergeJoin, ReduceJoin

if TYPE_CHECKING:
    from howdah.client.hdfs.uris import FileSystems
    from howdah.common.config import Config

SPLITS_MAX = 100_000  # With the reducers, as many containers as an application may wait for.
_OPEN_COST_BYTES = 16 * 1024  # Opening a file takes as long as mapping this much.
_REDUCER_BYTES = 192 * 1024**2  # What a reducer in a usual container sorts without spilling.
_PLACES_MAX = 3
_HADOOPS_MAPS = 2  # Its default.
_HADOOPS_SLACK = 1.1  # A file's last split may be this many times the others.


class Split(NamedTuple):
    """One map task's input: a part of a large file, or many small ones."""

    pieces: tuple[Piece, ...]
    nodes: tuple[str, ...] = ()  # Those that hold the most of it.
    racks: tuple[str, ...] = ()
    input: str = ""  # Which of the job's `inputs` it is of.

    @property
    def size(self) -> int:
        return sum(piece.length for piece in self.pieces)


class InputFile(NamedTuple):
    uri: str
    size: int
    block_size: int
    blocks: list[BlockLocation]


def list_inputs(
    patterns: Iterable[str], config: Config, file_systems: FileSystems
) -> list[tuple[BaseFileSystem, FileStatus]]:
    """The files that these paths, folders and globs stand for. Each must match something."""
    found = []
    for pattern in patterns:
        fs, path = file_systems.resolve(pattern)
        literal = fs.stat_or_none(path)
        matches = [literal] if literal else fs.glob(path)
        if not matches:
            raise os_error(errno.ENOENT, fs.qualify(path), "Input path does not exist")
        for match in matches if literal else filter(_is_visible, matches):
            found += [(fs, status) for status in _files(fs, match, config[INPUT_RECURSIVE])]
    return found


def plan_splits(
    job: type[Job], patterns: Iterable[str], config: Config, file_systems: FileSystems, slots: int
) -> list[Split]:
    """`slots` is how many tasks can run at once. Input without a byte gives one empty split."""
    if isinstance(job.input_format, Source):
        planned = job.input_format.plan(file_systems, slots)
        return [Split(tuple(pieces)) for pieces in planned] or [Split(())]
    if not job.inputs:
        return _plan(job.input_format, patterns, config, file_systems, slots) or [Split(())]
    names = list(job.inputs)
    if issubclass(job, MergeJoin):
        return _pairs_of_files(names, config, file_systems) or [Split((), input=names[0])]
    if issubclass(job, BroadcastJoin):
        del names[1]  # Every map reads it.
    if issubclass(job, ReduceJoin):
        names.reverse()  # Values reach a reducer in the order of their splits.
    splits = [
        split._replace(input=name)
        for name in names
        for split in _plan(
            job.inputs[name], config[NAMED_INPUTS][name], config, file_systems, slots
        )
    ]
    return splits or [Split((), input=names[0])]


def whole_files(name: str, config: Config, file_systems: FileSystems) -> list[Piece]:
    """The files of one of a job's `inputs`."""
    found = list_inputs(config[NAMED_INPUTS][name], config, file_systems)
    return [Piece(fs.qualify(status.path), 0, status.size, status.size) for fs, status in found]


def can_cut(input_format: InputFormat, uri: str) -> bool:
    return input_format.is_splittable(uri) and not input_format.codec_of(uri)


def _pairs_of_files(names: list[str], config: Config, file_systems: FileSystems) -> list[Split]:
    """A split for each file of the first input. Its map finds the file's partner."""
    lefts, rights = (whole_files(name, config, file_systems) for name in names)
    if len(lefts) != len(rights):
        raise InvalidRequest(
            f"a merge join needs inputs that are partitioned alike, but {names[0]} has "
            f"{len(lefts)} files and {names[1]} has {len(rights)}; use a ReduceJoin"
        )
    return [Split((piece,), input=names[0]) for piece in lefts]


def _plan(
    input_format: InputFormat,
    patterns: Iterable[str],
    config: Config,
    file_systems: FileSystems,
    slots: int,
) -> list[Split]:
    found = list_inputs(patterns, config, file_systems)
    located = _locate([each for each in found if each[1].size or input_format.reads_empty_files])
    blocks = {file.uri: file.blocks for file in located}
    as_hadoop = partial(_hadoops_pieces, input_format, config, sum(file.size for file in located))
    splits: list[Split] = []
    files = []
    for file in located:
        whole = Piece(file.uri, 0, file.size, file.size)
        open_file = partial(file_systems.holding(file.uri).open, file.uri, "rb")
        pieces = input_format.cut(whole, open_file, config)
        if pieces is None and config[MAPS]:
            pieces = as_hadoop(file)
        if pieces is None:
            files.append(file)
            continue
        splits += (_placed([piece], blocks) for piece in islice(pieces, SPLITS_MAX + 1))
        if len(splits) > SPLITS_MAX:
            raise LimitExceeded(f"a job has at most {SPLITS_MAX} splits; give each map more")
    work_bytes = sum(file.size + _OPEN_COST_BYTES for file in files)
    bytes_max = config[SPLIT_BYTES_MAX]
    if sum(file.size for file in files) > SPLITS_MAX * bytes_max:
        raise LimitExceeded(f"a job has at most {SPLITS_MAX} splits; raise {SPLIT_BYTES_MAX.key}")
    # Whole waves of equal splits, so that no core idles while the last ones run.
    count = slots * ceil(work_bytes / (slots * bytes_max))
    target_bytes = min(max(ceil(work_bytes / max(count, 1)), config[SPLIT_BYTES_MIN]), bytes_max)

    def may_cut(file: InputFile) -> bool:
        if input_format.cuts_sparingly:
            return next(as_hadoop(file)).length < file.size
        return can_cut(input_format, file.uri)

    return splits + [_placed(pieces, blocks) for pieces in _cut(files, may_cut, target_bytes)]


def _hadoops_pieces(
    input_format: InputFormat, config: Config, total_bytes: int, file: InputFile
) -> Iterator[Piece]:
    """Our own bounds on a split's size hold here only if the user has set them."""
    size = max(min(total_bytes // (config[MAPS] or _HADOOPS_MAPS), file.block_size), 1)
    if SPLIT_BYTES_MIN in config:
        size = max(size, config[SPLIT_BYTES_MIN])
    if SPLIT_BYTES_MAX in config:
        size = min(size, config[SPLIT_BYTES_MAX])
    start = 0
    while file.size - start > size * _HADOOPS_SLACK and can_cut(input_format, file.uri):
        yield Piece(file.uri, start, size, file.size)
        start += size
    yield Piece(file.uri, start, file.size - start, file.size)


def count_reducers(job: type[Job], config: Config, splits: Sequence[Split], slots: int) -> int:
    """The user's choice, or else the job's, with `auto` worked out."""
    chosen = job.reducers
    if REDUCERS in config:
        chosen = "auto" if (given := config[REDUCERS]) is None else given
    if chosen == 0 and issubclass(job, ReduceJoin):
        raise InvalidRequest(f"{job.__name__} is a ReduceJoin, so it needs at least one reducer")
    if isinstance(chosen, int):
        return chosen
    shrinks = job.aggregate or overrides(job, "combine")
    shuffled_bytes = sum(split.size for split in splits) / (8 if shrinks else 1)
    waves = max(ceil(shuffled_bytes / (slots * _REDUCER_BYTES)), 1)
    return min(slots * waves if waves > 1 else min(slots, len(splits)), REDUCERS_MAX)


def _is_visible(status: FileStatus) -> bool:
    return not status.name.startswith(("_", "."))


def _files(fs: BaseFileSystem, status: FileStatus, recursive: bool) -> Iterator[FileStatus]:
    if not status.is_dir:
        yield status
        return
    for entry in filter(_is_visible, fs.listdir(status.path)):
        if entry.is_dir and not recursive:
            raise InvalidRequest(
                f"Not a file: {fs.qualify(entry.path)}; "
                f"to read folders inside the input, add -D {INPUT_RECURSIVE.key}=true"
            )
        yield from _files(fs, entry, recursive)


def _locate(found: list[tuple[BaseFileSystem, FileStatus]]) -> list[InputFile]:
    files = []
    for fs, run in groupby(found, itemgetter(0)):
        statuses = [status for _, status in run]
        located = checked(fs.block_locations_many(status.path for status in statuses))
        files += [
            InputFile(fs.qualify(status.path), status.size, status.block_size, blocks)
            for status, blocks in zip(statuses, located, strict=True)
        ]
    return files


def _cut(
    files: list[InputFile], may_cut: Callable[[InputFile], bool], target_bytes: int
) -> Iterator[list[Piece]]:
    """Lays the files end to end, and cuts wherever a split is full and the file may be cut."""
    pieces: list[Piece] = []
    room = target_bytes
    for file in files:
        is_splittable = may_cut(file)
        if is_splittable and len({frozenset(block.nodes) for block in file.blocks}) > 1:
            yield from filter(None, [pieces])
            yield from ([piece] for piece in _within_blocks(file, target_bytes))
            pieces, room = [], target_bytes
            continue
        room -= _OPEN_COST_BYTES
        if not file.size:
            pieces.append(Piece(file.uri, 0, 0, 0))
        start = 0
        while start < file.size:
            if room <= 0:
                if pieces:
                    yield pieces
                pieces, room = [], target_bytes
            left = file.size - start
            length = min(left, room) if is_splittable else left
            pieces.append(Piece(file.uri, start, length, file.size))
            start += length
            room -= length
    if pieces:
        yield pieces


def _within_blocks(file: InputFile, target_bytes: int) -> Iterator[Piece]:
    """For a file whose blocks are on different nodes, so that no split has to cross the network."""
    for block in file.blocks:
        size = min(block.size, file.size - block.offset)
        count = ceil(size / target_bytes)
        for index in range(count):
            start, end = (size * cut // count for cut in (index, index + 1))
            yield Piece(file.uri, block.offset + start, end - start, file.size)


def _placed(pieces: list[Piece], blocks: dict[str, list[BlockLocation]]) -> Split:
    nodes: Counter[str] = Counter()
    racks: Counter[str] = Counter()
    for piece in pieces:
        in_file = blocks[piece.uri]
        first = max(bisect_right(in_file, piece.start, key=attrgetter("offset")) - 1, 0)
        last = bisect_left(in_file, piece.end, key=attrgetter("offset"))
        for block in in_file[first:last]:
            overlap = min(piece.end, block.offset + block.size) - max(piece.start, block.offset)
            nodes.update(dict.fromkeys(block.nodes, overlap))
            racks.update(dict.fromkeys(block.racks, overlap))
    return Split(tuple(pieces), _commonest(nodes), _commonest(racks))


def _commonest(sizes: Counter[str]) -> tuple[str, ...]:
    return tuple(name for name, _ in sizes.most_common(_PLACES_MAX))
