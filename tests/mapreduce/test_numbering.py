"""Finding the groups of a pile, for a combiner."""

import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.mapreduce.shuffle.combining import Numbered
from howdah.mapreduce.shuffle.key_table import KEY_BYTES_MAX, KeyTable
from howdah.mapreduce.shuffle.records import Records

# Few letters, with zero among them, so that keys often differ only in their length.
SHORT_KEYS = st.lists(st.sampled_from([0, 1, 255]), max_size=KEY_BYTES_MAX).map(bytes)


@given(st.lists(st.lists(SHORT_KEYS, max_size=60), min_size=1, max_size=6))
def test_a_table_numbers_each_key_once(batches):
    table = KeyTable()
    numbers = np.concatenate([table.number(pa.array(keys, pa.binary())) for keys in batches])
    keys = [key for batch in batches for key in batch]
    assert table.distinct().take(numbers - 1).to_pylist() == keys
    assert table.count == len(set(keys))


@pytest.mark.parametrize("long_share", [0, 0.1, 1])
@pytest.mark.parametrize("choices", [3, 40_000, 10**9])
def test_short_long_repeated_and_distinct_keys_are_numbered_alike(long_share, choices):
    rng = random.Random(choices)
    keys = [
        b"%d" % rng.randrange(choices) + b"-" * 20 * (rng.random() < long_share)
        for _ in range(150_000)
    ]
    column = pa.array(keys, pa.binary())
    parts = [column[:1], column[1:70_000], column[70_000:]]
    groups = Numbered([Records(part, None, None, pa.nulls(len(part))) for part in parts])
    assert list(map(len, groups.ids)) == list(map(len, parts))
    assert groups.count == len(set(keys))
    distinct = groups.with_values(pa.nulls(groups.count)).group
    assert distinct.take(np.concatenate(groups.ids)).equals(column)
