"""A job's status, from whoever knows it: its ApplicationMaster, its last report or its history."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.status import APPLICATION_TYPE, application_of, job_id, without_tasks
from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.config import Config
from howdah.common.errors import NotFound, Unauthenticated, Unavailable
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import ApplicationReport, Final

if TYPE_CHECKING:
    from howdah.client.jobs.history import JobRecords

_MASTER_TIMEOUT_S = 5.0
#: How long an ApplicationMaster gets to wind its job up, before it is killed with it.
_KILL_GRACE_S = 10.0
#: The master has died, and another process may have its port.
_MASTER_GONE = (Unavailable, Unauthenticated)
_FINAL_STATES = {Final.SUCCEEDED: pb.SUCCEEDED, Final.FAILED: pb.FAILED, Final.KILLED: pb.KILLED}


class JobClient:
    def __init__(
        self,
        config: Config | None = None,
        file_systems: FileSystems | None = None,
        credentials: Credentials | None = None,
    ) -> None:
        self.yarn = YarnClient(config, credentials)
        self.config = self.yarn.config
        self.file_systems = file_systems or FileSystems(self.config, credentials=credentials)

    def jobs(self, *, ended_too: bool = False) -> Iterator[ApplicationReport]:
        """Newest first."""
        reports = self.yarn.applications(types=[APPLICATION_TYPE])
        return (report for report in reports if ended_too or not has_ended(report))

    def status(self, job: str, *, with_tasks: bool = False) -> pb.JobStatus:
        """With counters. `with_tasks` adds every task and attempt, and the job's settings.

        Once the ResourceManager has forgotten a job, only its owner finds it.
        """
        application = application_of(job)
        try:
            report = self.yarn.application(application)
        except NotFound:
            if record := self.records(job_id(application), self.yarn.credentials.user).history():
                return record.status if with_tasks else without_tasks(record.status)
            raise NotFound(f"there is no job {job}; `mapred job -list all` shows them") from None
        if report.type != APPLICATION_TYPE:
            raise NotFound(f"{application} is not a MapReduce job; try `yarn application -status`")
        return self.status_of(report, with_tasks=with_tasks)

    def status_of(
        self, report: ApplicationReport, *, with_counters: bool = True, with_tasks: bool = False
    ) -> pb.JobStatus:
        status = pb.JobStatus()
        if report.result and not with_tasks:
            status.ParseFromString(report.result)
        elif has_ended(report):
            status = self._recorded(report) or status
        elif report.master.address:
            with suppress(*_MASTER_GONE):
                status = self._ask_master(report, with_counters, with_tasks)
        _apply_report(status, report)
        return status if with_tasks else without_tasks(status)

    def follow(self, report: ApplicationReport, interval_s: float) -> Iterator[pb.JobStatus]:
        """A status at each interval, and the last one as soon as the job ends."""
        due_at = time.monotonic() + interval_s
        while not has_ended(report):
            report = self.yarn.next_report(report, max(due_at - time.monotonic(), 0))
            if time.monotonic() >= due_at and not has_ended(report):
                yield self.status_of(report, with_counters=False)
                due_at = time.monotonic() + interval_s
        yield self.status_of(report)

    def kill(self, job: str) -> ApplicationReport:
        """Returns once the job has ended, which one that was committing does by succeeding."""
        report = self.yarn.application(application_of(job))
        diagnostics = f"killed by {self.yarn.credentials.user}"
        if report.master.address:
            with suppress(*_MASTER_GONE), self._master(report) as master:
                request = pb.KillJobRequest(diagnostics=diagnostics)
                master.call(request, pb.Acknowledged, timeout_s=_MASTER_TIMEOUT_S, patience_s=0)
                give_up_at = time.monotonic() + _KILL_GRACE_S
                while not has_ended(report) and (left_s := give_up_at - time.monotonic()) > 0:
                    report = self.yarn.next_report(report, left_s)
        return self.yarn.kill(report.id, diagnostics)

    def records(self, job: str, user: str) -> JobRecords:
        from howdah.client.jobs.history import JobRecords, history_folder

        return JobRecords(*self.file_systems.resolve(history_folder(self.config, user)), job)

    def _recorded(self, report: ApplicationReport) -> pb.JobStatus | None:
        """A job whose ApplicationMaster was killed has only what that had saved."""
        records = self.records(job_id(report.id), report.user)
        record = records.history() or records.latest()
        return record.status if record else None

    def _ask_master(
        self, report: ApplicationReport, with_counters: bool, with_tasks: bool
    ) -> pb.JobStatus:
        with self._master(report) as master:

            def ask(with_counters: bool, first_task: int | None) -> pb.JobStatus:
                request = pb.GetStatusRequest(with_counters=with_counters, first_task=first_task)
                return master.call(request, pb.JobStatus, timeout_s=_MASTER_TIMEOUT_S, patience_s=0)

            status = ask(with_counters, 0 if with_tasks else None)
            while with_tasks and len(status.tasks) < status.maps.tasks + status.reduces.tasks:
                status.tasks.extend(ask(False, len(status.tasks)).tasks)
            return status

    def _master(self, report: ApplicationReport) -> Channel:
        endpoint = report.master
        credentials = Credentials(endpoint.client_token, endpoint.certificate_pem or None)
        return Channel("ApplicationMaster", endpoint.address, credentials, self.config)

    def close(self) -> None:
        self.yarn.close()
        self.file_systems.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def state_of(report: ApplicationReport) -> pb.State.ValueType:
    if has_ended(report):
        return _FINAL_STATES[report.final_status]
    return pb.RUNNING if report.attempts else pb.WAITING


def _apply_report(status: pb.JobStatus, report: ApplicationReport) -> None:
    """The ResourceManager has the last word on how a job ended."""
    state = state_of(report)
    if status.state != state:
        status.state, status.finished_ms = state, report.finished_ms
        status.diagnostics = report.diagnostics if has_ended(report) else ""
    status.id, status.name, status.user = job_id(report.id), report.name, report.user
    status.queue, status.submitted_ms = report.queue, report.submitted_ms
    status.waiting_reason = report.waiting_reason
