"""Runs the gated word count, and checks it against what a run without faults gives."""

import psutil

from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.jobs.status import counters_of
from howdah.mapreduce.run.submit import submit
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import wait_until
from tests.jobs.gated import COUNTS, MAPS, RECORD_COUNTERS, TEXT


class Trial:
    def __init__(self, cluster, gates, tmp_path):
        self.cluster, self.gates = cluster, gates
        self.fs = cluster.filesystem() if cluster else LocalFileSystem()
        self.folder = f"{tmp_path}/data"
        self.input, self.output = f"{self.folder}/in", f"{self.folder}/out"
        self._handles = []
        lines = TEXT.splitlines(keepends=True)
        for number in range(MAPS):
            self.fs.write_bytes(f"{self.input}/{number}", "".join(lines[number::MAPS]).encode())

    def submit(self, job=None, output=None, params=(), **options):
        """One map for each file, and no speculation unless it is asked for."""
        defaults = {
            "mapreduce.input.fileinputformat.split.maxsize": "16k",
            "mapreduce.map.speculative": False,
            "mapreduce.reduce.speculative": False,
            "howdah.job.local-cores": 2,
        }
        handle = submit(
            job or self.gates.job(),
            self.input,
            output or self.output,
            params=defaults | dict(params),
            config=self.cluster and self.cluster.config,
            **options,
        )
        self._handles.append(handle)
        return handle

    def visitor(self, gate, number=0):
        """Waits until that many have come before it."""
        self.wait_until(self._handles[-1], lambda _: self.gates.visitors(gate)[number:])
        return self.gates.visitors(gate)[number]

    def wait_until(self, handle, condition):
        """`condition` takes the job's status."""

        def holds():
            status = handle.status()
            assert status.state not in (pb.FAILED, pb.KILLED), status.diagnostics
            return condition(status)

        wait_until(holds)

    def text(self, output=None):
        parts = self.fs.glob(f"{output or self.output}/part-*")
        return "".join(self.fs.read_bytes(part.path).decode() for part in parts)

    def names(self, folder):
        return [entry.name for entry in self.fs.listdir(folder)]

    def check(self, handle, output=None):
        """Waits for the job, and returns its status with its tasks."""
        status = handle.wait()
        assert status.state == pb.SUCCEEDED
        parts = [f"part-r-{number:05}" for number in range(status.reduces.tasks)]
        assert self.names(output or self.output) == ["_SUCCESS", *parts]
        expected = sorted(f"{word}\t{count}" for word, count in COUNTS.items())
        assert sorted(self.text(output).splitlines()) == expected
        counters = counters_of(status)
        assert counters["Map-Reduce Framework"].items() >= RECORD_COUNTERS.items()
        assert counters["Gated"] == {"lines": 600}
        assert f".{handle.id}" not in self.names(self.folder)
        return handle.status(with_tasks=True)

    def __enter__(self):
        return self

    def __exit__(self, failure, *details):
        for handle in self._handles:
            with handle:
                handle.kill()
        self.fs.close()


def attempts_of(status, kind, index):
    (task,) = [it for it in status.tasks if it.id.endswith(f"_{kind}_{index:06}")]
    return list(task.attempts)


def has_exited(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
