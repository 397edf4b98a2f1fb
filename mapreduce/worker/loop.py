"""A container's program: runs the attempts that the ApplicationMaster hands it, one by one."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import nullcontext
from functools import cached_property
from typing import NoReturn

from howdah.client.hdfs.base import MISSING
from howdah.client.hdfs.uris import FileSystems
from howdah.client.yarn.container import Container
from howdah.client.yarn.outputs import write_output
from howdah.common.collector import collect_rarely
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, describe, shortened
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import CONNECT_PATIENCE_S, RETRY_PATIENCE_S
from howdah.mapreduce.job import Job
from howdah.mapreduce.run import code, spec
from howdah.mapreduce.run.wire import pack_counters, unpack_split
from howdah.mapreduce.streaming import tasks as streaming
from howdah.mapreduce.streaming.job import StreamingJob
from howdah.mapreduce.task.attempt import Attempt, Progress, TaskFailed
from howdah.mapreduce.task.mapping import run_map
from howdah.mapreduce.task.reducing import run_reduce
from howdah.mapreduce.worker.fetcher import Fetcher
from howdah.proto import mapreduce_pb2 as pb

_MASTER_PATIENCE = Config({CONNECT_PATIENCE_S.key: "20s", RETRY_PATIENCE_S.key: "20s"})
_FIRST_REPORT_S = 0.4
_DIAGNOSTICS_LENGTH_MAX = 8000


def main(arguments: list[str]) -> int:
    collect_rarely()
    container = Container.current()
    certificate = os.environ[spec.MASTER_CERTIFICATE_VARIABLE].encode()
    credentials = Credentials(os.environ.pop(spec.MASTER_TOKEN_VARIABLE), certificate or None)
    address = os.environ[spec.MASTER_ADDRESS_VARIABLE]
    master = Channel("ApplicationMaster", address, credentials, _MASTER_PATIENCE)
    try:
        assignment = master.call(pb.NextAttemptRequest(container=container.id), pb.Assignment)
        if assignment.attempt:
            _Worker(master, container, assignment.briefing).work(assignment)
    except EXPECTED as error:
        print(describe(error), file=sys.stderr)
        return 1
    return 0


class _Run:
    """One attempt, as the thread that reports on it sees it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.progress = Progress()
        self.fetcher: Fetcher | None = None
        self._ticks_reported = -1

    def report(self) -> pb.ProgressReport:
        progress = self.progress
        ticks, self._ticks_reported = self._ticks_reported, progress.ticks
        return pb.ProgressReport(
            attempt=self.name,
            has_worked=ticks != self._ticks_reported,
            progress=progress.fraction,
            status=progress.status,
            counters=pack_counters(progress.counters),
            is_fetching=self.fetcher is not None and self.fetcher.is_fetching,
        )


class _Worker:
    def __init__(self, master: Channel, container: Container, briefing: pb.Briefing) -> None:
        self._master = master
        self._container = container
        self._briefing = briefing
        self._config = Config.load().override(briefing.spec.settings)
        self._file_systems = FileSystems(
            self._config, local=not briefing.spec.records, any_url=True
        )
        self._run: _Run | None = None

    def work(self, assignment: pb.Assignment) -> None:
        logging.basicConfig(level=logging.INFO, format=spec.LOG_FORMAT)
        threading.Thread(target=self._keep_reporting, name="reporter", daemon=True).start()
        while assignment.attempt:
            request = pb.NextAttemptRequest(
                container=self._container.id, result=self._attempt(assignment)
            )
            sys.stdout.flush()  # The container may be stopped as soon as the result is in.
            assignment = self._master.call(request, pb.Assignment)

    @cached_property
    def _job(self) -> type[Job]:
        return code.load(self._briefing.spec.code, self._container.node)

    @cached_property
    def _credentials(self) -> Credentials:
        """For other nodes' outputs. A local job has none."""
        return Credentials.load(self._config)

    def _attempt(self, assignment: pb.Assignment) -> pb.Result:
        run = self._run = _Run(assignment.attempt)
        result = pb.Result()
        try:
            with code.users_code(passing=EXPECTED):
                result.files.extend(self._execute(assignment, run))
        except EXPECTED as error:
            failure = code.as_the_user_knows_it(describe(error))
            result.failure = shortened(failure, _DIAGNOSTICS_LENGTH_MAX)
            result.would_repeat = isinstance(error, TaskFailed) and error.is_permanent
            if self._briefing.spec.records:  # A local job's stderr is the user's terminal.
                print(result.failure, file=sys.stderr)
        result.report.CopyFrom(run.report())
        return result

    def _execute(self, assignment: pb.Assignment, run: _Run) -> list[str]:
        """The files that the attempt wrote for the job's output."""
        container, briefing = self._container, self._briefing
        if not assignment.HasField("split"):
            run.fetcher = Fetcher(
                self._master, container, lambda: self._credentials, assignment, briefing.maps
            )
        attempt = Attempt(
            job=self._job,
            config=self._config,
            file_systems=self._file_systems,
            task=assignment.task,
            reducers=briefing.reduces,
            memory_bytes=container.memory_mb * 1024**2,
            scratch=container.work_folder,
            output_folder=assignment.output_folder,
            progress=run.progress,
            id=run.name,
        )
        is_streaming = issubclass(attempt.job, StreamingJob)
        if run.fetcher:
            reduce = streaming.run_reduce if is_streaming else run_reduce
            reduce(attempt, run.fetcher, briefing.maps)
            return self._files_in(assignment.output_folder, writes_part=True)
        folder, split = container.outputs_folder, unpack_split(assignment.split)
        with write_output(folder, run.name) if briefing.reduces else nullcontext() as output:
            if is_streaming:
                streaming.run_map(attempt, split, output)
            else:
                run_map(attempt, split, output, list(briefing.boundaries))
        if briefing.reduces and not self._job.outputs:
            return []
        return self._files_in(assignment.output_folder, writes_part=not briefing.reduces)

    def _files_in(self, folder: str, *, writes_part: bool) -> list[str]:
        fs, path = self._file_systems.resolve(folder)
        try:
            files = [status.path for status in fs.walk(path) if not status.is_dir]
        except MISSING:
            if writes_part and self._job.output_format.file_name("part") is not None:
                raise
            return []
        return [file.removeprefix(f"{path}/") for file in files]

    def _keep_reporting(self) -> NoReturn:
        pause_s = _FIRST_REPORT_S
        try:
            while True:
                time.sleep(pause_s)
                if self._run:
                    pause_s = self._master.call(self._run.report(), pb.Pace).next_report_ms / 1000
        except EXPECTED as error:
            print(f"stopping: {describe(error)}", file=sys.stderr, flush=True)
        os.killpg(0, signal.SIGKILL)  # A container has its own group. Its work is of no use now.
        os._exit(1)
