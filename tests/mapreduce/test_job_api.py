import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from howdah.common.errors import InvalidRequest
from howdah.examples.filter import Filter
from howdah.mapreduce import Job, TextInput, counters
from howdah.mapreduce.job import check_job
from howdah.mapreduce.task.attempt import TaskFailed
from howdah.proto.shuffle_pb2 import Extent
from howdah.testing import run_job
from tests.mapreduce.engine import SPLIT_SIZE, PickleInput, PickleOutput, run
from tests.mapreduce.test_keys import Cell


class WordCount(Job):
    def map(self, offset, line):
        for word in line.split():
            yield word, 1

    def reduce(self, word, counts):
        yield word, sum(counts)

    combine = reduce


class Typed(Job):
    input_format = PickleInput()
    output_format = PickleOutput()


def failure_of(*contents, **members):
    with pytest.raises((TaskFailed, InvalidRequest)) as caught:
        run(type("Broken", (Job,), members), *contents)
    return caught.value


def test_word_count_and_its_counters():
    result = run(WordCount, b"\xef\xbb\xbfa\na b\r\n")
    assert result.files == {"part-r-00000": b"a\t2\nb\t1\n"}
    expected = {
        counters.MAP_INPUT_RECORDS: 2,
        counters.MAP_OUTPUT_RECORDS: 3,
        counters.COMBINE_INPUT_RECORDS: 3,
        counters.COMBINE_OUTPUT_RECORDS: 2,
        counters.REDUCE_INPUT_GROUPS: 2,
        counters.REDUCE_INPUT_RECORDS: 2,
        counters.REDUCE_OUTPUT_RECORDS: 2,
        counters.INPUT_BYTES: 10,
        counters.OUTPUT_BYTES: 8,
    }
    assert {counter: result.counters[counter] for counter in expected} == expected


def test_integer_keys_sort_as_numbers():
    assert run(Typed, [(10, 0), (2, 0), (1, 0)]).pairs == [(1, 0), (2, 0), (10, 0)]


def test_sorted_values_from_three_maps_make_one_group():
    class Letters(Job):
        sort_values = True

        def map(self, offset, line):
            yield "k", line

        def reduce(self, key, letters):
            yield key, ",".join(letters)

    result = run(Letters, b"c\n", b"a\n", b"b\n", settings={SPLIT_SIZE: 2})
    assert (result.text, result.counters[counters.SHUFFLED_MAPS]) == (b"k\ta,b,c\n", 3)


def test_native_sums_are_exact_and_the_zeros_are_one_key():
    class Sum(Typed):
        aggregate = "sum"

    assert repr(run(Sum, [(0.0, 2**62), (-0.0, 2**62)]).pairs) == repr([(0.0, 2**63)])


@pytest.mark.parametrize("members", [{}, {"combine": lambda _, k, vs: ((k, v) for v in vs)}])
def test_changing_an_object_after_its_yield_changes_nothing(members):
    def reuse(self, key, value):
        cell, items, extent = Cell(0, "a"), [], Extent()
        for number in range(3):
            cell.row = extent.length = number
            items.append(number)
            yield cell, (items, extent)

    pairs = run(type("Reuse", (Typed,), {"map": reuse, **members}), [(0, 0)]).pairs
    assert pairs == [(Cell(n, "a"), (list(range(n + 1)), Extent(length=n))) for n in range(3)]


def test_setup_knows_its_file_unless_the_map_has_several():
    class Named(Job):
        def map_setup(self):
            yield self.input_file[-3:], None

        def map(self, offset, line):
            return None

    assert run(Named, b"a\n").text == b"in0\n"
    with pytest.raises((InvalidRequest, TaskFailed), match=r"reads 2 files.*mapreduce.job.maps=1"):
        run(Named, b"a\n", b"b\n")
    assert run(Named, b"a\n", b"b\n", settings={"mapreduce.job.maps": 1}).text == b"in0\nin1\n"


def test_setup_cleanup_parameters_and_counters():
    class Steps(Job):
        def map_setup(self):
            self.seen = []
            yield "setup", self.params["greeting"]

        def map(self, offset, line):
            self.seen.append(self.input_file[-3:] + line)
            self.count("lines", group="Mine")
            self.status("mapping")

        def map_cleanup(self):
            yield "cleanup", " ".join(self.seen)

        def reduce_setup(self):
            yield "header", None

        def reduce_cleanup(self):
            yield "footer", self.attempt.task

    result = run(Steps, b"a\n", b"b\n", settings={"greeting": "hi"})
    assert result.text == b"header\ncleanup\tin0a in1b\nsetup\thi\nfooter\t0\n"
    assert result.counters["Mine", "lines"] == 2


def test_a_custom_partitioner():
    class ByLength(WordCount):
        reducers = 3

        def partition(self, word, reducers):
            return len(word) % reducers

    assert list(run(ByLength, b"a bb c").files.values()) == [b"", b"a\t1\nc\t1\n", b"bb\t1\n"]


def test_batches_of_any_arrow_type_meet_records_of_equal_keys():
    class Batches(Typed):
        reducers = 3
        aggregate = "sum"

        def map_batch(self, keys, values):
            reused = np.array([1, 2])
            yield pa.array(reused), 1
            reused[:] = 9
            yield pa.array([1, 2], pa.uint8()), np.array([10, 20], np.int32)
            yield pa.chunked_array([[1.0], [2.0]]), [100, 200]
            yield (pa.array(["a"]).dictionary_encode(), 5), pa.scalar(7)
            yield pa.array([], pa.string()), 1

        def map_cleanup(self):
            yield ("a", 5), 1

    assert dict(run(Batches, [(0, 0)]).pairs) == {1: 111, 2: 221, ("a", 5): 8}


def test_a_failure_shows_the_users_frames_then_file_and_offset():
    def parse(self, offset, line):
        yield int(line), 1

    failure = failure_of(b"1\n22\nx\n4\n", map=parse)
    lines = str(failure).splitlines()
    assert lines[0] == "Traceback (most recent call last):"
    assert [line.endswith("in parse") for line in lines if "File " in line] == [True]
    assert lines[-2].startswith("ValueError: invalid literal")
    assert lines[-1].endswith("/in0 at offset 5")
    assert not failure.is_permanent


@pytest.mark.parametrize(("step", "verb"), [("reduce", "reducing"), ("combine", "combining")])
@pytest.mark.parametrize("bad", ["a", "b", "c"])
def test_a_failure_after_the_map_names_the_key(step, verb, bad):
    def divide(self, word, counts):
        yield word, 1 / (word != bad)

    failure = failure_of(b"a b c", map=WordCount.map, **{step: divide})
    assert str(failure).endswith(f"division by zero\nwhile {verb} the key {bad!r}")


def test_a_missing_module_is_not_worth_another_attempt():
    def needy(self, offset, line):
        import no_such_module  # noqa: F401

    failure = failure_of(b"a", map=needy)
    assert "ModuleNotFoundError" in str(failure)
    assert failure.is_permanent


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"map": lambda self, offset, line: ["ab"]}, "(key, value) pairs, not 'ab'"),
        ({"map": lambda self, offset, line: (offset, line)}, "(key, value) pairs"),
        ({"map": lambda self, offset, line: [(1, 2), (1, 2, 3)]}, "too many values"),
        ({"map": lambda self, line: []}, "must take a key and a value"),
        ({"map": lambda self, offset, line: [([1], 2)]}, "[1] cannot be ordered"),
        ({"map": lambda self, offset, line: [(1, (x for x in line))]}, "must be picklable"),
        ({"map": lambda self, offset, line: sys.exit(3)}, "SystemExit: 3"),
        ({"map_batch": lambda self, keys, lines: [([1, 2], [1])]}, "different lengths"),
        ({"Reduce": lambda self, key, values: ()}, "name it reduce"),
        ({"partition": lambda self, key, reducers: -1, "reducers": 2}, "0 to 1, not -1"),
        ({"group_by": "name"}, "0 has no field 'name'"),
        ({"aggregate": "sum"}, "these values cannot be aggregated"),
    ],
)
def test_mistakes_explain_themselves(members, message):
    text = str(failure_of(b"a\n", **members))
    assert message in text
    assert "howdah/mapreduce" not in text


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"mapper": WordCount.map}, "name it map"),
        ({"setup": WordCount.map}, "map_setup or reduce_setup"),
        ({"SORT_VALUES": True}, "name it sort_values"),
        ({"groupby": 0}, "name it group_by"),
        ({"aggregate": "average"}, "sum, count, min, max, mean"),
        ({"aggregate": "sum", "reduce": WordCount.reduce}, "one or the other"),
        ({"input_format": TextInput}, "an instance"),
        ({"partition": lambda self, key, reducers: hash(key) % reducers}, "zlib.crc32"),
        ({"reducers": -1}, "reducers must be"),
        ({"reducers": 2.0}, "reducers must be"),
        ({"sort_by": 1.5}, "sort_by: 1.5 is not"),
    ],
)
def test_declarations_are_checked(members, message):
    with pytest.raises(InvalidRequest, match=message):
        check_job(type("Wrong", (Job,), members))


def test_defining_and_planning_a_job_imports_nothing_heavy():
    code = (
        "import sys, howdah.mapreduce.splits, howdah.mapreduce.task.attempt\n"
        "from howdah.examples import average, terasort, wordcount\n"
        "print(*{'pyarrow', 'numpy', 'grpc'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


@pytest.mark.parametrize("memory", [20_000, 2**30])
def test_every_record_and_value_taken_shows_as_progress(memory):
    seen = {"map": [], "reduce": []}

    class Watched(Job):
        def look(self, phase):
            seen[phase].append((self.attempt.progress.ticks, self.attempt.progress.fraction))

        def map(self, offset, line):
            self.look("map")
            yield line, 1

        def reduce(self, key, values):
            for _ in values:
                self.look("reduce")

    run(Watched, b"a\nb\nc\n" * 30, memory=memory)
    for looks in seen.values():
        ticks, fractions = zip(*looks, strict=True)
        assert len(set(ticks)) == 90
        assert list(fractions) == sorted(fractions)
        assert fractions[0] < 0.5 < 0.9 < fractions[-1] <= 1


def test_a_total_order_of_large_records_is_even():
    class Large(Job):
        reducers = 2
        total_order = True

        def map(self, offset, line):
            yield line[:2], None

    text = b"".join(b"%02d" % (n * 7 % 16) + b"x" * 600_000 + b"\n" for n in range(16))
    parts = [part.split() for part in run(Large, text).files.values()]
    assert parts[0] + parts[1] == [b"%02d" % n for n in range(16)]
    assert min(map(len, parts)) >= 6


def test_a_fault_found_in_a_batch_does_not_blame_the_current_record():
    text = b"bad\n" + b"good\n" * 10_000
    failure = failure_of(text, map=lambda self, _, line: [([] if line == "bad" else line, 1)])
    assert str(failure).endswith("at offset 0, or in one of the next 8,191 records yielded")


def test_a_missing_parameter_fails_at_once_and_says_how_to_give_it():
    with pytest.raises(TaskFailed) as caught:
        run_job(Filter, ["a"])
    assert str(caught.value) == "the job needs the parameter 'pattern'; give it as -D pattern=VALUE"
    assert caught.value.is_permanent
    assert isinstance(caught.value.__cause__, KeyError)
