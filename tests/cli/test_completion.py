import pytest

from howdah.cli.completion import complete


@pytest.fixture
def folder(cluster):
    with cluster.as_default(), cluster.filesystem() as fs:
        for name in ("logs", "lo $(id)", "lo\nst"):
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
        ("hdfs dfs -ls 'open", []),
    ],
)
def test_the_last_word_is_completed(folder, line, words):
    assert complete(line) == words


def test_without_a_cluster_there_are_no_paths(tmp_path, monkeypatch):
    monkeypatch.setenv("HOWDAH_HOME", str(tmp_path))
    assert complete("hdfs dfs -ls /") == []


def test_bash_gets_names_quoted(cluster, folder):
    script = """eval "$(howdah completion bash)"
        COMP_LINE='hdfs dfs -ls /completed/lo' COMP_POINT=26
        _howdah; printf '%s\\n' "${COMPREPLY[@]}" """
    offered = cluster.run("bash", "-c", script).stdout.splitlines()
    assert offered == [r"/completed/lo\ \$\(id\)/", "/completed/logs/"]
