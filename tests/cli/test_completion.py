import shutil

import pytest

from howdah.cli.completion import complete


@pytest.fixture
def folder(cluster):
    with cluster.as_default(), cluster.filesystem() as fs:
        for name in ("logs", "day=1 a", "lo $(id)", "lo\nst"):
            fs.mkdirs(f"/completed/{name}")
        yield


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("howdah do", ["down", "doctor"]),
        ("/usr/bin/yarn no", ["node"]),
        ("mapred ", ["job", "streaming", "version"]),
        ("hadoop fs -D a=b -mk", ["-mkdir"]),
        ("hdfs dfs -ls -R /completed/log", ["/completed/logs/"]),
        ("hdfs dfs -ls /completed/lo\\ ", ["/completed/lo $(id)/"]),
        ("hdfs dfs -put -f /complet", []),
        ("hdfs dfs -put file /complet", ["/completed/"]),
        ("hdfs dfs -get /complet", ["/completed/"]),
        ("hdfs dfs -get file /complet", []),
        ("howdah run /complet", []),
        ("howdah run job.py /complet", ["/completed/"]),
        ("howdah run job.py --local /complet", []),
        ("hdfs dfs -ls /absent/", []),
        ("hdfs dfs -ls '/completed/lo $", ["/completed/lo $(id)/"]),
        ("hdfs dfs -ls hdfs:///complet", ["hdfs:///completed/"]),
        ("hdfs dfs -ls hdfs://", []),
        ("howdah example wordco", ["wordcount"]),
    ],
)
def test_the_last_word_is_completed(folder, line, words):
    assert complete(line) == words


def test_without_a_cluster_there_are_no_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path))
    assert complete("hdfs dfs -ls /") == []


@pytest.mark.parametrize(
    ("typed", "replaced", "offered"),
    [
        ("/completed/lo", "/completed/lo", [r"/completed/lo\ \$\(id\)/", "/completed/logs/"]),
        ("/completed/day=", "", [r"1\ a/"]),
        ('"/completed/', "/completed/", ["/completed/day=1 a/", "/completed/logs/"]),
    ],
)
def test_bash_gets_the_end_that_it_replaces_quoted(cluster, folder, typed, replaced, offered):
    script = """eval "$(howdah completion bash)"
        COMP_LINE="hdfs dfs -ls $0" COMP_POINT=99
        _howdah hdfs "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    assert cluster.run("bash", "-c", script, typed, replaced).stdout.splitlines() == offered


@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
def test_zsh_passes_on_the_quote_that_it_keeps_out_of_the_word(cluster, folder):
    script = """compdef() { }; compadd() { print -l -- ${(M)@:#/*} }
        eval "$(howdah completion zsh)"
        typeset -A compstate=(quote '"')
        words=(hdfs dfs -ls) CURRENT=4 PREFIX='/completed/day=1 '
        _howdah"""
    assert cluster.run("zsh", "-fc", script).stdout.strip() == "/completed/day=1 a/"
