"""One node's processes get a hundredth of the time. What is checked is who did the work."""

import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil
import pytest

from howdah.client.hdfs.blocks.stream import BlockStream
from howdah.client.yarn.client import YarnClient
from howdah.mapreduce import Job
from howdah.mapreduce.run.submit import submit
from howdah.testing.cluster import wait_until
from tests.chaos.faults import send
from tests.jobs.gated import Gates, pass_gate

pytestmark = pytest.mark.slow
MIB = 1024 * 1024


@contextmanager
def crawling(daemon):
    def throttle():
        while not is_over.is_set():
            with suppress(psutil.NoSuchProcess):
                send(family := [top, *top.children(recursive=True)], signal.SIGSTOP)
                has_begun.set()
                is_over.wait(0.99)
                send(family, signal.SIGCONT)
                time.sleep(0.01)

    top, has_begun, is_over = psutil.Process(daemon.pid), threading.Event(), threading.Event()
    (thread := threading.Thread(target=throttle)).start()
    try:
        has_begun.wait()
        yield
    finally:
        is_over.set()
        thread.join()


def test_a_reader_leaves_it_even_if_it_is_the_readers_own_node(new_cluster, monkeypatch):
    def counted(stream, *arguments):
        packet = read(stream, *arguments)
        served[int(stream.address.rpartition(":")[2])] += len(packet)
        return packet

    settings = {"howdah.node.name": "node1", "dfs.blocksize": "8m"}
    cluster = new_cluster(nodes=2, settings=settings, roles=["namenode", "datanode"])
    data, served, read = random.Random(0).randbytes(32 * MIB), Counter(), BlockStream.read
    monkeypatch.setattr(BlockStream, "read", counted)
    with cluster.filesystem() as files:
        files.write_bytes("/data", data)
        with crawling(slow := cluster.daemon("datanode", "node1")):
            assert files.read_bytes("/data") == data
    assert 0 < served[slow.ports["transfer"]] < len(data) / 2


def test_tasks_are_run_again_elsewhere(new_cluster, tmp_path):
    gates = Gates(tmp_path / "gates")

    class Work(Job):
        folder = str(gates.folder)

        def map(self, offset, line):
            from howdah.client.yarn.container import Container

            pass_gate(self.folder, "work")
            done_at = time.thread_time() + 1
            while time.thread_time() < done_at:
                pass
            yield Container.current().node, line

    cluster = new_cluster(nodes=3, settings={"yarn.nodemanager.resource.cpu-vcores": 1})
    gates.set("work")
    with cluster.filesystem() as files, YarnClient(cluster.config) as yarn:
        for name in "abc":
            files.write_bytes(f"/in/{name}", name.encode())
        settings = cluster.config.override({"mapreduce.input.fileinputformat.split.maxsize": 1})
        job = submit(Work, "/in", "/out", reducers=0, config=settings)
        wait_until(lambda: len(gates.visitors("work")) == 3, "a task on each node")
        master, *_ = yarn.containers(next(yarn.applications()).id)
        slow = "node2" if master.node.name == "node1" else "node1"
        with crawling(cluster.daemon("nodemanager", slow)):
            gates.open("work")
            job.wait()
        rows = [files.read_bytes(it.path).decode().split() for it in files.glob("/out/part-*")]
    assert sorted(line for _, line in rows) == ["a", "b", "c"]
    assert slow not in [node for node, _ in rows]
