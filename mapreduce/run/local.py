"""A job on this machine. Its master is a process of its own, so the submitter starts no gRPC."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path

from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.scratch import abandon_scratch
from howdah.client.jobs.status import has_ended, without_tasks
from howdah.common.errors import EXPECTED, InvalidRequest, LimitExceeded
from howdah.common.settings.master import MAP_SPECULATIVE, REDUCE_SPECULATIVE
from howdah.common.yarn import ONE_HASH_SEED
from howdah.mapreduce.run.handle import PROGRESS_INTERVAL_S, JobHandle
from howdah.mapreduce.run.resources import copy_tree
from howdah.mapreduce.run.spec import LOCAL_MASTER_MODULE, NO_PYTHON, SPEC_FILE, python_command
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.yarn_pb2 import LocalResource

#: The workers' parent must have no threads, or it cannot fork.
_SINGLE_THREADED = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


class LocalJob(JobHandle):
    def __init__(self, spec: pb.JobSpec, file_systems: FileSystems) -> None:
        self.id = f"job_local{int.from_bytes(os.urandom(6))}_0001"
        self._final: pb.JobStatus | None = None
        self._lock = threading.Lock()
        self._connection, theirs = Pipe()
        # A copy on the same machine would only compete with the original.
        spec.settings[MAP_SPECULATIVE.key] = spec.settings[REDUCE_SPECULATIVE.key] = "false"
        self._output, self._file_systems = spec.output, file_systems
        self._folder = folder = Path(tempfile.mkdtemp(prefix="howdah-job-"))
        try:
            with file_systems, theirs:
                for resource in spec.resources:
                    _localize(resource, file_systems, folder)
                (folder / SPEC_FILE).write_bytes(spec.SerializeToString())
                python = str(folder / spec.python) if spec.python else sys.executable
                if not os.access(python, os.X_OK):
                    raise InvalidRequest(NO_PYTHON)
                home = {"HOWDAH_HOME": str(file_systems.config.home)}
                self._master = subprocess.Popen(
                    [*python_command(python, LOCAL_MASTER_MODULE), self.id, str(theirs.fileno())],
                    cwd=folder,
                    env=os.environ | _SINGLE_THREADED | ONE_HASH_SEED | home,
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C reaches only us, and we kill it in good order.
                )
        except BaseException:
            shutil.rmtree(folder)
            raise

    def status(self, *, with_tasks: bool = False) -> pb.JobStatus:
        request = pb.GetStatusRequest(with_counters=True, first_task=0 if with_tasks else None)
        status = self._ask(request)
        return status if with_tasks else without_tasks(status)

    def follow(self, interval_s: float = PROGRESS_INTERVAL_S) -> Iterator[pb.JobStatus]:
        while not self._final:
            self._connection.poll(interval_s)
            if not has_ended(status := self._ask(pb.GetStatusRequest())):
                yield status
        yield without_tasks(self._final)

    def kill(self) -> pb.JobStatus:
        self._master.terminate()
        with self._lock:
            while not self._final:
                self._receive(pb.KILLED)
        return without_tasks(self._final)

    def close(self) -> None:
        self.kill()
        self._connection.close()

    def _ask(self, request: pb.GetStatusRequest) -> pb.JobStatus:
        with self._lock:
            if self._final:
                return self._final
            with suppress(ConnectionError):  # Its last message is waiting.
                self._connection.send_bytes(request.SerializeToString())
            return self._receive(pb.FAILED)

    def _receive(self, state_if_gone: pb.State.ValueType) -> pb.JobStatus:
        try:
            status = pb.JobStatus.FromString(self._connection.recv_bytes())
        except EOFError, ConnectionError:
            diagnostics = f"the job's master ended with exit code {self._master.wait()}"
            status = pb.JobStatus(id=self.id, state=state_if_gone, diagnostics=diagnostics)
            self._sweep()
        if has_ended(status):
            self._master.wait()
            self._final = status
        return status

    def _sweep(self) -> None:
        """A master that was killed outright has not cleaned up."""
        shutil.rmtree(self._folder, ignore_errors=True)
        with self._file_systems, suppress(*EXPECTED):
            abandon_scratch(*self._file_systems.resolve(self._output), self.id)


def _localize(resource: LocalResource, file_systems: FileSystems, folder: Path) -> None:
    """A copy, not a link, so that no task can change the user's original."""
    fs, source = file_systems.resolve(resource.uri)
    target = folder / resource.alias
    if not resource.is_archive:
        copy_tree(fs, source, LocalFileSystem(), str(target))
        return
    from howdah.common.unpacking import TreeBuilder, unpack

    try:
        with fs.open(source, "rb") as archive:
            unpack(archive, TreeBuilder(target, sys.maxsize))
    except (InvalidRequest, LimitExceeded) as error:
        raise InvalidRequest(f"cannot unpack {resource.uri}: {error}") from None
