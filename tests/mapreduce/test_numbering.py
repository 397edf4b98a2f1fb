"""Finding the groups of map output, and folding their values."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.mapreduce.arrays import fields, words
from howdah.mapreduce.formats.lines import as_text
from howdah.mapreduce.shuffle.aggregates import Aggregator
from howdah.mapreduce.shuffle.combining import folded
from howdah.mapreduce.shuffle.key_table import KeyTable
from howdah.mapreduce.shuffle.records import Records

# Few letters, with zero among them, and lengths around each width, so that keys differ barely.
KEYS = st.builds(
    lambda length, ending: bytes(length) + bytes(ending),
    st.sampled_from([0, 14, 30, 62]),
    st.lists(st.sampled_from([0, 1, 255]), max_size=3),
)


@given(KEYS, st.lists(st.lists(KEYS, min_size=1, max_size=60), min_size=1, max_size=6))
def test_a_table_numbers_each_key_once(sample, batches):
    table, distinct = KeyTable(pa.array([sample])), []
    for keys in batches:
        numbers, first_rows = table.number(pa.array(keys))
        assert all(keys.index(keys[row]) == row for row in first_rows)
        distinct += [keys[row] for row in first_rows]
        assert [distinct[number] for number in numbers] == keys
    assert table.count == len(distinct) == len(set(distinct))


@pytest.mark.parametrize("long_share", [0, 0.1, 1])
@pytest.mark.parametrize(("choices", "budget"), [(3, 2**30), (40_000, 2**30), (10**9, 2**22)])
def test_rounds_count_every_record_once(long_share, choices, budget):
    rng, counting = random.Random(choices), Aggregator(["count"])
    keys = [
        b"%d" % rng.randrange(choices) + b"-" * 20 * (rng.random() < long_share)
        for _ in range(120_000)
    ]
    column = pa.array(keys)
    parts = [column[:1], column[1:100_000], column[100_000:]]
    batches = iter([Records(part, None, None, counting.states(part)) for part in parts])
    counts, rounds = Counter(), 0
    while batches.__length_hint__():
        totals = folded(batches, counting.totals(), budget)
        counts.update(
            dict(zip(totals.group.to_pylist(), totals.values.field(0).to_pylist(), strict=True))
        )
        rounds += 1
    assert counts == Counter(keys)
    assert rounds == (1 if budget == 2**30 else 2)


@given(st.lists(st.none() | st.text("ab é\t\n\v\f\r\0\x08\x0e\x1f\xa0", max_size=9)))
def test_words_are_those_of_split(texts):
    expected = [word.decode() for text in texts[1:] if text for word in text.encode().split()]
    assert words(pa.array(texts, pa.string())[1:]).to_pylist() == expected


@given(st.lists(st.text("aé ,", max_size=4), max_size=5), st.integers(2, 3))
def test_fields_are_those_of_split(lines, count):
    rows = [line.split(",") for line in lines if line.strip()]
    column = pa.array(["skipped", *lines], pa.string())[1:]
    if any(len(row) != count for row in rows):
        with pytest.raises(ValueError, match=f"must have {count} fields"):
            fields(column, ",", count)
    else:
        found = [each.to_pylist() for each in fields(column, ",", count)]
        assert found == [[row[at] for row in rows] for at in range(count)]


def test_floats_are_written_as_python_writes_them():
    rng = np.random.default_rng(1)
    edges = [0.0, -0.0, np.inf, np.nan, *(10.0**power for power in range(-8, 23))]
    edges += [2.0**power for power in range(-20, 60)]
    spread = rng.normal(size=20_000) * 10.0 ** rng.integers(-7, 18, 20_000)
    numbers = np.concatenate([edges, np.nextafter(edges, 0), spread, spread.round(2)]).tolist()
    assert as_text(pa.array(numbers)).to_pylist() == [repr(each).encode() for each in numbers]
