"""Mappers chained before and after the reducer."""

from collections.abc import Callable
from functools import partial
from itertools import chain, starmap
from typing import Any

from howdah.mapreduce.job import Job, Pairs, refusing_tuples

type Method = Callable[[Any, Any, Any], Pairs]


def chained(first: Method, *mappers: Method) -> Method:
    """One method, in which each mapper takes what the one before it yields.

    `map = chained(parse, clean)` and `reduce = chained(total, keep_large)`
    """
    head, mappers = refusing_tuples(first), tuple(map(refusing_tuples, mappers))

    def method(self: Any, key: Any, value: Any) -> Pairs:
        return _through(mappers, self, head(self, key, value))

    method.later_mappers = (*_later_mappers(first), *mappers)  # type: ignore[attr-defined]
    method.__wrapped__ = first  # type: ignore[attr-defined]  # Which is what reads the values.
    return method


def as_if_from(method: Callable[..., Pairs], job: Job, pairs: Pairs) -> Pairs:
    """For what setup and cleanup yield, which goes where the first of a chain's output does."""
    return _through(_later_mappers(method), job, pairs)


def _later_mappers(method: Callable[..., Pairs]) -> tuple[Method, ...]:
    return getattr(method, "later_mappers", ())


def _through(mappers: tuple[Method, ...], job: Job, pairs: Pairs) -> Pairs:
    for mapper in mappers:
        pairs = chain.from_iterable(filter(None, starmap(partial(mapper, job), pairs or ())))
    return pairs
