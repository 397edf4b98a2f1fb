"""Other people's clients, set up as the manual says."""

import re
import shlex
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

from benchmarks.systems import PEER_SCRIPT

MIB = 1024 * 1024
STORAGE = ("namenode", "datanode")
SETTINGS = {"dfs.blocksize": "4m"}
_MANUAL = Path(__file__).parents[2] / "docs/interop.md"


def environment(cluster):
    """As after `eval "$(howdah env)"`."""
    exports = shlex.split(cluster.run("howdah", "env").stdout)
    variables = dict(word.split("=", 1) for word in exports if word != "export")
    return cluster.environment | variables | {"PEER_CONF": variables["HADOOP_CONF_DIR"]}


def recipe(heading):
    """The first block of code under that heading of the manual."""
    section = _MANUAL.read_text().partition(f"# {heading}\n")[2]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


class Java:
    """Hadoop 3.5's shell and client, in a JVM that stays up."""

    def __init__(self, process):
        self._process = process

    def attempt(self, *words):
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        code, _, output = self._process.stdout.readline().partition(" ")
        return int(code), b64decode(output)

    def do(self, *words):
        code, output = self.attempt(*words)
        assert code == 0, output.decode(errors="replace")[-3000:]
        return output

    def dfs(self, *arguments):
        return self.do("dfs", *arguments).decode()

    def cat(self, path):
        return self.do("dfs", "-cat", path)

    def failure(self, *words):
        code, output = self.attempt(*words)
        assert code != 0, output
        return output.decode()


@contextmanager
def running_java(variables):
    source = Path(__file__).with_name("Driver.java")
    command = [PEER_SCRIPT, "java", "-XX:TieredStopAtLevel=1", source]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=variables | {"LC_ALL": "C.UTF-8"}, **pipes) as process:
        try:
            yield Java(process)
        finally:
            process.kill()
