"""The engine's splits and counters, to and from their messages."""

from collections.abc import Iterable

from howdah.common.fs_paths import encode_path
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.splits import Split
from howdah.proto import mapreduce_pb2 as pb

_INT64_MIN, _INT64_MAX = -(2**63), 2**63 - 1


def pack_split(split: Split) -> pb.Split:
    for piece in split.pieces:
        encode_path(piece.uri)  # Protobuf's own error would not name the file.
    pieces = [pb.Piece(**piece._asdict()) for piece in split.pieces]
    return pb.Split(pieces=pieces, nodes=split.nodes, racks=split.racks, input=split.input)


def unpack_split(split: pb.Split) -> Split:
    pieces = (Piece(each.uri, each.start, each.length, each.file_size) for each in split.pieces)
    return Split(tuple(pieces), tuple(split.nodes), tuple(split.racks), split.input)


def pack_counters(rows: Iterable[tuple[str, str, int]]) -> list[pb.Counter]:
    """A counter stops at the ends of a 64-bit integer."""
    return [
        pb.Counter(group=group, name=name, value=min(max(value, _INT64_MIN), _INT64_MAX))
        for group, name, value in rows
    ]


def unpack_counters(counters: Iterable[pb.Counter]) -> list[tuple[str, str, int]]:
    return [(counter.group, counter.name, counter.value) for counter in counters]
