from collections import Counter
from random import Random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.common.errors import ConfigError, LimitExceeded
from howdah.mapreduce.streaming.aggregate import java_double
from howdah.mapreduce.streaming.commands import split_command
from howdah.mapreduce.streaming.key_specs import KeySpec
from howdah.mapreduce.streaming.lines import ended_lines, split_lines, whole_lines
from howdah.mapreduce.streaming.partitioners import by_key_fields, by_whole_key
from howdah.mapreduce.streaming.repeats import collapse
from tests.streaming import plain

PIECES = [b"\t", b"\t", b":", b"::", b".", b"-", b"0", b"1", b"9", b"a", b"\0", b"\xf4", b"\xff"]
texts = st.lists(st.sampled_from([*PIECES, "é".encode(), "🐘".encode()]), max_size=8).map(b"".join)
batches = st.lists(texts, min_size=1, max_size=12)
separators = st.sampled_from([b"\t", b".", b"::", "é".encode()])
counts, ends = st.integers(1, 3), st.integers(0, 3)
specs = st.lists(
    st.builds(KeySpec, counts, counts, ends, ends, st.booleans(), st.booleans()), max_size=3
)
reducers = st.sampled_from([2, 7, 100_000])


@given(batches, separators, counts)
def test_lines_split_at_the_nth_separator(lines, separator, key_fields):
    keys, values = split_lines(plain.column(line + b"\n" for line in lines), separator, key_fields)
    pairs = list(zip(keys.to_pylist(), values.to_pylist(), strict=True))
    assert pairs == [plain.split_line(line, separator, key_fields) for line in lines]


@given(batches, specs, separators)
def test_keys_sort_as_the_specs_say(keys, specs, separator):
    assert plain.shuffled(keys, specs, separator) == plain.ordered(keys, specs, separator)


@given(st.lists(st.text("-.0019", max_size=25).map(str.encode), min_size=1))
def test_numbers_sort_exactly(keys):
    specs = plain.specs_of("-n")
    assert plain.shuffled(keys, specs, b"\t") == plain.ordered(keys, specs, b"\t")


@given(batches, reducers)
def test_the_whole_key_hashes_as_text_does(keys, reducers):
    keys.append(keys[0] * 1500)  # Past one row of the table of powers.
    expected = [plain.partition(plain.signed(key), reducers, seed=1) for key in keys]
    assert by_whole_key(plain.column(keys), reducers).tolist() == expected


@given(batches, specs, st.sampled_from([b"\t", b"."]), reducers)
def test_key_fields_hash_in_turn(keys, specs, separator, reducers):
    def items(key):
        text = key.decode(errors="replace")
        if not specs:
            return memoryview(text.encode("utf-16-le")).cast("H")
        ranges = [plain.select(text.encode(), spec, separator) or b"" for spec in specs]
        return plain.signed(b"".join(ranges))

    expected = [plain.partition(items(key), reducers) for key in keys]
    assert by_key_fields(plain.column(keys), reducers, specs, separator).tolist() == expected


@given(st.lists(st.text("a\r\n", min_size=1, max_size=4).map(str.encode)))
def test_output_makes_the_same_lines_however_it_arrives(blocks):
    expected = [line + b"\n" for line in b"".join(blocks).splitlines()]
    two_commands = [*ended_lines(blocks), *ended_lines(blocks)]
    lines = [line for some in whole_lines(two_commands, 1000) for line in some.to_pylist()]
    assert lines == expected * 2


def test_an_endless_line_is_refused():
    with pytest.raises(LimitExceeded, match=r"howdah\.input\.line\.max-size"):
        list(whole_lines(iter(lambda: b"x" * 100, None), 1000))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", []),
        ("-nr", [KeySpec(is_numeric=True, is_reversed=True)]),
        ("-k 2.3,4.5", [KeySpec(2, 3, 4, 5)]),
        ("-k1,1 -n -k2r", [KeySpec(1, 1, 1, 0, True, False), KeySpec(2, 1, 0, 0, False, True)]),
    ],
)
def test_options_are_read(options, expected):
    assert plain.specs_of(options) == expected


@pytest.mark.parametrize("options", ["-k0", "-k", "k1,1", "-k1,1g", "'-k1'"])
def test_other_options_are_refused(options):
    with pytest.raises(ConfigError, match=r"keycomparator\.options takes -n, -r and -k"):
        plain.specs_of(options)


def test_commands_split_without_a_shell():
    words = split_command(r"""sh  -c 'a "b" c'd '' \t "it's""")
    assert words == ["sh", "-c", 'a "b" c', "d", r"\t", "it's"]


def test_doubles_are_written_as_java_writes_them():
    numbers = [0.0, 3.0, 0.001, 0.00012, 1e7, -12345678.9, float("-inf"), float("nan")]
    expected = b"0.0 3.0 0.001 1.2E-4 1.0E7 -1.23456789E7 -Infinity NaN"
    assert b" ".join(map(java_double, numbers)) == expected


@pytest.mark.parametrize("budget_bytes", [200_000, 100_000_000])
def test_collapsing_keeps_every_line_as_repeats_come_and_go(budget_bytes):
    random = Random(1)
    lines = [
        b"%d%b\n" % (number := random.randrange(variety), b"long" * 30 * (number % 9 == 0))
        for variety in (20, 10**9, 300, 20)
        for _ in range(20_000)
    ]
    columns = (pa.array(lines[at : at + 500]) for at in range(0, len(lines), 500))
    found, rows = Counter(), 0
    for some, counts in collapse(columns, budget_bytes):
        rows += len(some)
        for at, line in enumerate(some.to_pylist()):
            found[line] += 1 if counts is None else counts[at]
    assert found == Counter(lines)
    assert rows < 0.7 * len(lines)
