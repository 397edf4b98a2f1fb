"""`mapred streaming` as users type it. The jobs run on a cluster, from and to local files."""

import gzip
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from howdah.cli.jobs.streaming import command
from howdah.common.errors import Unsupported
from howdah.mapreduce.streaming.child import _Feeder
from howdah.testing.cluster import wait_until
from tests.streaming import plain

LIB = "org.apache.hadoop.mapred.lib"
ONE_ATTEMPT = ("-D", "mapred.map.max.attempts=1", "-D", "mapred.reduce.max.attempts=1")
SUM = r"""awk '{ n[$1] += $2 } END { for (k in n) print k "\t" n[k] }'"""


class Streaming:
    """Runs jobs in a folder, from `in` to `out`."""

    def __init__(self, folder, cluster, capfd):
        self.folder, self._cluster, self._capfd = folder, cluster, capfd

    def write(self, name, content):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)

    def run(self, *arguments, code=0):
        """The log."""
        paths = ["-input", f"file:{self.folder}/in", "-output", f"file:{self.folder}/out"]
        with self._cluster.as_default():
            exit_code = command.main([*paths, *map(str, arguments)])
        log = self._capfd.readouterr().err
        assert exit_code == code, log
        return log

    @property
    def parts(self):
        paths = sorted(self.folder.glob("out/part*"))
        return {path.name: path.read_bytes() for path in paths}

    @property
    def text(self):
        return b"".join(self.parts.values())


@pytest.fixture
def job(tmp_path, cluster, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    streaming = Streaming(tmp_path, cluster, capfd)
    streaming.write("in/a", b"10\n2\n1\n")
    return streaming


def test_keys_sort_as_text(job):
    log = job.run("-mapper", "cat", "-reducer", "cat")
    assert job.parts == {"part-00000": b"1\t\n10\t\n2\t\n"}
    assert (job.folder / "out/_SUCCESS").exists()
    for line in [
        r"INFO impl.YarnClientImpl: Submitted application application_\d+_\d{4}",
        r"INFO mapreduce.Job: Running job: job_\d+_\d{4}",
        r"INFO mapreduce.Job:  map 100% reduce 100%",
        r"INFO mapreduce.Job: Counters: \d+",
        r"\t\tReduce input groups=3",
        r"INFO streaming.StreamJob: Output directory: file:/.*/out",
    ]:
        assert re.search(f"{line}$", log, re.MULTILINE), line


def test_keys_sort_as_numbers_under_the_old_names(job):
    job.run(
        *("-D", f"mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator"),
        *("-Dmapred.text.key.comparator.options=-n", "-mapper", "cat"),
    )
    assert job.text == b"1\t\n2\t\n10\t\n"


def test_a_mapper_need_not_read_all_its_input(job):
    job.write("in/a", b"123456789\n" * 1_000_000)
    job.run("-mapper", "head -1", "-reducer", "head -1")
    assert job.text == b"123456789\t\n"


def test_grep_without_a_match_fails_unless_told_otherwise(job):
    log = job.run("-mapper", "grep z", "-D", "mapreduce.map.maxattempts=2", code=1)
    assert "subprocess failed with code 1" in log
    assert "exit code 1" in log
    assert "stream.non.zero.exit.is.failure=false" in log
    assert re.search(r"Task Id : attempt_\d+_\d{4}_m_000000_0, Status : FAILED\n", log)
    assert log.endswith("Streaming Command Failed!\n")
    assert not (job.folder / "out").exists()
    job.run("-mapper", "grep z", "-reducer", "wc", "-D", "stream.non.zero.exit.is.failure=false")
    assert job.parts == {"part-00000": b""}


@pytest.mark.parametrize(
    "script",
    [
        b"#!/bin/sh\r\ntr 1 x\r\n",
        b"\xef\xbb\xbf#!/usr/bin/env sh\ntr 1 x\n",
        b"tr 1 x\n",
    ],
    ids=["CRLF", "BOM", "no interpreter"],
)
def test_a_shipped_script_runs_as_it_was_saved(job, script):
    job.write("bin/map", script)
    log = job.run("-file", "bin/map", "-mapper", "bin/map", "-reducer", "NONE")
    assert " map 100% reduce 0%\n" in log
    assert job.parts == {"part-00000": b"x0\t\n2\t\nx\t\n"}


@pytest.mark.slow
def test_a_local_job_leaves_the_users_script_alone(job):
    job.write("map", script := b"#!/bin/sh\r\ntr 1 x\r\n")
    job.run("-fs", "file:///", "-files", "map", "-mapper", "./map")
    assert job.text == b"2\t\nx\t\nx0\t\n"
    assert (job.folder / "map").read_bytes() == script
    assert not os.access(job.folder / "map", os.X_OK)


@pytest.mark.parametrize(
    ("mapper", "cause"),
    [
        ("absent.py", "ship it with -files"),
        ("cat | cat", "No shell runs the command"),
        ("sh script", "The lines of script end in CRLF"),
        ("python -c 1/0", "ZeroDivisionError: division by zero\nPipeMapRed"),
        ("sh -c 'kill -9 $$'", "signal 9"),
    ],
)
@pytest.mark.slow
def test_a_failure_names_its_cause(job, mapper, cause):
    job.write("script", b"cat\r\n")
    assert cause in job.run("-files", "script", "-mapper", mapper, *ONE_ATTEMPT, code=1)


def test_keys_land_where_hadoop_puts_them_through_a_combiner(job):
    words = [b"w%d" % (number % 50) for number in range(1000)] + [b"\xff", b"\xf4", b"caf\xe9"]
    job.write("in/a", b"".join(word + b" 1\r\n" for word in words))
    log = job.run(
        *("-mapper", "tr ' ' '\t'", "-combiner", SUM, "-reducer", "cat"),
        *("-numReduceTasks", 3, "-cmdenv", "LC_ALL=C"),
    )
    expected = {f"part-0000{number}": b"" for number in range(3)}
    for word, count in sorted(Counter(words).items()):
        number = plain.partition(plain.signed(word), 3, seed=1)
        expected[f"part-0000{number}"] += b"%b\t%d\n" % (word, count)
    assert job.parts == expected
    assert "Combine input records=1003" in log


@pytest.mark.slow
@pytest.mark.parametrize("combiner", [(), ("-combiner", "cat")], ids=["alone", "combined"])
@pytest.mark.parametrize("variety", [3, 3000, 10**9])
def test_every_line_arrives_whether_it_repeats_or_spills(job, variety, combiner):
    rng = random.Random(variety)
    numbers = [rng.randrange(variety) for _ in range(400_000)]
    lines = [b"%d\t%d\n" % divmod(number, 7) for number in numbers]
    job.write("in/a", b"".join(lines))
    log = job.run(
        *("-mapper", "cat", *combiner, "-reducer", "cat", "-numReduceTasks", 2),
        *("-D", "howdah.task.buffer-share=0.004"),
    )
    assert Counter(job.text.splitlines(keepends=True)) == Counter(lines)
    for part in job.parts.values():
        keys = [line.partition(b"\t")[0] for line in part.splitlines()]
        assert keys == sorted(keys)
    for counter in ("Map output", "Reduce input", "Reduce output"):
        assert f"{counter} records=400000\n" in log
    assert f"Reduce input groups={len({number // 7 for number in numbers})}\n" in log
    assert variety < 10**9 or re.search("Spilled Records=[1-9]", log)


def test_a_file_that_hadoop_leaves_whole_reaches_one_mapper(job):
    for name in "abcde":
        job.write(f"in/{name}", b"header\n" + b"row\n" * 100_000)
    job.run("-mapper", "sed 1d", "-reducer", "uniq -c")
    assert job.text.split() == [b"500000", b"row"]


def test_the_number_of_maps_and_the_delimiter_can_be_chosen(job):
    job.write("in/a", b"a;b;c;d;e;f;")
    job.run(
        *("-D", "mapred.map.tasks=3", "-D", "textinputformat.record.delimiter=;"),
        *("-mapper", "paste -sd+", "-reducer", "NONE"),
    )
    assert sorted(job.parts.values()) == [b"a+b\t\n", b"c+d\t\n", b"e+f\t\n"]


def test_without_commands_lines_are_keyed_by_offset(job):
    job.write("in/a", b"a\nbcdefgh\nij\nk\n")
    assert "add -mapper cat" in job.run("-reducer", "cat", code=1)
    job.run("-numReduceTasks", 2)
    assert job.parts == {"part-00000": b"0\ta\n2\tbcdefgh\n10\tij\n", "part-00001": b"13\tk\n"}


def test_secondary_sort(job):
    job.write("in/a", b"a.2.x\nb.1.y\na.10.z\nb.9.w.v\n")
    job.run(
        *("-D", "stream.map.output.field.separator=.", "-D", "map.output.key.field.separator=."),
        *("-D", "stream.num.map.output.key.fields=2", "-D", "num.key.fields.for.partition=1"),
        *("-D", f"mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator"),
        *(
            "-D",
            "mapreduce.partition.keycomparator.options=-k2,2nr",
            "-jobconf",
            "mapred.reduce.tasks=4",
        ),
        *("-partitioner", f"{LIB}.KeyFieldBasedPartitioner", "-lazyOutput"),
        *("-mapper", "cat", "-combiner", f"{LIB}.IdentityReducer", "-reducer", "cat"),
    )
    assert job.parts == {"part-00001": b"a.10\tz\na.2\tx\n", "part-00002": b"b.9\tw.v\nb.1\ty\n"}


def test_aggregate(job):
    job.write("in/a", b"LongValueSum:n\t2\nUniqValueCount:u\tx\nDoubleValueSum:d:e\t1.5\n")
    job.write("in/b", b"LongValueSum:n\t3\nUniqValueCount:u\tx\nValueHistogram:h\ta\t3\n")
    job.run("-mapper", "cat", "-reducer", "aggregate", "-D", "mapred.max.split.size=40")
    assert job.text == b"d:e\t1.5\nn\t5\nu\t1\nh\t1\t3\t3\t3\t3.0\t0.0\n"


def test_aggregate_adds_a_line_as_often_as_it_repeats(job):
    job.write("in/a", b"LongValueSum:n\t2\n" * 150_000 + b"LongValueSum:m\t1\n")
    log = job.run("-mapper", "cat", "-reducer", "aggregate")
    assert job.text == b"m\t1\nn\t300000\n"
    assert "Combine input records=150001\n" in log


@pytest.mark.slow
def test_aggregate_names_a_key_that_it_cannot_take(job):
    log = job.run("-mapper", "cat", "-reducer", "aggregate", code=1)
    assert "a key is Type:id, where Type is one of LongValueSum" in log
    assert "the key b'1'" in log


def test_reporter_lines_and_the_environment(job):
    job.write("in/b", b"x\n")
    job.write(
        "map",
        b"""#!/bin/sh
        yes reporter:counter:Own,lines,2 | head -50000 >&2
        printf 'reporter:counter:two,fields\\nreporter:status:up\\nreporter:counter:Own,last,1' >&2
        echo "${map_input_file##*/} $mapreduce_task_ismap $mapred_reduce_tasks $my_name $X $Y" \\
          "${mapreduce_task_id%%_*} $mapreduce_task_partition $mapred_job_name"
        """,
    )
    log = job.run(
        *("-files", "map#other", "-mapper", "other", "-D", "my.name=$a b", "-cmdenv", "X=c d"),
        *("-D", "mapreduce.map.env=Y=e", "-D", "mapreduce.job.name=f"),
    )
    assert job.text == b"".join(b"%c true 1 $a b c d e task 0 f\t\n" % name for name in b"ab")
    assert "\tOwn\n\t\tlines=200000\n\t\tlast=2\n" in log


def test_combined_input_gives_one_mapper_all_of_a_maps_files(job):
    job.write("in/b", b"unended")
    job.write("in/c.gz", gzip.compress(b"packed\n"))
    job.run(
        *("-inputformat", f"{LIB}.CombineTextInputFormat", "-reducer", "NONE"),
        *("-mapper", "sh -c 'echo ${map_input_file##*/} $(cut -f2)'"),
    )
    assert job.text == b"a 10 2 1 unended packed\t\n"


def test_a_mapper_that_stops_reading_is_not_started_again_on_combined_input(job):
    for name in "abc":
        job.write(f"in/{name}", f"{name}\n".encode() * 200_000)  # More than a pipe holds.
    job.run(
        *("-D", "mapreduce.input.fileinputformat.split.minsize=10000000"),
        *("-inputformat", f"{LIB}.CombineTextInputFormat", "-reducer", "NONE"),
        *("-mapper", "head -n 1"),
    )
    assert job.text == b"0\ta\n"


def test_small_blocks_are_fed_together_and_not_one_to_a_pause():
    source, sink = os.pipe()
    with open(source, "rb") as reader, open(sink, "wb", buffering=0) as pipe:
        assert _Feeder(pipe, iter([memoryview(b"line\n")] * 100)).feed() == 500
        assert reader.read() == b"line\n" * 100


def test_other_formats_give_the_mapper_keys_too(job):
    job.write("in/a", b"k\tv\nj\n")
    job.run(
        *("-inputformat", "KeyValueTextInputFormat", "-D", "stream.map.input.field.separator=="),
        *("-mapper", "cat", "-D", "mapred.output.compress=true"),
        *("-D", "mapred.output.compression.codec=org.apache.hadoop.io.compress.GzipCodec"),
    )
    assert gzip.decompress(job.parts["part-00000.gz"]) == b"j=\t\nk=v\t\n"


@pytest.mark.slow
def test_each_of_n_lines_gets_a_map(job):
    job.run("-inputformat", f"{LIB}.NLineInputFormat", "-mapper", "cat", "-numReduceTasks", 0)
    assert sorted(job.parts.values()) == [b"0\t10\n", b"3\t2\n", b"5\t1\n"]


@pytest.mark.slow
def test_sequence_files_pass_between_jobs(job):
    job.write("in/a", b"k\t\xff\nj\tv\n")
    job.run("-mapper", "cat", "-outputformat", "org.apache.hadoop.mapred.SequenceFileOutputFormat")
    job.write("in/a", job.parts["part-00000"])
    (job.folder / "out").rename("first")
    job.run("-inputformat", "SequenceFileAsTextInputFormat", "-reducer", "cat")
    assert job.text == b"j\tv\nk\t\xff\n"


@pytest.mark.slow
def test_an_archive_is_unpacked_for_a_job_in_the_background(job):
    job.write("tools/map.sh", b"tr 1 x")
    archive = shutil.make_archive("tools", "gztar", "tools")
    job.run("-archives", f"{archive}#kit", "-mapper", "sh kit/map.sh", "-background")
    wait_until((job.folder / "out").exists)
    assert job.text == b"2\t\nx\t\nx0\t\n"


@pytest.mark.slow
def test_a_mapper_runs_on_empty_input(job):
    job.write("in/a", b"")
    job.run("-mapper", "echo hello")
    assert job.text == b"hello\t\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("-reducers 2", 1, "Unrecognized option: -reducers; try -reducer"),
        ("-reducer wc -l", 1, "Unrecognized option: -l"),
        ("-reducer python r.py", 1, "a command of several words needs quotes"),
        ("-reducer", 1, "-reducer needs a value"),
        ("-io typedbytes", 1, "commands read and write lines of text"),
        ("-inputreader StreamXmlRecordReader", 1, "-inputreader is not supported"),
        ("-inputformat com.example.Own", 1, "stands in for here are TextInputFormat, "),
        (f"-reducer {LIB}.LongSumReducer", 1, "stands in for here are IdentityReducer"),
        ("-partitioner com.example.HashPartitioner", 1, "KeyFieldBasedPartitioner"),
        ("-file absent.py", 2, "absent.py: No such file"),
        ("-D stream.num.map.output.key.fields=two", 3, "must be a whole number"),
        ("-input /absent", 5, "Input path does not exist: hdfs://"),
    ],
)
def test_a_job_that_cannot_start_exits_as_on_hadoop(job, arguments, code, message):
    assert message in job.run("-mapper", "cat", *arguments.split(), code=code)


def test_existing_output_is_left_alone(job):
    job.write("out/part-00000", b"kept")
    assert "already exists" in job.run("-mapper", "cat", code=4)
    assert job.text == b"kept"


def test_any_other_jar_is_told_what_runs():
    with pytest.raises(Unsupported, match=r"Hadoop Streaming.*howdah run"):
        command.jar(["hadoop-mapreduce-examples.jar", "wordcount", "in", "out"])


@pytest.mark.slow
def test_an_interrupt_kills_the_job_and_its_command(job, cluster):
    job.write(
        "map", f"echo $$ > {job.folder}/new; cd {job.folder}; mv new pid; exec sleep 600".encode()
    )
    arguments = ["-files", "map", "-mapper", "map", "-input", f"file:{job.folder}/in"]
    hadoop = [
        os.path.join(os.path.dirname(sys.executable), "hadoop"),
        "jar",
        "hadoop-streaming.jar",
    ]
    with subprocess.Popen(
        [*hadoop, *arguments, "-output", "never"], env=cluster.environment
    ) as run:
        wait_until((job.folder / "pid").exists)
        mapper = psutil.Process(int((job.folder / "pid").read_text()))
        run.send_signal(signal.SIGINT)
        assert run.wait() == 6
    wait_until(lambda: not mapper.is_running() or mapper.status() == psutil.STATUS_ZOMBIE)
