"""Several inputs and outputs, joins and chains."""

import json
import random

import pyarrow.parquet as pq
import pytest

from howdah.common.errors import InvalidRequest
from howdah.common.settings.job import NAMED_INPUTS
from howdah.mapreduce import (
    BroadcastJoin,
    Job,
    KeyValueInput,
    MergeJoin,
    ParquetOutput,
    ReduceJoin,
    SequenceFileOutput,
    TextInput,
    TextOutput,
    chained,
)
from howdah.testing import TaskFailed, run_job
from tests.mapreduce.engine import run, run_paths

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


def join_files(folder, lefts, rights, kind=MergeJoin, memory=2**30, **members):
    """The keys that match, where each side is a list of files' contents."""
    for side, contents in [("left", lefts), ("right", rights)]:
        (folder / side).mkdir()
        for number, content in enumerate(contents):
            (folder / side / f"part-{number}").write_bytes(content)
    job = type("Joined", (kind,), {"inputs": SIDES} | members)
    named = json.dumps({side: [str(folder / side)] for side in SIDES})
    run_paths(job, [], folder, memory=memory, settings={NAMED_INPUTS.key: named})
    lines = [line for part in folder.glob("out/*") for line in part.read_text().splitlines()]
    return "".join(sorted(line[0] for line in lines))


def parts_of_a_job(letters, **members):
    job = type("Sorting", (Job,), {"input_format": KeyValueInput(), "reducers": 3} | members)
    return list(run(job, "\n".join(letters).encode()).files.values())


def by_code(self, key, parts):
    return ord(key) % parts


@pytest.mark.parametrize("partitioned_by", ["hash", "range", by_code])
@pytest.mark.parametrize(
    ("lefts", "rights"),
    [
        ([b"a\nb", b"c"], [b"a", b"b\nc"]),
        ([b"a", b""], [b"", b"a"]),
        ([b"", b"", b"a"], [b"a", b"", b""]),
        ([b"a", b"a"], [b"a", b"a"]),
    ],
)
def test_a_merge_join_refuses_a_key_in_two_pairs(lefts, rights, partitioned_by, tmp_path):
    with pytest.raises(TaskFailed, match=r"part-\d holds the key '[a-c]'.*use a ReduceJoin") as e:
        join_files(tmp_path, lefts, rights, partitioned_by=partitioned_by)
    assert e.value.is_permanent


def test_a_merge_join_takes_the_outputs_of_jobs(tmp_path):
    assert join_files(tmp_path, parts_of_a_job("abcdefgh"), parts_of_a_job("hgbz")) == "bgh"


def test_a_merge_join_takes_a_partitioner_that_it_is_told_of(tmp_path):
    sides = [parts_of_a_job(letters, partition=by_code) for letters in ("abcdefgh", "hgbz")]
    assert join_files(tmp_path, *sides, partitioned_by=by_code) == "bgh"


def test_a_merge_join_takes_ranges(tmp_path):
    lefts, rights = [b"a\nb", b"", b"", b"x\ny"], [b"b\nc", b"", b"m", b"y"]
    assert join_files(tmp_path, lefts, rights, partitioned_by="range") == "by"


@pytest.mark.parametrize("partitioned_by", ["hash", "range", by_code])
@pytest.mark.parametrize(("files", "matches"), [([], ""), ([b"a\nb"], "ab")])
def test_a_merge_join_of_one_pair_or_none_fits_any_rule(files, matches, partitioned_by, tmp_path):
    assert join_files(tmp_path, files, files, partitioned_by=partitioned_by) == matches


def test_a_broadcast_join_refuses_a_right_input_that_does_not_fit(tmp_path):
    large = b"".join(b"%d\tvalue\n" % number for number in range(20_000))
    with pytest.raises(TaskFailed, match=r"right is too large.*ReduceJoin"):
        join_files(tmp_path, [b"1"], [large], BroadcastJoin, memory=2**20)


def test_a_reduce_join_cannot_be_run_without_reducers():
    job = type("Joined", (ReduceJoin,), {"inputs": SIDES})
    with pytest.raises(InvalidRequest, match="at least one reducer"):
        run_job(job, {"left": ["a"], "right": ["a"]}, reducers=0)


def test_what_setup_and_cleanup_yield_goes_through_the_chain():
    def marking(mark):
        return lambda self, key, value: [(key + mark, value)]

    def yielding(key):
        return lambda self: [(key, 1)]

    class Marked(Job):
        map_setup, map_cleanup = yielding("a"), yielding("b")
        reduce_setup, reduce_cleanup = yielding("c"), yielding("d")
        map = chained(chained(Job.map, marking("1")), marking("2"))
        reduce = chained(Job.reduce, marking("3"))

    assert list(dict(run_job(Marked, [("x", 1)]))) == ["c3", "a123", "b123", "x123", "d3"]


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
        (MergeJoin, {"partitioned_by": "day"}, "partitioned_by must be"),
        (MergeJoin, {"aggregate": "count"}, "set reducers"),
    ],
)
def test_declarations_are_checked(kind, members, message):
    with pytest.raises(InvalidRequest, match=message):
        run_job(type("Wrong", (kind,), {"inputs": SIDES} | members), {"left": [], "right": []})


def test_named_outputs_share_one_budget(tmp_path):
    class Scatter(Job):
        reducers = 0
        outputs = {"rows": ParquetOutput()}

        def map(self, offset, line):
            for number in range(4000):
                self.write(f"rows/{number % 4}", number, "x" * 1000)

    (tmp_path / "in").write_text("go\n")
    run_paths(Scatter, [tmp_path / "in"], tmp_path, memory=32 * 2**20)  # They get 1 MiB of it.
    for number in range(4):
        file = pq.ParquetFile(next(tmp_path.glob(f"out/rows/{number}-*")))
        assert file.read()["key"].to_pylist() == list(range(number, 4000, 4))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        assert max(group.num_rows for group in groups) < 500
