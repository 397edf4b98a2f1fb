import io
import random
from bisect import bisect_right
from collections import Counter
from http import HTTPMethod

import pyarrow as pa
import pytest

from howdah.client.yarn.outputs import OutputUnreachable, Partition
from howdah.common.errors import HowdahError
from howdah.mapreduce import Job, NullOutput, counters
from howdah.mapreduce.shuffle import sorting
from howdah.mapreduce.shuffle.columns import to_column, to_objects
from howdah.mapreduce.shuffle.ordering import by_key
from howdah.mapreduce.shuffle.partitioning import by_hash, choose_boundaries
from howdah.mapreduce.shuffle.records import Records, read_frames
from howdah.proto.shuffle_pb2 import Extent
from tests.mapreduce.engine import DiskOutputs, run


def random_strings(rng, count):
    alphabet = rng.choice([b"\0\1", b"ab", b"0123456789", b"\0a\xff", bytes(range(256))])
    stems = [bytes(rng.choices(alphabet, k=rng.choice([0, 1, 7, 8, 30, 90]))) for _ in range(3)]
    lengths = rng.choice([[0], [3], [0, 1, 2, 9], [40]])
    return [
        rng.choice(stems) + bytes(rng.choices(alphabet, k=rng.choice(lengths)))
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(60))
def test_the_sort_is_pythons_stable_sort_and_finds_the_groups(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(sorting, "_BLOCK_ROWS", rng.choice([16, 10_000]))
    count = rng.choice([1, 2, 50, 1500])
    groups, ranks = random_strings(rng, count), random_strings(rng, count)
    rows = pa.array(range(count))
    ordered = sorting.Sorted(Records(pa.array(groups), pa.array(ranks), rows, rows), 2**30)
    [batch] = ordered.groups()
    assert batch.values.to_pylist() == sorted(range(count), key=lambda i: (groups[i], ranks[i]))
    assert [groups[row] for row in batch.keys.to_pylist()] == sorted(set(groups))


@pytest.mark.parametrize("make", [int, float, "user{}".format, lambda n: ("x" * 300, n)])
def test_the_hash_spreads_regular_keys(make):
    keys = to_column([make(number * 64) for number in range(8000)])
    sizes = Counter(by_hash(8)(by_key(keys, keys)).tolist())
    assert len(sizes) == 8
    assert max(sizes.values()) < 1150


@pytest.mark.parametrize("hot", [b"000", b"500", b"999"])
def test_a_hot_key_gets_a_range_and_the_others_share_the_rest(hot):
    others = [b"%03d" % number for number in range(1000)]
    boundaries = choose_boundaries(others + [hot] * 9000, 5)
    sizes = Counter(bisect_right(boundaries, key) for key in others)
    assert sizes.pop(bisect_right(boundaries, hot)) == 1
    assert len(sizes) == 4
    assert max(sizes.values()) <= 260


def test_frames_read_back_and_damage_is_named():
    frame = b"".join(by_key(pa.array(["k"]), pa.array([1])).to_frame())
    read = [records.key_column().to_pylist() for records in read_frames(io.BytesIO(frame * 2).read)]
    assert read == [["k"], ["k"]]
    for damaged, message in [
        (frame[:5], "cut short"),
        (frame[:-1], "cut short"),
        (b"X" + frame[1:], "no header"),
        (frame[:3] + b"\x02" + frame[4:], "newer Howdah"),
    ]:
        with pytest.raises(HowdahError, match=message):
            list(read_frames(io.BytesIO(damaged).read))


def test_an_output_that_breaks_off_is_read_again_and_counts_once():
    def break_off(chunk):
        raise OutputUnreachable("map0", "the node went away")

    class Flaky(DiskOutputs):
        def __iter__(self):
            yield self.left.pop(0), Partition("map0", Extent(length=10), break_off)
            yield from super().__iter__()

        def failed(self, map_number, error):
            self.left.append(map_number)

    result = run(Job, b"a\nb\n", outputs=Flaky)
    assert result.text == b"0\ta\n2\tb\n"
    assert result.counters[counters.FAILED_SHUFFLES] == 1


@pytest.mark.parametrize("key_of", [lambda number: "hot", lambda number: -number])
def test_one_input_line_may_yield_far_more_than_memory(key_of):
    class Flood(Job):
        output_format = NullOutput()
        reducers = 2

        def map(self, offset, line):
            for number in range(400):
                yield key_of(number), b"x" * 50_000

        def reduce(self, key, values):
            self.count("bytes", sum(map(len, values)))

    result = run(Flood, b"go\n", memory=2_000_000)
    assert result.counters["Flood", "bytes"] == 20_000_000
    assert result.counters[counters.SPILLED_RECORDS] >= 400


@pytest.mark.parametrize(
    ("odd_key", "is_text"),
    [("caf\udce9", True), ("\ud83d\udc18", True), (HTTPMethod.GET, False), (1, False)],
)
def test_a_key_that_is_not_utf_8_makes_no_pickles_of_other_batches_keys(odd_key, is_text):
    batches = [[odd_key, "a"], ["é", "", "b"]]
    joined = Records.concatenate([by_key(to_column(keys), pa.nulls(len(keys))) for keys in batches])
    [stored] = read_frames(io.BytesIO(b"".join(joined.to_frame())).read)
    again = Records.concatenate([stored.slice(0, 1), stored.slice(1, 5)])
    assert repr(to_objects(again.key_column())) == repr([odd_key, "a", "é", "", "b"])
    assert (joined.slice(1, 5).key_column().type == pa.string()) == is_text
