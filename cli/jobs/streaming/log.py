"""A job's course in Hadoop's log lines, which mrjob and luigi read."""

import sys
from datetime import datetime

from howdah.cli.jobs.display import format_counters, printable
from howdah.client.jobs.status import application_of, has_ended
from howdah.mapreduce.run.handle import JobHandle
from howdah.proto import mapreduce_pb2 as pb

JOB, STREAMING = "mapreduce.Job", "streaming.StreamJob"


def log(level: str, logger: str, message: str) -> None:
    now = datetime.now().isoformat(" ", "milliseconds").replace(".", ",")
    print(f"{now} {level} {logger}: {printable(message)}", file=sys.stderr, flush=True)


class JobLog:
    def __init__(self, handle: JobHandle, *, is_local: bool) -> None:
        self._progress = self._waiting_reason = ""
        self._failures_told: set[str] = set()
        if not is_local:
            log("INFO", "impl.YarnClientImpl", f"Submitted application {application_of(handle.id)}")
        log("INFO", JOB, f"Running job: {handle.id}")

    def show(self, status: pb.JobStatus) -> None:
        for attempt in status.recent_failures:
            if attempt.id not in self._failures_told:
                self._failures_told.add(attempt.id)
                log("INFO", JOB, f"Task Id : {attempt.id}, Status : FAILED\n{attempt.diagnostics}")
        is_stalled = not (status.maps.running or status.reduces.running or has_ended(status))
        if is_stalled and status.waiting_reason not in ("", self._waiting_reason):
            self._waiting_reason = status.waiting_reason
            log("INFO", JOB, f"Waiting: {status.waiting_reason}")
        maps, reduces = (_percent(status, phase) for phase in (status.maps, status.reduces))
        if (progress := f" map {maps}% reduce {reduces}%") != self._progress:
            self._progress = progress
            log("INFO", JOB, progress)

    def succeeded(self, status: pb.JobStatus) -> None:
        log("INFO", JOB, f"Job {status.id} completed successfully")
        log("INFO", JOB, format_counters(status))
        log("INFO", STREAMING, f"Output directory: {status.output}")

    def failed(self, status: pb.JobStatus) -> None:
        state = pb.State.Name(status.state)
        log("INFO", JOB, f"Job {status.id} failed with state {state} due to:\n{status.diagnostics}")
        log("INFO", JOB, format_counters(status))
        log("ERROR", STREAMING, "Job not successful!")


def _percent(status: pb.JobStatus, phase: pb.PhaseStatus) -> int:
    if not phase.tasks:
        return 0
    return 100 if status.state == pb.SUCCEEDED else int(phase.progress * 100)
