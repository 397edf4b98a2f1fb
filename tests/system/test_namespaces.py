"""A cluster on two network namespaces, over TLS, with daemons started by hand."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from howdah.common.presence import announced_ports
from howdah.testing.cluster import wait_until

pytestmark = pytest.mark.root

ADDRESSES = {"first": "10.213.0.1", "second": "10.213.0.2"}


@pytest.fixture
def namespaces():
    """Joined by one cable, and to nothing else."""
    names = {host: f"howdah-{os.getpid()}-{host}" for host in ADDRESSES}

    def ip(arguments):
        subprocess.run(["ip", *arguments.split()], check=True)

    with ExitStack() as stack:
        for name in names.values():
            ip(f"netns add {name}")
            stack.callback(ip, f"netns delete {name}")
        ip(f"-n {names['first']} link add cable type veth peer cable netns {names['second']}")
        for host, name in names.items():
            ip(f"-n {name} address add {ADDRESSES[host]}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names


def test_a_job_runs_across_two_hosts(namespaces, tmp_path):
    def start(host, *command, **options):
        path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"HOWDAH_HOME": str(tmp_path / host), "PATH": path}
        inside = ["ip", "netns", "exec", namespaces[host], *map(str, command)]
        return subprocess.Popen(inside, env=environment, text=True, **options)

    def run(host, *command):
        process = start(host, *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output, _ = process.communicate()
        assert process.returncode == 0, output
        return output

    def addressed(host):
        return ["-Dhowdah.bind-host=0.0.0.0", f"-Dhowdah.advertised-host={ADDRESSES[host]}"]

    run(
        "first",
        "howdah",
        "init",
        "-Dhowdah.tls.enabled=true",
        "-Ddfs.replication=1",
        *addressed("first"),
    )
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    workers = [(host, role) for host in ADDRESSES for role in ("datanode", "nodemanager")]
    daemons = [*workers, ("first", "namenode"), ("first", "resourcemanager")]
    text = "".join(f"word{number % 1000} {number % 7}\n" for number in range(400_000))
    (tmp_path / "text").write_text(text)

    with ExitStack() as stack:
        for host, role in daemons:
            node = [f"-Dhowdah.node.name={host}", "-Dyarn.nodemanager.resource.cpu-vcores=1"]
            process = stack.enter_context(
                start(host, "howdah", "daemon", role, *node, *addressed(host))
            )
            stack.callback(process.terminate)
        for host, role in daemons:
            folder = tmp_path / host / "daemons" / role
            wait_until(
                lambda folder=folder: announced_ports(folder) is not None, f"{role} on {host}"
            )

        run(
            "second",
            "hdfs",
            "dfs",
            "-Ddfs.blocksize=1m",
            "-Ddfs.replication=2",
            "-put",
            tmp_path / "text",
            "/",
        )
        run("second", "howdah", "example", "wordcount", "/text", "/counts", "--reducers", 2)
        counts = run("first", "hdfs", "dfs", "-cat", "/counts/part-*")

    assert sorted(counts.splitlines()) == sorted(
        f"{w}\t{n}" for w, n in Counter(text.split()).items()
    )
