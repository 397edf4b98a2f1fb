"""A job from start to end: plan or recover, run the tasks, commit, and leave a history.

The end takes four steps, and a later ApplicationMaster can pick up after any of them:

1. The verdict is saved, with every task's winner. It is now decided that the job will commit.
2. The output is assembled and renamed. If that fails, the verdict is saved again as a failure.
3. The verdict is renamed to be the history, which nobody replaces.
4. Scratch files are deleted.
"""

import asyncio
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.history import JobRecords
from howdah.client.jobs.status import has_ended
from howdah.common.errors import EXPECTED, InvalidRequest, LimitExceeded, Unavailable, describe
from howdah.common.settings.tables import BAD_RECORDS_MAX
from howdah.common.yarn import Fenced
from howdah.mapreduce.committer import Committer, committer_of
from howdah.mapreduce.counters import BAD_RECORDS
from howdah.mapreduce.master.core.job import JobCore
from howdah.mapreduce.master.core.model import State
from howdah.mapreduce.master.dispatcher import Dispatcher
from howdah.mapreduce.master.plan import Plan, make_plan, read_policy
from howdah.mapreduce.master.platform import Clock, Platform
from howdah.mapreduce.master.reports import Reports, attempt_id, masked_settings
from howdah.mapreduce.run import code
from howdah.mapreduce.run.output import PendingOutput
from howdah.mapreduce.run.spec import WORKER_MODULE, launch_context
from howdah.proto import mapreduce_pb2 as pb

log = logging.getLogger(__name__)

#: Progress is saved this often at most, and for at most this share of the time.
_SAVE_INTERVAL_S_MIN = 1.0
_SAVE_SHARE_MAX = 0.05


class JobMaster:
    """`identity` has the job's id, its user and this ApplicationMaster's number."""

    def __init__(
        self, spec: pb.JobSpec, identity: pb.JobStatus, file_systems: FileSystems, node: str
    ) -> None:
        self.settings = masked_settings(spec)
        self.dispatcher: Dispatcher | None = None
        self._spec = spec
        self._job, self._attempt = identity.id, identity.master_attempt
        self._file_systems = file_systems
        self._node = node
        self._clock = Clock()
        self._heading = pb.JobStatus(
            name=spec.name,
            state=pb.RUNNING,
            inputs=spec.inputs,
            output=spec.output,
            submitted_ms=spec.submitted_ms,
            started_ms=self._now_ms(),
        )
        self._heading.MergeFrom(identity)
        self._output = PendingOutput(*file_systems.resolve(spec.output), self._job, self._attempt)
        self._records = (
            JobRecords(*file_systems.resolve(spec.records), self._job) if spec.records else None
        )
        self._has_drafts = self._attempt > 1
        self._committer = Committer()
        self._folder_id = ""
        self._kill_order: asyncio.Future[str] = asyncio.Future()
        self._adopt(Plan([], 0, []))

    def status(self, *, with_counters: bool) -> pb.JobStatus:
        status = self._reports.summary(with_counters=with_counters)
        status.MergeFrom(self._heading)
        return status

    def tasks(self, first: int, *, map_counters: bool = True) -> Iterator[pb.TaskStatus]:
        return self._reports.tasks(first, map_counters=map_counters)

    def set_queue(self, queue: str) -> None:
        self._heading.queue = queue

    def kill(self, diagnostics: str) -> None:
        if not self._kill_order.done():
            self._kill_order.set_result(diagnostics)
        if self.dispatcher:
            self.dispatcher.end(State.KILLED, diagnostics)

    async def run(self, platform: Platform, worker_environment: Mapping[str, str]) -> pb.JobStatus:
        """The final status. If it raises instead, another ApplicationMaster may try."""
        if self._attempt > 1 and self._records and (history := self._records.history()):
            await asyncio.to_thread(self._clean_up)
            return history.status
        verdict = None
        try:
            verdict = await self._prepare(platform)
            if not verdict and not self._kill_order.done():
                await self._run_tasks(platform, worker_environment)
        except Fenced, Unavailable:
            raise
        except EXPECTED as error:
            self._core.end(State.FAILED, describe(error), self._clock())
        if not verdict and self._kill_order.done():
            self._core.end(State.KILLED, self._kill_order.result(), self._clock())
        verdict = verdict or self._verdict()
        return await asyncio.to_thread(self._conclude, verdict)

    # Before the tasks

    async def _prepare(self, platform: Platform) -> pb.JobRecord | None:
        """Returns an earlier ApplicationMaster's verdict, if it came to one."""
        record = await asyncio.to_thread(self._inherit) if self._attempt > 1 else None
        if record:
            self._heading.started_ms = record.status.started_ms
            self._adopt(Plan.recorded(record))
            self._reports.restore(record.status, self._clock())
        if record and has_ended(record.status):
            await asyncio.to_thread(self._load_committer_again)
            return record
        planning = asyncio.ensure_future(asyncio.to_thread(self._load, platform, not record))
        self._folder_id = await asyncio.to_thread(self._make_folders)
        # Sampling runs the job's code, which may take any time.
        either: list[asyncio.Future[Plan | None] | asyncio.Future[str]]
        either = [planning, self._kill_order]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if planning.done() and (plan := planning.result()):
            self._adopt(plan)
        return None

    def _make_folders(self) -> str:
        """Now, so that a folder that cannot be written to costs no work."""
        if self._records:
            self._records.make_folder()
        return self._output.prepare()

    def _inherit(self) -> pb.JobRecord | None:
        """Reads only after taking over: a verdict saved later than that is never published."""
        has_work = self._output.take_over()
        return self._records.latest() if self._records and has_work else None

    def _load(self, platform: Platform, needs_plan: bool) -> Plan | None:
        job = code.load(self._spec.code, self._node)
        self._committer = committer_of(job)
        with code.users_code(passing=(InvalidRequest,)):
            self._committer.setup(self._job)
        if not needs_plan:
            return None
        with code.users_code(passing=EXPECTED):
            return make_plan(job, self._spec, self._file_systems, platform.cluster)

    def _load_committer_again(self) -> None:
        """If it cannot be loaded, this attempt fails: the verdict must not change."""
        try:
            self._committer = committer_of(code.load(self._spec.code, self._node))
        except EXPECTED as error:
            raise Unavailable(describe(error)) from None

    def _adopt(self, plan: Plan) -> None:
        policy = read_policy(self._file_systems.config)
        self._plan = plan
        self._core = JobCore(policy, plan.placements(), plan.reduces, self._attempt)
        self._reports = Reports(self._job, self._core, plan.splits)

    # The tasks

    async def _run_tasks(self, platform: Platform, worker_environment: Mapping[str, str]) -> None:
        launch = launch_context(self._spec, WORKER_MODULE)
        launch.environment.update(worker_environment)
        self.dispatcher = Dispatcher(
            self._job,
            self._spec,
            self._plan,
            self._core,
            self._output,
            platform,
            launch,
            self._clock,
        )
        running = asyncio.create_task(self.dispatcher.run())
        if self._records:
            await self._keep_saving(self._records, running)
        await running

    async def _keep_saving(self, records: JobRecords, running: asyncio.Task[None]) -> None:
        """A task that finishes after the last save is run again by the next ApplicationMaster."""
        interval_s, saved = _SAVE_INTERVAL_S_MIN, (0, 0)
        while (await asyncio.wait([running], timeout=interval_s))[1]:
            finished = len(self._core.map_outputs), self._core.reduces.done
            if finished == saved or self._core.state is not State.RUNNING:
                continue
            self._has_drafts, began_s = True, self._clock()
            with _logging_failure("save the job's progress"):
                await asyncio.to_thread(records.save_progress, self._attempt, self.record())
                saved = finished
            interval_s = max(_SAVE_INTERVAL_S_MIN, (self._clock() - began_s) / _SAVE_SHARE_MAX)

    def record(self) -> pb.JobRecord:
        status = self.status(with_counters=True)
        status.tasks.extend(self.tasks(0))
        status.settings.update(self.settings)
        return pb.JobRecord(
            status=status, boundaries=self._plan.boundaries, folder_id=self._folder_id
        )

    # The end

    def _verdict(self) -> pb.JobRecord:
        verdict, core = self.record(), self._core
        diagnostics = code.as_the_user_knows_it(core.diagnostics)
        if culprit := core.culprit:
            failures = len(culprit.task.failures())
            earlier = f" That task failed {failures} times." if failures > 1 else ""
            name = attempt_id(self._job, culprit)
            diagnostics += f"\n\nThis was {name}, on {culprit.node.name}.{earlier}"
        verdict.status.state = pb.State.Value(core.state.name)
        verdict.status.diagnostics, verdict.status.finished_ms = diagnostics, self._now_ms()
        return verdict

    def _conclude(self, verdict: pb.JobRecord) -> pb.JobStatus:
        if verdict.status.state == pb.SUCCEEDED:
            self._try_to_commit(verdict)
        if verdict.status.state == pb.SUCCEEDED:
            with _logging_failure("clean up after the commit"), code.users_code():
                self._committer.cleanup(self._job)
        if verdict.status.state == pb.SUCCEEDED or self._abort(verdict):
            verdict = self._publish(verdict)
        self._clean_up()
        return verdict.status

    def _try_to_commit(self, verdict: pb.JobRecord) -> None:
        try:
            self._save_verdict(verdict)
            self._commit(verdict)
        except Unavailable:
            raise  # The rename may have been made, which the next attempt will see.
        except EXPECTED as error:
            if not self._output.is_committed(verdict.folder_id):
                verdict.status.state = pb.FAILED
                verdict.status.diagnostics = code.as_the_user_knows_it(describe(error))

    def _abort(self, verdict: pb.JobRecord) -> bool:
        """False if the verdict could not be saved, so that there is none to publish."""
        is_saved = False
        with _logging_failure("save the job's history"):
            self._save_verdict(verdict)
            is_saved = True
        self._output.require_entitled()  # Being replaced is no reason for the job to fail.
        with _logging_failure("abort"), code.users_code():
            self._committer.abort(self._job)
        return is_saved

    def _save_verdict(self, verdict: pb.JobRecord) -> None:
        if self._records:
            self._records.save_verdict(self._attempt, verdict)

    def _commit(self, verdict: pb.JobRecord) -> None:
        if self._attempt > 1 and self._output.is_committed(verdict.folder_id):
            return
        self._check_bad_records(verdict.status)
        last = (task.winner for task in self._core.last_phase.tasks)
        winners = {attempt_id(self._job, winner): winner.files for winner in last if winner}
        maps = (task.winner for task in self._core.maps.tasks)  # They may have named outputs.
        self._output.assemble({attempt_id(self._job, w): w.files for w in maps if w} | winners)
        with code.users_code(passing=(InvalidRequest,)):
            self._committer.commit(self._job, list(winners))
        self._output.commit(self._spec.overwrite)

    def _check_bad_records(self, status: pb.JobStatus) -> None:
        count = sum(row.value for row in status.counters if (row.group, row.name) == BAD_RECORDS)
        if count > (allowed := self._file_systems.config[BAD_RECORDS_MAX]):
            raise LimitExceeded(
                f"the input has {count} bad records, and {BAD_RECORDS_MAX.key} allows {allowed}; "
                "the tasks' logs give each one's file and offset"
            )

    def _publish(self, verdict: pb.JobRecord) -> pb.JobRecord:
        """The first history stands, should the ApplicationMaster before this one still run."""
        with _logging_failure("publish the job's history"):
            try:
                if self._records:
                    self._records.publish_verdict(self._attempt)
            except FileExistsError:
                return (self._records and self._records.history()) or verdict
        return verdict

    def _clean_up(self) -> None:
        with _logging_failure("delete the job's scratch files"):
            self._output.discard()
            if self._records and self._has_drafts:
                self._records.discard_drafts()

    def _now_ms(self) -> int:
        return round(self._clock() * 1000)


@contextmanager
def _logging_failure(action: str) -> Iterator[None]:
    """For a step that has no bearing on how the job ends."""
    try:
        yield
    except EXPECTED as error:
        log.warning("could not %s: %s", action, describe(error))
