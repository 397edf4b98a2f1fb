"""Partitions, order and aggregates, against Hadoop's own classes."""

import random
import subprocess
from itertools import product
from pathlib import Path

import pytest

from benchmarks.systems import PEER_SCRIPT
from howdah.mapreduce.streaming import aggregate
from howdah.mapreduce.streaming.partitioners import by_key_fields, by_whole_key
from tests.streaming import plain

pytestmark = pytest.mark.interop

REDUCERS = 9973
WORDS = [b"", b"a", b"ab", b"Z:", b"\xff", b"caf\xe9", "é".encode(), "🐘".encode(), b"word" * 9]
# Each has one spelling: Hadoop holds 7 and 007 unequal.
NUMBERS = b"0 007 10 -10 2 -2 1.5 1.05 -1.5 -1.25 0.5 99999999999999999999".split()
SEPARATORS = [b"\t", b",", b"::", "→".encode()]


@pytest.fixture(scope="module")
def ask():
    command = [PEER_SCRIPT, "java", Path(__file__).with_name("Oracle.java")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as java:

        def answer(question, options, separator, items):
            words = [question.encode(), options.encode(), separator, *items]
            java.stdin.write(" ".join(word.hex() for word in words).encode() + b"\n")
            java.stdin.flush()
            return java.stdout.readline().removesuffix(b"\n")

        yield answer


def keys_of(fields, separator, counts):
    rng = random.Random(0)
    return [separator.join(rng.choices(fields, k=rng.choice(counts))) for _ in range(300)]


def numbers_in(answer):
    return list(map(int, answer.split()))


def test_hash_partitioner(ask):
    keys = keys_of(WORDS, b"\t", range(4))
    expected = numbers_in(ask("hash", "", b"\t", keys))
    assert by_whole_key(plain.column(keys), REDUCERS).tolist() == expected


@pytest.mark.parametrize(
    "options", ["", "-n", "-k1,1", "-k1,2", "-k2", "-k3,3 -k1,1", "-k1.2,2.2", "-k2.3,4", "-k3,2"]
)
def test_key_field_partitioner(ask, options):
    for separator in SEPARATORS:
        keys = keys_of(WORDS, separator, range(6))
        ours = by_key_fields(plain.column(keys), REDUCERS, plain.specs_of(options), separator)
        assert ours.tolist() == numbers_in(ask("fields", options, separator, keys)), separator


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        *product([[word + b"x" for word in WORDS]], ["", "-r", "-k2,2", "-k3r -k1,1", "-k2,3.1"]),
        *product([NUMBERS], ["-k1,1n", "-k2,2nr -k1,1", "-nr -k3,3 -k1,1n"]),
    ],
)
def test_key_field_comparator(ask, fields, options):
    # Hadoop has no consistent order for two keys that both lack a field, so each has three.
    keys = plain.shuffled(keys_of(fields, b"\t", [3]), plain.specs_of(options), b"\t")
    comparisons = numbers_in(ask("compare", options, b"\t", keys))
    assert max(comparisons) == 0 > min(comparisons)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        *product(["LongValueSum", "LongValueMax", "longvaluemin"], [b"3,-7,+12,3"]),
        *product(["DoubleValueSum"], [b"0.1,0.2", b"1e7,2.5", b"0.00001", b"2,-2", b"1e308,1e308"]),
        *product(["StringValueMax", "StringValueMin", "UniqValueCount"], [b"b,ab,b,B"]),
        *product(["ValueHistogram"], [b"a", b"a,b\t5,a,c\td\t9,e"]),
    ],
)
def test_aggregates(ask, kind, values):
    key, values = f"{kind}:id".encode(), values.split(b",")
    combined = [value for _, value in aggregate.combine(key, values)]
    assert aggregate.reduce(key, combined) == [(b"id", ask("aggregate", kind, b"", values))]
