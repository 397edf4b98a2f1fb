"""Three ways to join two inputs by key. They take the same declarations."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any, Literal

from howdah.mapreduce.job import Job, Pairs, PairStream, overrides


class Join(Job):
    """Declare two `inputs`, the left and then the right. Their mappers yield the key to join on.

    Make the smaller one the right: it is the one that is held in memory.
    """

    #: Which records stay if they have no match. The missing side is None.
    how: Literal["inner", "left", "right", "outer"] = "inner"

    def join(self, key: Any, left: Any, right: Any, /) -> Pairs:
        """Called for each pair of values that have the same key."""
        return [(key, (left, right))]

    def pair_up(self, key: Any, lefts: Iterable[Any], rights: list[Any]) -> Iterator[Pairs]:
        """The calls of `join` for one key."""
        partners = rights or ([None] if self.how in ("left", "outer") else [])
        has_left = False
        for left in lefts:
            has_left = True
            for right in partners:
                yield self.join(key, left, right)
        if not has_left and self.how in ("right", "outer"):
            yield from (self.join(key, None, right) for right in rights)

    @classmethod
    def wrong_declaration(cls) -> str | None:
        if len(cls.inputs) != 2:
            return "a join declares two inputs, the left and then the right"
        if cls.how not in ("inner", "left", "right", "outer"):
            return f"how must be inner, left, right or outer, not {cls.how!r}"
        if cls.reducers == 0 and (cls.aggregate or overrides(cls, "reduce")):
            return "set reducers, or the joined records would never be reduced"
        return None


class ReduceJoin(Join):
    """For any inputs. Both are shuffled, and one key's right values are held at a time."""

    def reduce(self, key: Any, values: Iterable[Any], /) -> PairStream:
        """Values come in the order of the splits, where the right input's are first."""
        tagged, rights = iter(values), []
        lefts: Iterable[Any] = ()
        for is_left, value in tagged:
            if is_left:
                lefts = chain([value], map(itemgetter(1), tagged))
                break
            rights.append(value)
        return chain.from_iterable(filter(None, self.pair_up(key, lefts, rights)))

    @classmethod
    def wrong_declaration(cls) -> str | None:
        is_reordered = cls.sort_values is not False or cls.group_by is not None
        if is_reordered or cls.reduce is not ReduceJoin.reduce or overrides(cls, "combine"):
            return "the join is its reduce, so it takes no reduce, combine, group_by or sort_values"
        return super().wrong_declaration()


class BroadcastJoin(Join):
    """For a right input that fits in a task's memory. Every map reads it, with no shuffle."""

    reducers: int | Literal["auto"] = 0

    @classmethod
    def wrong_declaration(cls) -> str | None:
        if cls.how in ("right", "outer"):
            return f"no one map knows what is unmatched, so a {cls.how} join needs a ReduceJoin"
        return super().wrong_declaration()


class MergeJoin(Join):
    """For inputs that are partitioned alike and sorted by key. A map merges each pair of files."""

    reducers: int | Literal["auto"] = 0
    #: How keys were shared among the files: by a job's own hash, in ranges, or by a method like
    #: `partition`. Each map holds its keys to this, so that no match hides in another pair.
    partitioned_by: Literal["hash", "range"] | Callable[..., int] = "hash"

    @classmethod
    def wrong_declaration(cls) -> str | None:
        if cls.partitioned_by not in ("hash", "range") and not callable(cls.partitioned_by):
            return f'partitioned_by must be "hash", "range" or a method, not {cls.partitioned_by!r}'
        if cls.total_order:
            return "a merge join cannot be sampled for total_order; sort its output in another job"
        return super().wrong_declaration()
