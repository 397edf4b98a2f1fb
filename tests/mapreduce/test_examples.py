import random

import pytest

from howdah.examples.average import Average
from howdah.examples.terasort import TeraSort
from howdah.examples.wordcount import WordCount
from howdah.mapreduce.task.attempt import TaskFailed
from tests.mapreduce.engine import SPLIT_SIZE, run


@pytest.mark.parametrize("split_bytes", [3, 1000])
def test_wordcount(split_bytes):
    text = b"\xef\xbb\xbfa\r\n  a \xff\tcaf\xc3\xa9 \n\n\xff"
    result = run(WordCount, text, settings={SPLIT_SIZE: split_bytes})
    assert sorted(result.text.splitlines()) == [b"a\t2", b"caf\xc3\xa9\t1", b"\xff\t2"]


def test_average():
    assert run(Average, b"a,1\r\nb,c, 2.5\n\na,2\n").text == b"a\t1.5\nb,c\t2.5\n"


@pytest.mark.parametrize(("text", "message"), [(b"a,1\nb\n", "key,number"), (b"a,x\n", "'x'")])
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
