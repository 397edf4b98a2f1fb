"""Any job, spilled or not, gives what a few lines of plain Python give, types included."""

import random
from datetime import date
from fractions import Fraction
from itertools import permutations
from math import nan

import pytest

from howdah.mapreduce import Job, counters, descending
from tests.mapreduce.engine import PickleInput, PickleOutput, run
from tests.mapreduce.test_keys import Cell, Point

KEYS = [
    ["", "a", "a\0", "b", "é", "\udcff", "long" * 100],
    ["a", "b", "c"],
    [b"", b"a", b"\0", b"\xff"],
    [b"aa", b"ab", b"ba"],
    [-1, 0, 2, 10, 2**62],
    [0, 0.0, -0.0, False, 1, 1.0, True, 2.5, 2**64, Fraction(1, 3)],
    [date(2020, 1, 2), date(1969, 12, 31)],
    [("a", 1), ("a", 2.0), ("a", 2), ("b", 1), ("b",), Point("a", 1), ()],
    [Point("a", 1), Point("a", 2), Point("b", 0)],
    [Cell(1, "a"), Cell(1, "b"), Cell(0, "z")],
]
VALUES = [
    [1],
    [1, 2, -5],
    [1, 2.5, True, 2**70],
    ["a", b"b", None, ""],
    ["a", None, "x" * 500],
    [(1, "a"), (2, "b"), (3, None)],
    [[1], {"a": {2}}, Cell(1, "a"), (1, [2])],
]
NUMBERS = [[1], [1, -2, 7], [2**62, 2**62 - 1], [0.5, -8.0], [1, 2.5, True], [Fraction(1, 3), 2]]
PAIRS = [(name, number) for name in ["a", "b", "ab", ""] for number in [-1, 0, 3, 2.5]]


def model(files, reduce, group=lambda key: key, rank=lambda pair: 0):
    pairs = sorted((pair for file in files for pair in file), key=lambda p: (group(p[0]), rank(p)))
    groups = []
    for key, value in pairs:
        if not groups or group(groups[-1][0]) != group(key):
            groups.append((key, []))
        groups[-1][1].append(value)
    return [pair for key, values in groups for pair in reduce(None, key, iter(values))]


def collect(self, key, values):
    yield key, list(values)


def first(self, key, values):
    yield key, next(values)


def least(self, key, values):
    yield key, min(values)


def random_files(rng, keys, values):
    """Each file draws on part of the choices, so that its columns' types may differ."""
    files = []
    for _ in range(rng.randint(1, 3)):
        some_keys, some_values = (rng.choices(each, k=rng.randint(1, 8)) for each in (keys, values))
        count = rng.choice([0, 1, 10, 60])
        files.append([(rng.choice(some_keys), rng.choice(some_values)) for _ in range(count)])
    return files


def check(rng, files, expected, **members):
    reducers, total_order = rng.choice([1, 1, 3]), members.get("sort", True) and rng.random() < 0.3
    members |= {"reducers": reducers, "total_order": total_order}
    members |= {"input_format": PickleInput(), "output_format": PickleOutput()}
    settings = {"mapreduce.task.io.sort.factor": rng.choice([2, 32]), "mapred.min.split.size": 1}
    memory = rng.choice([12_000, 120_000, 2**30])
    result = run(type("Random", (Job,), members), *files, memory=memory, settings=settings)
    assert result.counters[counters.MAP_OUTPUT_RECORDS] == sum(map(len, files))
    assert sorted(map(repr, result.pairs)) == sorted(map(repr, expected))
    if members.get("sort", True):
        for part in [result.pairs] if total_order else result.parts:
            assert part == [pair for pair in expected if pair in part]


@pytest.mark.parametrize("seed", range(70))
def test_any_keys_and_values(seed):
    rng = random.Random(seed)
    files = random_files(rng, KEYS[seed % len(KEYS)], VALUES[seed % len(VALUES)])
    members = rng.choice(
        [{"reduce": collect}, {"reduce": first}, {"reduce": first, "combine": first}]
    )
    check(rng, files, model(files, members["reduce"]), sort=rng.random() < 0.8, **members)


@pytest.mark.parametrize("seed", range(len(KEYS)))
def test_without_a_reducer_every_record_keeps_its_own_key(seed):
    rng = random.Random(seed)
    files = random_files(rng, KEYS[seed], [0])
    check(rng, files, sorted((pair for file in files for pair in file), key=lambda pair: pair[0]))


@pytest.mark.parametrize("seed", range(36))
def test_aggregates(seed):
    def reduce(self, key, values):
        values = list(values)
        yield key, (sum(values), len(values), min(values), max(values), sum(values) / len(values))

    rng = random.Random(seed)
    files = random_files(rng, rng.choice(KEYS), NUMBERS[seed % len(NUMBERS)])
    check(rng, files, model(files, reduce), aggregate=("sum", "count", "min", "max", "mean"))


def aggregated(aggregate, *files):
    members = {"input_format": PickleInput(), "output_format": PickleOutput(), "reducers": 1}
    job = type("Aggregated", (Job,), {**members, "aggregate": aggregate})
    return run(job, *files, settings={"mapred.min.split.size": 1}).pairs


@pytest.mark.parametrize("numbers", [(1.0, 5.0), (1, 5)])
@pytest.mark.parametrize("cut", [1, 3])
def test_a_nan_spoils_its_own_key_wherever_it_comes(numbers, cut):
    orders = list(permutations([*numbers, nan]))
    pairs = [
        [(key, value) for key, order in enumerate(orders) for value in order[part]]
        for part in (slice(cut), slice(cut, None))
    ]
    pairs[0] += [(9, number) for number in numbers]
    expected = [(key, (nan,) * 4) for key in range(6)] + [(9, (*numbers, sum(numbers), 3.0))]
    assert repr(aggregated(("min", "max", "sum", "mean"), *pairs)) == repr(expected)


class Rank:
    def __init__(self, number):
        self.number = number

    def __lt__(self, other):
        return self.number < other.number


def test_min_and_max_need_only_less_than():
    [(_, ends)] = aggregated(("min", "max"), [("a", Rank(number)) for number in (2, 1, 3, 2)])
    assert [rank.number for rank in ends] == [1, 3]


def backwards(text):
    return [-ord(letter) for letter in text] + [0]


ORDERS = [
    ({"group_by": 0}, lambda key: key[0], lambda pair: pair[0]),
    ({"group_by": 1}, lambda key: key[1], lambda pair: pair[0]),
    ({"group_by": 0, "sort_by": descending(1)}, lambda key: key[0], lambda pair: -pair[0][1]),
    (
        {"group_by": 0, "sort_by": (descending(0), 1)},
        lambda key: backwards(key[0]),
        lambda pair: pair[0],
    ),
    ({"group_by": lambda key: len(key[0])}, lambda key: len(key[0]), lambda pair: pair[0]),
    ({"sort_by": (descending(1), 0)}, lambda key: (-key[1], key[0]), lambda pair: 0),
    ({"sort_by": lambda key: key[1] ** 2}, lambda key: (key[1] ** 2, key), lambda pair: 0),
    ({"sort_by": descending()}, lambda key: (backwards(key[0]), -key[1]), lambda pair: 0),
    ({"sort_values": True}, lambda key: key, lambda pair: pair[1]),
    ({"sort_values": descending("y")}, lambda key: key, lambda pair: -pair[1].y),
]


@pytest.mark.parametrize("seed", range(4 * len(ORDERS)))
def test_sorting_and_grouping(seed):
    rng = random.Random(seed)
    members, group, rank = ORDERS[seed % len(ORDERS)]
    files = random_files(rng, PAIRS, [Point(x, y) for x in range(3) for y in range(3)])
    check(rng, files, model(files, collect, group, rank), reduce=collect, **members)


@pytest.mark.parametrize("keys", [30, 3000, 10**9])
@pytest.mark.parametrize("members", [{"aggregate": "min"}, {"reduce": least, "combine": least}])
def test_combining_many_records_whether_or_not_their_keys_repeat(keys, members):
    rng = random.Random(keys)
    files = [[(rng.randrange(keys), rng.randrange(99)) for _ in range(9000)]]
    members = {**members, "input_format": PickleInput(), "output_format": PickleOutput()}
    result = run(type("Least", (Job,), members), *files, memory=3_000_000)
    assert result.pairs == model(files, least)
