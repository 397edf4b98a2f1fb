import math
import random
import zlib
from pathlib import Path

import pytest

from howdah import examples
from howdah.cli.howdah import howdah
from howdah.examples import (
    average_combiner,
    best_school,
    broadcast_join,
    grep,
    merge_join,
    reduce_join,
)
from howdah.examples.average import Average
from howdah.examples.distinct import Distinct
from howdah.examples.filter import Filter
from howdah.examples.secondary_sort import History
from howdah.examples.teragen import TeraGen
from howdah.examples.terasort import TeraSort
from howdah.examples.teravalidate import TeraValidate
from howdah.examples.tfidf import InvertedIndex
from howdah.examples.top import Top
from howdah.examples.wordcount import WordCount
from howdah.mapreduce.task.attempt import TaskFailed
from howdah.testing import run_job
from tests.mapreduce.engine import SPLIT_SIZE, run


@pytest.mark.parametrize("split_bytes", [3, 1000])
def test_wordcount(split_bytes):
    text = b"\xef\xbb\xbfa\r\n  a \xff\tcaf\xc3\xa9 \n\n\xff"
    result = run(WordCount, text, settings={SPLIT_SIZE: split_bytes})
    assert sorted(result.text.splitlines()) == [b"a\t2", b"caf\xc3\xa9\t1", b"\xff\t2"]


def test_average():
    assert run(Average, b"a,1\r\nb c, 2.5\n\n  \na,2\n").text == b"a\t1.5\nb c\t2.5\n"


each_average = pytest.mark.parametrize("job", [Average, average_combiner.Average])


@each_average
@pytest.mark.parametrize("split_bytes", [9, 1000])
@pytest.mark.parametrize(
    ("numbers", "mean"),
    [
        ([2**53 + 1, 2, -(2**53)], 1.0),
        ([10**30 + 3, -(10**30)], 1.5),
        (["+5", " -1 ", "2.", ".5", "1e1", "1.5\r\n"], 3.0),
    ],
)
def test_averages_are_exact_for_numbers_as_they_are_typed(job, split_bytes, numbers, mean):
    text = "".join(f"a,{number}\n" for number in numbers).encode()
    assert run(job, text, settings={SPLIT_SIZE: split_bytes}).text == b"a\t%r\n" % mean


@pytest.mark.parametrize("split_bytes", [9, 25, 1000])
def test_decimals_do_not_round_large_integers(split_bytes):
    text = f"a,{2**53 + 1}\nb,0.25\na,0.5\na,2\nb,1\na,{-(2**53)}\n".encode()
    lines = run(Average, text, settings={SPLIT_SIZE: split_bytes}).text.splitlines()
    assert sorted(lines) == [b"a\t0.875", b"b\t0.625"]


@pytest.mark.parametrize("job", [Average, average_combiner.Average, Top])
@pytest.mark.parametrize("line", ["a,1,5", "a,NaN", "a,inf", "a,", "a,0x10", "name,mark"])
def test_a_line_without_one_plain_number_is_refused(job, line):
    with pytest.raises(TaskFailed, match="while mapping"):
        run_job(job, [line])


def test_top_tells_large_integers_apart():
    lines = [f"a,{2**53 + 1}", "", f"b,{2**53}"]
    assert run_job(Top, lines, params={"n": 1}) == [("a", 2**53 + 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"a,1\nb\n", "must have 2 fields"), (b"a,2,5\nb\n", "not 'a,2,5'"), (b"a,x\n", "'x'")],
)
def test_average_refuses_a_bad_line(text, message):
    with pytest.raises(TaskFailed, match=f"(?s){message}.*in0 at offsets 0 to"):
        run(Average, text)


@pytest.mark.parametrize("memory", [300_000, 2**30])
@pytest.mark.parametrize("is_presorted", [False, True])
def test_terasort(memory, is_presorted):
    rng = random.Random(1)
    records = [rng.randbytes(100) for _ in range(20_000)]
    data = b"".join(sorted(records) if is_presorted else records)
    result = run(TeraSort, data, memory=memory, settings={"mapreduce.job.reduces": 4})
    assert result.text == b"".join(sorted(records))
    assert max(map(len, result.files.values())) < 1.25 * len(data) / 4


SHOP = {"orders": ["tea,1", "jam,1", "egg,3"], "customers": ["1,Ann", "2,Bo"]}
BOUGHT = [("Ann", "tea"), ("Ann", "jam")]


@pytest.mark.parametrize(
    ("job", "given", "params", "expected"),
    [
        (average_combiner.Average, ["a,1", "a,2", "b,4", "a,6"], {}, [("a", 3), ("b", 4)]),
        (Filter, ["ab", "b", "ca"], {"pattern": "a"}, [(None, "ab"), (None, "ca")]),
        (Distinct, ["b", "a", "b", "b"], {}, [("a", None), ("b", None)]),
        (Top, ["a,1", "b,9", "c,3", "d,10", "e,2"], {"n": 2}, [("d", 10), ("b", 9)]),
        (History, ["s,10,c", "t,1,x", "s,9,b", "", "s,2,a"], {}, [("s", "a,b,c"), ("t", "x")]),
        (reduce_join.Buyers, SHOP, {}, [*BOUGHT, ("Bo", None), ("3", "egg")]),
        (broadcast_join.Buyers, SHOP, {}, [*BOUGHT, ("3", "egg")]),
        (merge_join.SideBySide, {"left": "a\t1\nb\t2", "right": "b\t3"}, {}, [("b", "2\t3")]),
    ],
)
def test_on_lists(job, given, params, expected):
    assert run_job(job, given, params=params, reducers=1 if job.reducers else 0) == expected


def test_best_school():
    marks = ["x,art,1", "x,art,9", "y,art,6", "x,law,2", ""]
    best = run_job(best_school.Best, run_job(best_school.Averages, marks))
    assert best == [("art", "y\t6"), ("law", "x\t2")]


def test_grep():
    counts = run_job(grep.Matches, ["ac ab", "ad ad"], params={"pattern": "a."})
    assert run_job(grep.CommonestFirst, counts) == [(2, "ad"), (1, "ab"), (1, "ac")]


def test_tfidf():
    files = [b"Cat cat dog bird", b"dog, bird", b"bird", b""]
    result = run(InvertedIndex, *files, settings={"mapreduce.job.reduces": 3})
    index = dict(line.split("\t") for line in result.text.decode().splitlines())
    assert index.keys() == {"bird", "cat", "dog"}
    assert index["cat"] == f"in0={math.log(4) / 2:.4f}"
    assert index["dog"] == f"in1={math.log(2) / 2:.4f} in0={math.log(2) / 4:.4f}"


def test_teragen_gives_the_same_records_on_any_cluster():
    one, three = (run(TeraGen, slots=slots, settings={"rows": 25_000}) for slots in (1, 3))
    assert (len(one.files), len(three.files)) == (1, 3)
    assert one.text == three.text
    assert len({one.text[at : at + 10] for at in range(0, len(one.text), 100)}) == 25_000


def test_teravalidate():
    a, b, c = (letter * 100 for letter in (b"a", b"b", b"c"))
    checksum = sum(map(zlib.crc32, (a, b, c)))
    assert run(TeraValidate, a + b, c).text == b"records\t3\nchecksum\t%x\n" % checksum
    for parts in [(b + a, c), (a + c, b)]:
        with pytest.raises(TaskFailed, match="out of order"):
            run(TeraValidate, *parts)


def test_every_job_fits_a_screen_and_is_listed(capsys):
    assert howdah(["example"]) == 0
    listing = capsys.readouterr().out
    for path in Path(examples.__path__[0]).glob("[a-z]*.py"):
        assert f"  {path.stem} " in listing
        source = path.read_text()
        assert "howdah.mapreduce" not in source or source.count("\n") <= 40, path.name
