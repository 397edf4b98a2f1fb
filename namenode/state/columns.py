"""Whole-column work on typed arrays, in numpy."""

from array import array
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]
#: Up to this many rows, a plain loop costs less than numpy's calls.
FEW_ROWS = 32


def view(column: array[int]) -> Column:
    """The same memory, for numpy. The column cannot grow until the view is dropped."""
    return np.frombuffer(column, dtype=column.typecode)


def unsigned(numbers: Collection[int]) -> Column:
    return np.fromiter(numbers, np.uint64, len(numbers))


def total(values: Column) -> int:
    """Exact, even past 64 bits."""
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())
