"""Mappers chained before and after the reducer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import chain, starmap
from typing import Any, TypeAlias

from howdah.mapreduce.job import Pairs

Method: TypeAlias = Callable[[Any, Any, Any], Pairs]


def chained(first: Method, *mappers: Method) -> Method:
    """One method, in which each mapper takes what the one before it yields.

    `map = chained(parse, clean)` and `reduce = chained(total, keep_large)`
    """

    def method(self: Any, key: Any, value: Any) -> Pairs:
        pairs = first(self, key, value)
        for mapper in mappers:
            pairs = chain.from_iterable(filter(None, starmap(partial(mapper, self), pairs or ())))
        return pairs

    return method
