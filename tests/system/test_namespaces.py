"""A cluster on two network namespaces, over TLS, with daemons started by hand."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from functools import partial

import pytest

from howdah.common.presence import announced_ports
from howdah.testing.cluster import wait_until
from tests.system.network import new_network, run

pytestmark = pytest.mark.root

HOSTS = ("first", "second")


@pytest.fixture
def network():
    with new_network(HOSTS) as made:
        yield made


def test_a_job_runs_across_two_hosts(network, tmp_path):
    def environment(host):
        path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
        return os.environ | {"HOWDAH_HOME": str(tmp_path / host), "PATH": path}

    def on(host, *command):
        return run(*network.inside(host, *command), env=environment(host)).stdout

    def addressed(host):
        return ["-Dhowdah.bind-host=0.0.0.0", f"-Dhowdah.advertised-host={network.addresses[host]}"]

    settings = ["-Dhowdah.tls.enabled=true", "-Ddfs.replication=2", "-Ddfs.blocksize=1m"]
    on("first", "howdah", "init", *settings, *addressed("first"))
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    workers = [(host, role) for host in HOSTS for role in ("datanode", "nodemanager")]
    daemons = [*workers, ("first", "namenode"), ("first", "resourcemanager")]
    text = "".join(f"word{number % 1000} {number % 7}\n" for number in range(150_000))
    (tmp_path / "text").write_text(text)

    with ExitStack() as stack:
        for host, role in daemons:
            node = [f"-Dhowdah.node.name={host}", "-Dyarn.nodemanager.resource.cpu-vcores=1"]
            command = network.inside(host, "howdah", "daemon", role, *node, *addressed(host))
            process = stack.enter_context(subprocess.Popen(command, env=environment(host)))
            stack.callback(process.terminate)
        for host, role in daemons:
            folder = tmp_path / host / "daemons" / role
            wait_until(partial(announced_ports, folder), f"the {role} on {host}")

        on("second", "hdfs", "dfs", "-put", tmp_path / "text", "/")
        on("second", "howdah", "example", "wordcount", "/text", "/counts", "--reducers", 2)
        counts = on("first", "hdfs", "dfs", "-cat", "/counts/part-*")

    assert sorted(counts.splitlines()) == sorted(
        f"{w}\t{n}" for w, n in Counter(text.split()).items()
    )
