import dataclasses
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from howdah.mapreduce.shuffle.columns import BadRecord, concatenate, to_column, to_objects
from howdah.mapreduce.shuffle.keys import encode, encode_column
from howdah.mapreduce.shuffle.partitioning import hash_strings

quick = settings(max_examples=60)


class Point(NamedTuple):
    x: object
    y: object


@dataclasses.dataclass(order=True)
class Cell:
    row: int
    name: str


texts = st.text("a\0\x01é\udc80\uffff😀", max_size=4)
blobs = st.lists(st.sampled_from([0, 1, 97, 255]), max_size=4).map(bytes)
edges = st.builds(
    lambda sign, power, step: sign * 2**power + step,
    st.sampled_from([1, -1]),
    st.sampled_from([0, 53, 54, 62, 63, 64, 70, 1024]),
    st.integers(-3, 3),
)
int64s = st.integers(-(2**63), 2**63 - 1) | edges.filter(lambda n: -(2**63) <= n < 2**63)
floats = st.floats(allow_nan=False)
numbers = edges | floats | st.booleans() | st.fractions() | st.decimals(-2, 2, places=20)
zones = st.sampled_from([UTC, timezone(timedelta(hours=5))])
COMPARABLE = [
    texts,
    blobs,
    numbers,
    int64s,
    floats,
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.datetimes(timezones=zones),
    st.times(),
    st.timedeltas(),
    st.lists(texts, max_size=3).map(tuple),
    st.tuples(blobs, int64s),
    st.builds(Point, st.text("ab\0", max_size=2), st.tuples(floats)),
    st.builds(Cell, st.integers(0, 2), texts),
]
columns = st.sampled_from(COMPARABLE).flatmap(lambda keys: st.lists(keys, min_size=1, max_size=6))


@settings(quick, max_examples=300)
@given(columns, st.booleans())
@example([1, 1.0, True, Decimal(1), 0.0, -0.0, 0.1, Decimal("0.1")], False)
@example([2**53, 2**53 + 1, 2**63 - 1, -(2**63), 3], False)
@example([10**400, -(10**400), float("inf"), 1e308], True)
@example([Point(1, 2), (1, 2), (1,)], True)
def test_bytes_compare_as_their_keys_do_by_either_path(keys, closed):
    encoded = [encode(key, closed=closed) for key in keys]
    assert encode_column(to_column([keys[0], *keys])[1:], closed=closed).to_pylist() == encoded
    for key, code in zip(keys, encoded, strict=True):
        for other, other_code in zip(keys, encoded, strict=True):
            assert (code < other_code, code == other_code) == (key < other, key == other)
            assert not (closed and code != other_code and other_code.startswith(code))


@quick
@given(st.lists(columns | st.lists(st.none() | texts, min_size=1), min_size=1, max_size=3))
def test_columns_keep_types_when_joined(batches):
    joined = concatenate([to_column(batch) for batch in batches])
    assert repr(to_objects(joined)) == repr([item for batch in batches for item in batch])


def test_unlike_types_have_a_fixed_order():
    keys = ["z", b"a", -1, date.max, datetime.min, (), None]
    encoded = [encode(key, closed=False) for key in keys]
    assert sorted(set(encoded)) == encoded


def test_numpy_numbers_are_the_same_keys_as_pythons():
    assert encode(np.int32(7)) == encode(np.float32(7)) == encode(7)


@pytest.mark.parametrize("key", [[1], {"a": 1}, frozenset(), 1j, float("nan"), (1, object())])
def test_a_key_without_an_order_is_refused(key):
    with pytest.raises(BadRecord, match="cannot be ordered"):
        encode_column(to_column([key]), closed=False)


@quick
@given(st.lists(st.binary(max_size=20) | st.binary(min_size=60, max_size=70), min_size=1))
def test_a_hash_does_not_depend_on_the_batch(strings):
    alone = [hash_strings(pa.array([string]))[0] for string in strings]
    assert hash_strings(pa.array(strings)).tolist() == alone


@quick
@given(st.lists(st.text("aé😀", max_size=3), min_size=1), st.sampled_from([1, 50]))
def test_short_and_long_texts_make_the_column_that_arrow_makes(pieces, times):
    items = [piece * times for piece in pieces]
    column = to_column(items)
    column.validate(full=True)
    assert column.equals(pa.array(items))


def test_mixed_keys_that_repeat_are_each_encoded_in_their_row():
    keys = ["a", 1, ("a", 1), None, 1.0, "\udc80", True, ("a", True)] * 3
    column = to_column(keys)
    assert encode_column(column, closed=True).to_pylist() == list(map(encode, keys))
    assert repr(to_objects(column)) == repr(keys)
