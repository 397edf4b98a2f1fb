"""For `map_batch`: what Arrow's own functions lack. Importing this loads Arrow and numpy."""

import numpy as np
import pyarrow as pa

from howdah.mapreduce.shuffle.binary import Vector, from_parts, parts_of


def words(texts: pa.Array) -> pa.Array:
    """The words of all these strings, in order, parted by ASCII white space as in `bytes.split`.

    Arrow's split is slower, and gives an empty word for space at either end of a string.
    """
    offsets, data = parts_of(texts.drop_null().cast(pa.string()))
    is_letter = (data != ord(" ")) & (data - ord("\t") > ord("\r") - ord("\t"))  # Bytes wrap round.
    follows_gap = np.empty(len(data) + 1, np.bool_)
    np.logical_not(is_letter, out=follows_gap[1:])
    follows_gap[offsets] = True
    # One pass drops the spaces, and carries each letter's mark along in its high byte.
    marked = (follows_gap[:-1].astype("<u2") << 8 | data).compress(is_letter)
    starts = np.flatnonzero(marked > 0xFF)
    return from_parts(np.append(starts, len(marked)), marked.astype(np.uint8), pa.string())


def fields(lines: pa.Array, separator: str, count: int) -> list[pa.Array]:
    """The `count` columns of these lines, parted at an ASCII character that nothing can quote.

    Blank lines are left out. Any other line with more fields or fewer is a ValueError.
    """
    if len(separator) != 1 or not separator.isascii() or count < 2:
        raise ValueError("fields takes one ASCII character, and a count of at least 2")
    lines = lines.cast(pa.string())
    offsets, data = parts_of(lines)
    cuts = _cuts(offsets, marks := np.flatnonzero(data == ord(separator)), count - 1)
    if cuts is None:
        is_odd = np.diff(marks.searchsorted(offsets)) != count - 1
        for line in lines.filter(is_odd).drop_null().view(pa.binary()).to_pylist():
            if line.strip():
                shown = line[:80].decode(errors="replace")
                raise ValueError(f"a line must have {count} fields at {separator!r}, not {shown!r}")
        return fields(lines.filter(~is_odd), separator, count)
    # The same bytes as strings that are in turn a field and a separator.
    width = 2 * count - 1
    bounds = np.full(len(lines) * width + 1, len(data), np.int32)
    rows = bounds[:-1].reshape(-1, width)
    rows[:, 0], rows[:, 1::2], rows[:, 2::2] = offsets[:-1], cuts, cuts + 1
    pieces = from_parts(bounds, data, pa.string())
    return [pieces.take(np.arange(first, len(pieces), width)) for first in range(0, width, 2)]


def _cuts(offsets: Vector, marks: Vector, each: int) -> Vector | None:
    """A row of the marks for each line, if every line has so many."""
    if len(marks) != (len(offsets) - 1) * each:
        return None
    cuts = marks.reshape(-1, each)
    return cuts if ((cuts[:, 0] >= offsets[:-1]) & (cuts[:, -1] < offsets[1:])).all() else None
