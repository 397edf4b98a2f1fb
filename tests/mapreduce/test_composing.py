"""Several inputs and outputs, joins and chains."""

import random

import pytest

from howdah.common.errors import InvalidRequest
from howdah.mapreduce import (
    BroadcastJoin,
    Job,
    KeyValueInput,
    MergeJoin,
    ReduceJoin,
    SequenceFileOutput,
    TextInput,
    TextOutput,
    chained,
)
from howdah.testing import TaskFailed, run_job
from tests.mapreduce.engine import run

SIDES = {"left": KeyValueInput(), "right": KeyValueInput()}


class Mixed(Job):
    inputs = {"pairs": KeyValueInput("="), "words": TextInput(), "lengths": TextInput()}

    def map(self, key, value):
        yield key, (self.input_name, value)

    def map_words(self, offset, line):
        yield from ((word, 1) for word in line.split())

    def map_batch_lengths(self, offsets, lines):
        yield lines, 2.5


@pytest.mark.parametrize("members", [{}, {"total_order": True, "reducers": 2}])
def test_each_input_has_its_own_format_and_mapper(members):
    job = type("Mixed", (Mixed,), members)
    result = run_job(job, {"words": ["b a"], "lengths": ["b"], "pairs": ["a=x"]})
    assert result == [("a", ("pairs", "x")), ("a", 1), ("b", 1), ("b", 2.5)]


def nested_loops(lefts, rights, how):
    joined = [(key, (a, b)) for key, a in lefts for other, b in rights if key == other]
    if how in ("left", "outer"):
        joined += [(key, (a, None)) for key, a in lefts if key not in dict(rights)]
    if how in ("right", "outer"):
        joined += [(key, (None, b)) for key, b in rights if key not in dict(lefts)]
    return joined


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "how"),
    [(kind, how) for kind in (ReduceJoin, MergeJoin) for how in ("inner", "left", "right", "outer")]
    + [(BroadcastJoin, "inner"), (BroadcastJoin, "left")],
)
def test_every_join_equals_nested_loops(kind, how, seed):
    rng = random.Random(f"{kind.__name__} {how} {seed}")
    keys = rng.choice([range(12), [(letter, n) for letter in "abc" for n in range(4)]])
    sizes = [(15, 9), (6, 20), (0, 3), (3, 0)][seed]
    lefts, rights = (
        sorted((rng.choice(keys), value(n)) for n in range(size))
        for size, value in zip(sizes, (str, lambda n: [n]), strict=True)
    )
    job = type("Joined", (kind,), {"inputs": SIDES, "how": how})
    result = run_job(job, {"left": lefts, "right": rights}, reducers=rng.choice([None, 2]))
    assert sorted(map(repr, result)) == sorted(map(repr, nested_loops(lefts, rights, how)))


def test_a_broadcast_join_can_go_on_to_reduce_and_counts_only_its_left():
    class Spending(BroadcastJoin):
        inputs = SIDES
        reducers = 1
        aggregate = "sum"

        def map_right(self, customer, town):
            yield customer, town.upper()

        def join(self, customer, amount, town):
            yield town, int(amount)

    result = run_job(Spending, {"left": ["a\t1", "b\t2", "c\t4"], "right": ["a\tx", "c\tx"]})
    assert result == [("X", 5)]
    assert result.counters["Map-Reduce Framework"]["Map input records"] == 3


@pytest.mark.parametrize("side", SIDES)
def test_a_merge_join_refuses_unsorted_input(side):
    job = type("Joined", (MergeJoin,), {"inputs": SIDES})
    with pytest.raises(TaskFailed, match=f"input-{side} is not sorted.*'a' follows 'b'"):
        run_job(job, {"left": ["a"], "right": ["a"]} | {side: ["b", "a"]})


def test_mappers_chain_before_and_after_the_reducer():
    class Repeats(Job):
        def words(self, offset, line):
            return [(word, 1) for word in line.split()]

        def folded(self, word, one):
            yield word.lower(), one

        def total(self, word, counts):
            yield word, sum(counts)

        def repeated(self, word, count):
            return [(count, word)] if count > 1 else None

        map = chained(words, folded)
        combine = total
        reduce = chained(total, repeated)

    assert run_job(Repeats, ["a B", "", "b c"]) == [(2, "b")]


class Sorting(Job):
    outputs = {"bad": TextOutput(), "years": SequenceFileOutput(int, None)}

    def map(self, offset, line):
        if line.isdigit():
            yield int(line), None
        else:
            self.write("bad", offset, line)

    def reduce(self, year, nothing):
        self.write(f"years/{year // 100}xx", year, None)


def test_named_outputs_have_files_and_formats_of_their_own():
    result = run_job(Sorting, ["1999", "x", "2001", "2002"])
    assert result == []
    assert result.outputs == {
        "bad": [(5, "x")],
        "years/19xx": [(1999, None)],
        "years/20xx": [(2001, None), (2002, None)],
    }
    assert run(Sorting, b"x\n").files == {"bad-m-00000": b"0\tx\n", "part-r-00000": b""}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["other"], "declare 'other'"),
        (["bad/../../x"], "cannot name an output"),
        (["bad/_x"], "cannot name an output"),
        ([f"bad/{n}" for n in range(101)], "at most 100"),
    ],
)
def test_bad_names_of_outputs_are_refused(names, message):
    class Writing(Sorting):
        def map(self, offset, line):
            for name in names:
                self.write(name, 1, 2)

    with pytest.raises(TaskFailed, match=message):
        run_job(Writing, ["a"])


@pytest.mark.parametrize(
    ("kind", "members", "message"),
    [
        (Job, {"inputs": ["left"]}, "must be a dictionary"),
        (Job, {"inputs": {"setup": TextInput()}}, "cannot be the name"),
        (Job, {"inputs": {"only": TextInput()}}, "takes the inputs only=PATH, not left, right"),
        (Job, {"inputs": {}}, "declares no `inputs`"),
        (Job, {"map_lefty": print}, "map_lefty would never be called"),
        (Job, {"compress": "zip"}, "no codec 'zip'"),
        (ReduceJoin, {"inputs": {}}, "two inputs"),
        (ReduceJoin, {"how": "full"}, "how must be"),
        (ReduceJoin, {"sort_values": True}, "the join is its reduce"),
        (BroadcastJoin, {"how": "outer"}, "needs a ReduceJoin"),
        (MergeJoin, {"aggregate": "count"}, "set reducers"),
    ],
)
def test_declarations_are_checked(kind, members, message):
    with pytest.raises(InvalidRequest, match=message):
        run_job(type("Wrong", (kind,), {"inputs": SIDES} | members), {"left": [], "right": []})
