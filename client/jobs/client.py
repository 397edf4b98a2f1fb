"""A job's status, from whoever knows it: its ApplicationMaster, its last report or its history."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.scratch import abandon_scratch, is_committed
from howdah.client.jobs.status import APPLICATION_TYPE, application_of, job_id, without_tasks
from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, InvalidRequest, NotFound, Unauthenticated, Unavailable
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import FINISHED, ApplicationReport, Final

if TYPE_CHECKING:
    from howdah.client.jobs.history import JobRecords

_MASTER_TIMEOUT_S = 5.0
#: How long an ApplicationMaster gets to wind its job up, before it is killed with it.
_KILL_GRACE_S = 10.0
#: How long the containers of a job that was cut short get to go, before its files do.
_STOP_PATIENCE_S, _STOP_POLL_S = 2.0, 0.02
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
        self,
        report: ApplicationReport,
        *,
        with_counters: bool = True,
        with_tasks: bool = False,
        map_counters: bool = True,
    ) -> pb.JobStatus:
        """Without `map_counters`, a running job is spared listing those of each map."""
        status = pb.JobStatus()
        if report.result and not with_tasks:
            status.ParseFromString(report.result)
        elif has_ended(report):
            records = self.records(job_id(report.id), report.user)
            status = (records.history() or self._last_draft(report, records)).status
            self._amend(report, status)
        else:
            if report.master.address:
                with suppress(*_MASTER_GONE):
                    status = self._ask_master(report, with_counters, with_tasks, map_counters)
            status.state = state_of(report)
        _name_after(status, report)
        return status if with_tasks else without_tasks(status)

    def follow(self, report: ApplicationReport, interval_s: float) -> Iterator[pb.JobStatus]:
        """A status at each interval, and the last one as soon as the job ends."""
        due_at = time.monotonic() + interval_s
        while not has_ended(report):
            report = self.yarn.next_report(report, max(due_at - time.monotonic(), 0))
            if time.monotonic() >= due_at and not has_ended(report):
                yield self.status_of(report, with_counters=False)
                due_at = time.monotonic() + interval_s
        with suppress(*EXPECTED):
            self.settle(report)
        yield self.status_of(report)

    def kill(self, job: str, *, at_once: bool = False) -> ApplicationReport:
        """Returns once the job has ended, which one that was committing does by succeeding.

        `at_once` gives its ApplicationMaster no time to wind it up. Nor does another kind get any.
        """
        report = self.yarn.application(application_of(job))
        diagnostics = f"killed by {self.yarn.credentials.user}"
        if report.master.address and report.type == APPLICATION_TYPE and not at_once:
            with suppress(*_MASTER_GONE), self._master(report) as master:
                request = pb.KillJobRequest(diagnostics=diagnostics)
                master.call(request, pb.Acknowledged, timeout_s=_MASTER_TIMEOUT_S, patience_s=0)
                give_up_at = time.monotonic() + _KILL_GRACE_S
                while not has_ended(report) and (left_s := give_up_at - time.monotonic()) > 0:
                    report = self.yarn.next_report(report, left_s)
        report = self.yarn.kill(report.id, diagnostics)
        with suppress(*EXPECTED):
            if self.settle(report):
                report = self.yarn.application(report.id)  # It may have been amended.
        return report

    def settle(self, report: ApplicationReport) -> pb.JobStatus | None:
        """For an ended job whose ApplicationMaster did not finish: cleans up, and writes a history.

        Only the owner's call does anything, since the job chose the paths that are deleted.
        """
        is_ours = report.type == APPLICATION_TYPE and report.user == self.yarn.credentials.user
        was_cut_short = report.state != FINISHED or report.is_amended
        if not (is_ours and report.note and was_cut_short):
            return None
        give_up_at = time.monotonic() + _STOP_PATIENCE_S
        while report.containers_running and time.monotonic() < give_up_at:
            time.sleep(_STOP_POLL_S)
            report = self.yarn.application(report.id)
        job, places = job_id(report.id), pb.JobSpec.FromString(report.note)
        with suppress(InvalidRequest):  # An object store opens only with the job's own settings.
            abandon_scratch(*self.file_systems.resolve(places.output), job)  # No commit can follow.
        if places.staging:
            fs, path = self.file_systems.resolve(places.staging)
            fs.delete(path, recursive=True, missing_ok=True)
        records = self.records(job, report.user)
        if not (record := records.history()):
            record, after_last = self._last_draft(report, records), len(report.attempts) + 1
            _name_after(record.status, report)
            records.save_verdict(after_last, record)
            with suppress(FileExistsError):  # Another caller came to the same verdict first.
                records.publish_verdict(after_last)
        records.discard_drafts()
        self._amend(report, record.status)
        return record.status

    def records(self, job: str, user: str) -> JobRecords:
        from howdah.client.jobs.history import JobRecords, history_folder

        return JobRecords(*self.file_systems.resolve(history_folder(self.config, user)), job)

    def _last_draft(self, report: ApplicationReport, records: JobRecords) -> pb.JobRecord:
        """What a master saved before its end. If it had made the rename, the job has succeeded."""
        record = records.latest() or pb.JobRecord()
        status = record.status
        has_committed = (
            status.state == pb.SUCCEEDED
            and status.output.startswith("hdfs:")  # A `file:` is on some node, not here.
            and is_committed(*self.file_systems.resolve(status.output), record.folder_id)
        )
        if not has_committed and status.state != state_of(report):
            status.state, status.finished_ms = state_of(report), report.finished_ms
            status.diagnostics = report.diagnostics
            _end_tasks(status)
        return record

    def _amend(self, report: ApplicationReport, status: pb.JobStatus) -> None:
        """The ResourceManager cannot see for itself that a job had made its rename."""
        if status.state == pb.SUCCEEDED and report.state != FINISHED:
            with suppress(*EXPECTED):  # Not all who may read a job may change it.
                self.yarn.amend(report.id)

    def _ask_master(
        self, report: ApplicationReport, with_counters: bool, with_tasks: bool, map_counters: bool
    ) -> pb.JobStatus:
        with self._master(report) as master:

            def ask(with_counters: bool, first_task: int | None) -> pb.JobStatus:
                request = pb.GetStatusRequest(
                    with_counters=with_counters,
                    first_task=first_task,
                    omits_map_counters=not map_counters,
                )
                return master.call(request, pb.JobStatus, timeout_s=_MASTER_TIMEOUT_S, patience_s=0)

            status = ask(with_counters, 0 if with_tasks else None)
            while with_tasks and len(status.tasks) < status.maps.tasks + status.reduces.tasks:
                if not (page := ask(False, len(status.tasks)).tasks):
                    break  # Or a faulty master would keep its caller here for ever.
                status.tasks.extend(page)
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


def _end_tasks(status: pb.JobStatus) -> None:
    """What still ran when the draft was saved has ended with the job."""
    status.maps.running = status.reduces.running = 0
    for task in status.tasks:
        if task.state in (pb.WAITING, pb.RUNNING):
            task.state = pb.KILLED
        for attempt in task.attempts:
            if attempt.state == pb.RUNNING:
                attempt.state, attempt.finished_ms = pb.KILLED, status.finished_ms


def _name_after(status: pb.JobStatus, report: ApplicationReport) -> None:
    status.id, status.name, status.user = job_id(report.id), report.name, report.user
    status.queue, status.submitted_ms = report.queue, report.submitted_ms
    status.waiting_reason = report.waiting_reason
