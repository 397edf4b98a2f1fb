"""`-reducer aggregate`: a line `Type:id<TAB>value` says how to reduce the values of its id."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import reduce as fold
from operator import add
from typing import NamedTuple

from howdah.mapreduce.shuffle.columns import BadRecord

type Values = Iterable[bytes]


class _Aggregator(NamedTuple):
    shrink: Callable[[Values], Values]  # To fewer values that give the same report.
    report: Callable[[Values], bytes]


def combine(key: bytes, values: Values) -> Iterator[tuple[bytes, bytes]]:
    try:
        return ((key, value) for value in _aggregator(key).shrink(values))
    except ValueError as error:
        raise BadRecord(f"-reducer aggregate: {error}") from None


def reduce(key: bytes, values: Values) -> list[tuple[bytes, bytes]]:
    try:
        return [(key.partition(b":")[2], _aggregator(key).report(values))]
    except ValueError as error:
        raise BadRecord(f"-reducer aggregate: {error}") from None


def java_double(number: float) -> bytes:
    """As `Double.toString` writes it."""
    if not math.isfinite(number):
        return str(Decimal(number)).encode()
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number).encode()
    digits, exponent = f"{Decimal(repr(number)).normalize():E}".split("E")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}".encode()


def _aggregator(key: bytes) -> _Aggregator:
    kind, colon, _ = key.partition(b":")
    if not colon or (aggregator := _BY_LOWER_CASE.get(kind.lower())) is None:
        raise ValueError(f"a key is Type:id, where Type is one of {', '.join(_AGGREGATORS)}")
    return aggregator


def _folding(report: Callable[[Values], bytes]) -> _Aggregator:
    return _Aggregator(lambda values: [report(values)], report)


def _tally(values: Values) -> Counter[bytes]:
    """A value is an item, or an item, a tab and how often it was seen."""
    counts: Counter[bytes] = Counter()
    for value, repeats in Counter(values).items():
        item, tab, count = value.rpartition(b"\t")
        counts[item if tab else value] += repeats * (int(count) if tab else 1)
    return counts


def _histogram(values: Values) -> bytes:
    counts = sorted(_tally(values).values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(fold(add, ((count - mean) ** 2 for count in counts)) / len(counts))
    wholes = (len(counts), counts[0], counts[len(counts) // 2], counts[-1])
    return b"%d\t%d\t%d\t%d\t%b\t%b" % (*wholes, java_double(mean), java_double(deviation))


_AGGREGATORS = {
    "LongValueSum": _folding(lambda values: b"%d" % sum(map(int, values))),
    "LongValueMax": _folding(lambda values: b"%d" % max(map(int, values))),
    "LongValueMin": _folding(lambda values: b"%d" % min(map(int, values))),
    # One by one, as Java adds: `sum` rounds otherwise.
    "DoubleValueSum": _folding(lambda values: java_double(fold(add, map(float, values), 0.0))),
    "StringValueMax": _folding(max),
    "StringValueMin": _folding(min),
    "UniqValueCount": _Aggregator(set, lambda values: b"%d" % len(set(values))),
    "ValueHistogram": _Aggregator(
        lambda values: [b"%b\t%d" % pair for pair in _tally(values).items()], _histogram
    ),
}
_BY_LOWER_CASE = {name.lower().encode(): each for name, each in _AGGREGATORS.items()}
