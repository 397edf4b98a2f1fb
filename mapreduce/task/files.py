"""A task's input files, read through the job's formats, and counted."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import BinaryIO

from howdah.client.hdfs.base import checked
from howdah.common.compression import Damaged
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.mapreduce.counters import INPUT_BYTES, file_system_bytes
from howdah.mapreduce.formats.base import ENDLESS, Chunk, InputFormat, Piece
from howdah.mapreduce.task.attempt import Attempt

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


def read_chunks(
    input_format: InputFormat, file: BinaryIO, piece: Piece, config: Config
) -> Iterator[tuple[Chunk, int, int]]:
    """Each chunk that has records, and where in the file its first and its last are."""
    codec = input_format.codec_of(piece.uri)
    content = codec.reading(file) if codec else file
    extent = Piece(piece.uri, 0, ENDLESS, ENDLESS) if codec else piece
    try:
        for chunk in input_format.read_chunks(content, extent, config):
            if len(chunk.offsets):
                first, last = (file.tell() if codec else int(chunk.offsets[at]) for at in (0, -1))
                yield chunk, first, last
    except Damaged as damage:
        raise InvalidRequest(f"{piece.uri} cannot be read: {damage}") from None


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
