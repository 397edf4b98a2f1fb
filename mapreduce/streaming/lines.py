"""Cuts what a command writes into lines, and those into keys and values."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from howdah.common.errors import LimitExceeded
from howdah.common.settings.job import LINE_BYTES_MAX
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.streaming.fields import Separators, Spans

_BATCH_BYTES = 256 * 1024  # With the arrays made for its lines, this fits a core's cache.


def ended_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """One command's output with LF after each line, for LF, CR, CRLF or nothing."""
    follows_cr, is_ended = False, True
    for block in blocks:
        block, follows_cr = block.removeprefix(b"\n" * follows_cr), block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if block:
            is_ended = block.endswith(b"\n")
            yield block
    if not is_ended:
        yield b"\n"


def whole_lines(blocks: Iterable[bytes], line_bytes_max: int) -> Iterator[pa.Array]:
    """Columns of lines, from the `ended_lines` of any number of commands."""
    held = bytearray()
    whole_bytes = 0  # Of what is held.
    for block in blocks:
        if end := block.rfind(b"\n") + 1:
            whole_bytes = len(held) + end
        held += block
        if len(held) - whole_bytes > line_bytes_max:
            raise LimitExceeded(
                f"the command wrote a line of over {line_bytes_max} bytes; "
                f"if it meant to, raise {LINE_BYTES_MAX.key}"
            )
        if whole_bytes >= _BATCH_BYTES:
            yield _column(held)
            held, whole_bytes = held[whole_bytes:], 0
    if held:
        yield _column(held)


def split_lines(lines: pa.Array, separator: bytes, key_fields: int) -> tuple[pa.Array, pa.Array]:
    """The keys and the values. A line with too few fields is all key."""
    data, starts, ends = Spans.of(lines)
    ends = ends - 1
    key_ends = Separators(Spans(data, starts, ends), separator, len(separator)).nth(key_fields)
    value_starts = np.minimum(key_ends + len(separator), ends)
    return Spans(data, starts, key_ends).column(), Spans(data, value_starts, ends).column()


def _column(text: bytearray) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    offsets = np.zeros(len(ends) + 1, np.int32)
    np.add(ends, 1, out=offsets[1:], casting="unsafe")
    return binary.from_parts(offsets, text, pa.binary())
