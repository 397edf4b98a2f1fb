import bz2
import gzip
import os
import pty
import re
import signal
import subprocess
import sys
import uuid
import zlib
from pathlib import Path

import pytest

from howdah.cli.fs.catalog import COMMANDS
from howdah.cli.fs.copying import _stdin_chunks
from howdah.cli.fs.formatting import human_size
from howdah.cli.fs.permissions import changed_mode
from howdah.cli.fs.progress import TransferBar
from howdah.client.hdfs.blocks.reader import FileReader
from howdah.testing.cluster import wait_until
from tests.cli.shell import hdfs, ok


@pytest.fixture(autouse=True)
def fs(cluster, tmp_path, monkeypatch):
    """Each test is a user of its own, in an empty home folder and an empty local folder."""
    user = f"u{uuid.uuid4().hex[:7]}"
    with cluster.filesystem() as root:
        root.mkdirs(f"/user/{user}")
        root.chown(f"/user/{user}", user)
    with cluster.filesystem(user) as filesystem:
        monkeypatch.setenv("HOWDAH_HOME", str(filesystem.config.home))
        monkeypatch.chdir(tmp_path)
        yield filesystem


def make(fs, files):
    assert not any(fs.write_many(files.items()))


def local_tree(top):
    return {
        str(path.relative_to(top)): path.is_file() and path.read_bytes()
        for path in Path(top).rglob("*")
    }


def start(*arguments, **options):
    return subprocess.Popen([Path(sys.executable).with_name("hdfs"), "dfs", *arguments], **options)


def test_ls(fs):
    make(fs, {"d/big": bytes(1536), "d/small": b"x", "d/sub/deep": b""})
    ok("dfs -touch -t 20200102:030405 d/big")
    found, big, _, sub = ok("dfs -ls d").splitlines()
    assert found == "Found 3 items"
    assert big == f"-rw-r--r--   3 {fs.user} supergroup       1536 2020-01-02 03:04 d/big"
    assert re.fullmatch(rf"drwxr-xr-x   - {fs.user} supergroup +0 \S+ \S+ d/sub", sub)
    assert " 1.5 K " in ok("dfs -ls -h d/big")
    assert ok("dfs -ls -C -R").split() == ["d", "d/big", "d/small", "d/sub", "d/sub/deep"]
    assert ok("dfs -ls -C -S -r d").split() == ["d/sub", "d/small", "d/big"]
    assert ok("dfs -ls -C -t d").split()[-1] == "d/big"
    assert ok(f"dfs -ls -C -d hdfs://{fs.home_folder}/?") == f"hdfs://{fs.home_folder}/d\n"


def test_a_missing_path_is_one_line_and_the_others_go_on(fs):
    make(fs, {"here": b"1"})
    assert hdfs("dfs -ls gone") == (1, "", "ls: `gone': No such file or directory\n")
    assert hdfs("dfs -cat 'no*' here") == (1, "1", "cat: `no*': No such file or directory\n")
    assert hdfs("dfs -rm -f gone 'no*'") == (0, "", "")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("-ls -z", 255, "-ls: Illegal option -z\nUsage: hadoop fs [generic options] -ls"),
        ("-mv one", 255, "Not enough arguments: expected 2 but got 1"),
        ("ls", 255, "Did you mean -ls?"),
        ("-chmod 999 .", 255, "mode '999' does not match"),
        ("-getfacl .", 1, "does not have ACLs"),
        ("-mkdir 12:30", 1, "colon"),
        ("-mkdir /forbidden", 1, "Permission denied"),
        ("-ls s3a://bucket/x", 1, 'No FileSystem for scheme "s3a"'),
        ("-ls hdfs://127.0.0.1:1/", 1, "Wrong FS"),
        ("-fs hdfs://127.0.0.1:1 -ls /", 1, "Wrong FS"),
        ("-D dfs.replication=many -ls", 1, "dfs.replication must be a whole number"),
        ("-rm -r ''", 1, "empty string"),
    ],
)
def test_refusals(line, code, message):
    result = hdfs(f"dfs {line}")
    assert result.code == code
    assert message in result.err


def test_every_command_has_help():
    for name in COMMANDS:
        assert ok(f"dfs -{name} --help").startswith(f"-{name} ")


@pytest.mark.parametrize("threads", [1, 3])
def test_a_tree_goes_in_across_and_out(threads):
    for name, size in {"a": 5, "é [1]*": 0, "sub/b": 4096, "sub/large": 1_500_000}.items():
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_bytes(os.urandom(size))
    Path("in/hollow").mkdir()
    ok(f"dfs -put -t {threads} in one")
    ok("dfs -cp one two")
    ok(f"dfs -get -t {threads} two out")
    assert local_tree("out") == local_tree("in")


def test_put_replaces_only_when_forced(fs):
    Path("f").write_text("new")
    make(fs, {"f": b"old", "d/f": b"old"})
    assert hdfs("dfs -put f f").err == "put: `f': File exists\n"
    assert hdfs("dfs -put f d").err == "put: `d/f': File exists\n"
    assert hdfs("dfs -put f f f").err == "put: `f': Is not a directory\n"
    assert hdfs("dfs -put f none/").code == 1
    assert "are identical" in hdfs("dfs -cp -f f f").err
    assert "subdirectory of itself" in hdfs("dfs -cp d d").err
    assert ok("dfs -cat f d/f") == "oldold"
    ok("dfs -D dfs.replication=2 -put -f f")
    assert ok("dfs -stat %r,%b,%F,%a f") + ok("dfs -cat f") == "2,3,regular file,644\nnew"


def test_move_keeps_a_source_that_was_not_copied(fs):
    for name in ("one/x", "two/x", "two/y"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(name)
    assert hdfs("dfs -moveFromLocal -f one/x two/x two/y .").code == 1
    assert local_tree(".") == {"one": False, "two": False, "two/x": b"two/x"}
    assert ok("dfs -cat x y") == "one/xtwo/y"


def test_move_deletes_a_link_and_nothing_behind_it(fs):
    Path("elsewhere/deep").mkdir(parents=True)
    Path("elsewhere/deep/f").write_text("kept")
    Path("in").mkdir()
    Path("in/link").symlink_to("../elsewhere")
    ok("dfs -moveFromLocal in")
    assert ok("dfs -cat in/link/deep/f") == "kept"
    assert local_tree(".") == {
        "elsewhere": False,
        "elsewhere/deep": False,
        "elsewhere/deep/f": b"kept",
    }


def test_move_keeps_a_source_that_grew_meanwhile(fs, monkeypatch):
    Path("log").write_text("early")
    monkeypatch.setattr(TransferBar, "advance", lambda *_: Path("log").write_text("early, late"))
    assert "`log': changed while" in hdfs("dfs -moveFromLocal log").err
    assert Path("log").read_text() == "early, late"


def test_move_to_local_leaves_a_file_that_is_being_written(fs):
    make(fs, {"d/done": b"1"})
    with fs.open("d/open", "wb") as file:
        file.write(b"a")
        file.flush()
        assert "still being written" in hdfs("dfs -moveToLocal d .").err
        file.write(b"b")
    assert ok("dfs -cat d/*") == "ab"
    assert Path("d/done").read_text() == "1"


def test_a_private_tree_is_never_readable_while_it_is_copied(fs, monkeypatch):
    make(fs, {"d/a": b"1", "d/b": b"2"})
    ok("dfs -chmod -R go-rx d")
    modes = []

    def look(bar, size):
        modes.extend(status.mode & 0o077 for status in [fs.stat("e"), *fs.scandir("e")])

    monkeypatch.setattr(TransferBar, "advance", look)
    ok("dfs -cp -p d e")
    assert modes == [0, 0, 0]


def test_setrep_does_not_wait_for_more_replicas_than_there_are_nodes(fs):
    make(fs, {"f": b"1"})
    assert "only 3 DataNodes" in hdfs("dfs -setrep -w 4 f").err


def test_values_come_from_a_hadoop_configuration_file(fs):
    xml = "<configuration><property><name>dfs.replication</name><value>\r\n 2\r\n</value>"
    Path("site.xml").write_text(xml + "</property></configuration>", "utf-8-sig")
    ok("dfs -conf site.xml -touchz two")
    ok("dfs -D dfs.replication=1 -conf site.xml -touchz one")
    assert ok("dfs -stat %r one two") == "1\n2\n"
    Path("site.xml").write_text(xml)
    assert "not a Hadoop XML" in hdfs("dfs -conf site.xml -ls").err


def test_a_mistyped_setting_is_pointed_out(fs):
    assert "did you mean dfs.replication?" in hdfs("dfs -D dfs.replicaton=2 -touchz f").err
    assert not hdfs("dfs -D io.file.buffer.size=4096 -touchz f").err


def test_forced_rm_accepts_paths_that_overlap(fs):
    make(fs, {"d/f": b""})
    ok("dfs -rm -r -f d d/f")


def test_a_loop_of_links_is_reported(fs):
    Path("in").mkdir()
    Path("in/loop").symlink_to(".")
    assert "Too many levels" in hdfs("dfs -put in").err


def test_preserve_and_crc(fs):
    make(fs, {"f": b"abc"})
    ok("dfs -chmod 600 f")
    fs.set_times("f", modified_ms=7000)
    ok("dfs -cp -ptp f g")
    assert ok("dfs -stat '%a %Y' g") == "600 7000\n"
    ok("dfs -get -crc -ignoreCrc g")
    assert Path(".g.crc").read_bytes() == b"crc\0\0\0\2\0" + zlib.crc32(b"abc").to_bytes(4)


def test_stdin_append_merge_and_excerpts(fs):
    ok("dfs -put - new/parents/a", stdin=b"1" * 1024)
    ok("dfs -appendToFile - new/parents/a", stdin=b"2" * 1000)
    Path("more").write_text("3" * 12)
    ok("dfs -appendToFile -n more more new/parents/a")
    assert ok("dfs -head new/parents/a") == "1" * 1024
    assert ok("dfs -tail new/parents/a") == "2" * 1000 + "3" * 24
    assert len(fs.block_locations("new/parents/a")) == 2
    make(fs, {"out/_SUCCESS": b"", "out/p0": b"a", "out/p1": b"b", "out/sub/x": b"no"})
    ok("dfs -getmerge -nl -skip-empty-file out merged")
    assert Path("merged").read_text() == "a\nb\n"
    assert ok("dfs -cat 'out/[^_s]*'") == "ab"


def test_text_decodes_and_names_a_cut_file(fs):
    long = b"line\n" * 500_000
    packed = gzip.compress(long) + gzip.compress(b"end")
    make(fs, {"a": packed, "b.bz2": bz2.compress(long), "c.deflate": zlib.compress(b"c")})
    make(fs, {"plain": b"BZh", "cut.gz": packed[:-3]})
    assert ok("dfs -text a b.bz2 c.deflate plain").encode() == long + b"end" + long + b"cBZh"
    assert "`cut.gz' is not a whole .gz file" in hdfs("dfs -text cut.gz").err


def test_mkdir_mv_rmdir_and_test(fs):
    assert "No such file" in hdfs("dfs -mkdir a/b").err
    ok("dfs -mkdir -p a/b")
    ok("dfs -touchz x y")
    ok("dfs -mv x y a")
    ok("dfs -touchz x")
    assert hdfs("dfs -mv x a").err == "mv: `a/x': File exists\n"
    assert hdfs("dfs -rmdir a").err == "rmdir: `a': Directory is not empty\n"
    ok("dfs -rmdir --ignore-fail-on-non-empty a a/b")
    assert ok("dfs -find . -iname X -print0") == "a/x\0x\0"
    holding = [flag for flag in "edfszrw" if hdfs(f"dfs -test -{flag} x").code == 0]
    assert holding == list("efzrw")
    assert hdfs("dfs -test -w /") == hdfs("dfs -test -e a/b") == (1, "", "")


def test_rm_goes_through_the_trash(fs):
    make(fs, {"d/f": b"kept", "gone": b"", "many/1": b"", "many/2": b""})
    assert hdfs("dfs -rm d").err == "rm: `d': Is a directory\n"
    assert "to trash at" in hdfs("dfs -rm -r d").err
    assert ok("dfs -rm -skipTrash gone") == "Deleted gone\n"
    safely = "dfs -D hadoop.shell.safely.delete.limit.num.files=1 -rm -r -skipTrash -safely many"
    assert (ok(safely, b"n\n"), ok(safely, b"y\n")) == ("", "Deleted many\n")
    ok("dfs -expunge")
    assert ok(f"dfs -cat .Trash/[0-9]*{fs.home_folder}/d/f") == "kept"
    ok("dfs -expunge -immediate")
    assert fs.listdir(".Trash") == []


def test_sizes(fs):
    make(fs, {"d/a": bytes(1000), "d/sub/b": bytes(24)})
    assert ok("dfs -du d") == "1000  3000  d/a\n24    72    d/sub\n"
    assert ok("dfs -du -s -h d") == "1 K  3 K  d\n"
    assert ok("dfs -count d") == f"{2:12} {2:12} {1024:18} d\n"
    assert ok("dfs -count -u d").split() == ["none", "inf", "none", "inf", "d"]
    assert ok("dfs -df").splitlines()[1].startswith(fs.uri)


def test_truncate_concat_setrep_and_checksum(fs):
    make(fs, {"a": b"123456", "b": b"ab", "c": b"c", "same": b"ab"})
    ours, same, other = (line.split("\t")[1:] for line in ok("dfs -checksum b same c").splitlines())
    assert ours == same != other
    assert ok("dfs -truncate -w 2 a").endswith("Truncated a to length: 2\n")
    ok("dfs -concat a b c")
    assert ok("dfs -cat a") == "12abc"
    assert ok("dfs -setrep -w 3 a") == "Replication 3 set: a\nWaiting for a ... done\n"


@pytest.mark.parametrize(
    ("typed", "before", "after"),
    [
        ("1750", 0o644, 0o1750),
        ("u+x,go-r", 0o644, 0o700),
        ("-w", 0o666, 0o444),
        ("a+X", 0o644, 0o644),
        ("a+X", 0o744, 0o755),
        ("g=rw,+t", 0o750, 0o1760),
    ],
)
def test_modes(typed, before, after):
    assert changed_mode(typed, before, is_dir=False) == after


def test_human_sizes():
    sizes = [1023, 1024, 1065, 1024**2 - 1, 5 * 1024**3 // 2]
    assert list(map(human_size, sizes)) == ["1023", "1 K", "1.0 K", "1.0 M", "2.5 G"]


def test_local_paths_by_uri_and_by_default(tmp_path):
    Path("f").write_text("local")
    assert ok(f"dfs -cat file://{tmp_path}/f") == ok("dfs -fs file:/// -cat f") == "local"
    assert "Does not match target filesystem" in hdfs(f"dfs -mv file:{tmp_path}/f g").err


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_put_leaves_nothing_under_the_name(fs, ending):
    with start("-put", "-", "f", stdin=subprocess.PIPE) as put:
        put.stdin.write(bytes(1_500_000))
        put.stdin.flush()
        (staged,) = wait_until(lambda: fs.listdir("."))
        put.send_signal(ending)
        assert put.wait() != 0
    assert staged.name.startswith(".")
    assert [left.name for left in fs.listdir(".")] == [staged.name] * (ending == signal.SIGKILL)


def test_input_is_taken_as_it_comes_so_that_no_signal_waits_for_more(monkeypatch):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b"so far")
        assert next(_stdin_chunks()) == b"so far"


def test_a_pause_in_input_that_does_not_block_is_not_its_end(monkeypatch):
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading) as stdin, open(writing, "wb", buffering=0) as pipe:

        def go_on_once_awaited(*_):
            pipe.write(b"late")
            pipe.close()

        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr("select.select", go_on_once_awaited)
        pipe.write(b"early")
        assert list(_stdin_chunks()) == [b"early", b"late"]


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with (
        open(ours, "rb", buffering=0) as screen,
        start("-put", "-l", "-", "f", stdin=subprocess.PIPE, stderr=theirs) as put,
    ):

        def shows_a_size():
            put.stdin.write(bytes(1024 * 1024))
            return b"MiB" in (screen.read(65536) or b"")

        wait_until(shows_a_size)
    os.close(theirs)
    assert put.returncode == 0


def test_ls_imports_nothing_heavy():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    with start("-ls", stderr=subprocess.PIPE, env=environment, text=True) as ls:
        imported = {line.rpartition("|")[2].strip() for line in ls.stderr}
    assert "howdah.client.hdfs.filesystem" in imported
    assert not imported & {"argparse", "numpy", "pyarrow", "rich", "howdah.client.hdfs.blocks"}


def test_a_folder_that_cannot_be_made_is_reported_once(fs):
    make(fs, {"tree/a": b"1", "tree/b": b"2", "tree/deep/c": b"3", "other/d": b"4"})
    Path("out").mkdir()
    Path("out/tree").touch()
    result = hdfs("dfs -get tree other out")
    assert (result.code, result.err) == (1, "get: `out/tree': File exists\n")
    assert Path("out/other/d").read_bytes() == b"4"


def test_many_files_are_shown_in_order_around_those_that_fail(fs):
    make(fs, {"d/a": b"1", "d/b": b"", "d/c/x": b"?", "d/d": b"2", "d/e": b"?", "d/f": b"3"})
    fs.chmod("d/e", 0)
    result = hdfs("dfs -cat d/*")
    assert (result.code, result.out, len(result.err.splitlines())) == (1, "123", 2)


def test_many_files_go_to_the_trash_beside_their_namesakes(fs):
    make(fs, {"d/b": b"old"})
    ok("dfs -rm d/b")
    make(fs, {"d/a": b"1", "d/b": b"2", "d/c": b"3"})
    assert hdfs("dfs -rm d/*").err.count("Moved: ") == 3
    trashed = fs.glob(f".Trash/Current{fs.absolute('d')}/*")
    assert [fs.read_bytes(it.path) for it in trashed] == [b"1", b"old", b"2", b"3"]


def test_files_being_written_are_streamed_however_small_they_look(fs, monkeypatch):
    make(fs, {"d/a": b"1", "d/c": b"3"})
    grown = b"x" * (2**20 + 1)
    with fs.open("d/b", "wb") as log:
        for part in (grown[:1], grown[1:]):
            log.write(part)
            log.hflush()
        assert fs.stat("d/b").size == 1
        monkeypatch.delattr(FileReader, "pread")  # Which holds all that it reads.
        assert ok("dfs -cat d/*") == f"1{grown.decode()}3"
        ok("dfs -get d out")
    assert [Path("out", name).read_bytes() for name in "abc"] == [b"1", grown, b"3"]
