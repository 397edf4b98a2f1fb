"""A task's input and output files, read and written through the job's formats, and counted."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import BinaryIO

from howdah.client.hdfs.base import checked
from howdah.mapreduce.counters import INPUT_BYTES, OUTPUT_BYTES, file_system_bytes
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.task.attempt import Attempt
from howdah.mapreduce.task.collecting import Columns

_SMALL_FILE_BYTES = 128 * 1024
_SMALL_FILES_AT_ONCE = 128


def open_pieces(attempt: Attempt, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, BinaryIO]]:
    """Each file is at its piece's start, and stays open until the next is asked for."""
    for piece, file in _open_all(attempt, pieces):
        with file:
            file.seek(piece.start)
            yield piece, file
        attempt.progress.counters.add(INPUT_BYTES, piece.length)
        attempt.progress.counters.add(file_system_bytes(piece.uri, "read"), piece.length)


def write_part(attempt: Attempt, phase: str, batches: Iterable[Columns]) -> int:
    """Writes `part-m-NNNNN` or `part-r-NNNNN`, and gives the number of records."""
    output_format = attempt.job.output_format
    name = output_format.file_name(f"part-{phase}-{attempt.task:05d}")
    if name is None:
        return sum(len(keys) for keys, _ in batches)
    fs, folder = attempt.file_systems.resolve(attempt.output_folder)
    records = 0
    with fs.open(f"{folder}/{name}", "wb") as file:
        writer = output_format.writer(file, attempt.config)
        for keys, values in batches:
            writer.write_columns(keys, values)
            records += len(keys)
            attempt.progress.tick()
        writer.finish()
        attempt.progress.counters.add(OUTPUT_BYTES, file.tell())
        attempt.progress.counters.add(file_system_bytes(fs.uri, "written"), file.tell())
    return records


def _open_all(attempt: Attempt, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, BinaryIO]]:
    """Small files come many to a call."""
    holding = attempt.file_systems.holding
    kinds = groupby(
        pieces, lambda piece: (holding(piece.uri), piece.file_size <= _SMALL_FILE_BYTES)
    )
    for (fs, are_small), alike in kinds:
        if not are_small:
            yield from ((piece, fs.open(piece.uri, "rb")) for piece in alike)
            continue
        while some := list(islice(alike, _SMALL_FILES_AT_ONCE)):
            contents = checked(fs.read_many(piece.uri for piece in some))
            yield from zip(some, map(io.BytesIO, contents), strict=True)
