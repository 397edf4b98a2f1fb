"""A task's input files, read through the job's formats, and counted."""

import io
import logging
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from typing import BinaryIO

from howdah.common.compression import Damaged
from howdah.common.errors import InvalidRequest
from howdah.common.settings.tables import BAD_RECORDS_MAX
from howdah.mapreduce.counters import BAD_RECORDS, INPUT_BYTES, file_system_bytes
from howdah.mapreduce.formats.base import ENDLESS, Chunk, Malformed, Piece, Source
from howdah.mapreduce.task.attempt import Attempt

log = logging.getLogger(__name__)

_SMALL_FILE_BYTES = 128 * 1024
_SMALL_FILES_AT_ONCE = 128


def read_pieces(
    attempt: Attempt, pieces: Sequence[Piece]
) -> Iterator[tuple[Piece, Iterator[tuple[Chunk, int, int]]]]:
    """For each piece: every chunk that has records, and where its first and its last are."""
    if isinstance(source := attempt.job.input_format, Source):
        for piece in pieces:
            chunks = _with_records(attempt, piece, source.fetch(piece, attempt.config))
            yield piece, ((each, int(each.offsets[0]), int(each.offsets[-1])) for each in chunks)
    else:
        for piece, file in _open_pieces(attempt, pieces):
            yield piece, _read_chunks(attempt, file, piece)


def _open_pieces(attempt: Attempt, pieces: Sequence[Piece]) -> Iterator[tuple[Piece, BinaryIO]]:
    """Each file is at its piece's start, and stays open until the next is asked for."""
    for piece, file in _open_all(attempt, pieces):
        with file:
            file.seek(piece.start)
            yield piece, file
        attempt.progress.counters.add(INPUT_BYTES, piece.length)
        attempt.progress.counters.add(file_system_bytes(piece.uri, "read"), piece.length)


def _read_chunks(
    attempt: Attempt, file: BinaryIO, piece: Piece
) -> Iterator[tuple[Chunk, int, int]]:
    input_format = attempt.job.input_format
    codec = input_format.codec_of(piece.uri)
    content = codec.reading(file) if codec else file
    extent = Piece(piece.uri, 0, ENDLESS, ENDLESS) if codec else piece
    try:
        chunks = input_format.read_chunks(content, extent, attempt.config)
        for chunk in _with_records(attempt, piece, chunks):
            first, last = (file.tell() if codec else int(chunk.offsets[at]) for at in (0, -1))
            yield chunk, first, last
    except Damaged as damage:
        raise InvalidRequest(f"{piece.uri} cannot be read: {damage}") from None


def _with_records(attempt: Attempt, piece: Piece, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Counts malformed records. The ApplicationMaster holds all tasks' sum to the same limit."""
    counters = attempt.progress.counters
    for chunk in chunks:
        if isinstance(chunk, Malformed):
            counters.add(BAD_RECORDS)
            report = f"bad record in {piece.uri} at offset {chunk.offset}: {chunk.problem}"
            if counters[BAD_RECORDS] > (allowed := attempt.config[BAD_RECORDS_MAX]):
                raise InvalidRequest(
                    f"{report}\nThe job allows {allowed} bad records; "
                    f"to leave out up to N, add -D {BAD_RECORDS_MAX.key}=N"
                )
            log.warning("%s", report)
        elif len(chunk.offsets):
            yield chunk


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
        for some in batched(alike, _SMALL_FILES_AT_ONCE, strict=False):
            contents = fs.read_if_small(piece.uri for piece in some)
            for piece, content in zip(some, contents, strict=True):
                yield piece, fs.open(piece.uri, "rb") if content is None else io.BytesIO(content)
