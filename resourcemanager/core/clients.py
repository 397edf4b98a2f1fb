"""What users ask: to submit, see, move and kill applications."""

from collections.abc import Iterator

from howdah.common.errors import AccessDenied, InvalidRequest, LimitExceeded
from howdah.common.security.authority import Principal
from howdah.common.settings.resourcemanager import APPLICATIONS_MAX
from howdah.common.yarn import application_id, parse_application_id
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.resourcemanager_journal_pb2 import Record, SubmissionRecord
from howdah.resourcemanager.core import checks, lifecycle, reports
from howdah.resourcemanager.core.state import Application, State
from howdah.resourcemanager.scheduler.config import DEFAULT_QUEUE
from howdah.resourcemanager.scheduler.limits import refuse_impossible
from howdah.resourcemanager.scheduler.queues import Queue

_PAGE_BYTES = 2 * 1024 * 1024
_CONTAINERS_PER_PAGE = 5000
_LAUNCH_BYTES_HELD_MAX = 1024**3


class Clients:
    def __init__(self, state: State) -> None:
        self._state = state
        self._submitted = 0

    def submit(
        self, submission: pb.Submission, principal: Principal, call_id: bytes = b""
    ) -> Application:
        state = self._state
        if earlier := state.by_call.get((principal.user, call_id)):
            return earlier
        checks.check_submission(submission)
        queue = self._open_queue(submission.queue, principal)
        self._refuse_impossible(submission, queue, principal.user)
        self._refuse_when_full()
        self._submitted += 1
        origin = SubmissionRecord(
            application=application_id(state.started_ms, self._submitted),
            user=principal.user,
            call_id=call_id,
            epoch=state.epoch,
            submission=submission,
        )
        attempts_max = submission.attempts_max or state.attempts_max
        origin.submission.attempts_max = min(attempts_max, state.attempts_max)
        application = lifecycle.remember(state, origin, self._first_report(origin, queue))
        lifecycle.activate(state, application, queue)
        lifecycle.want_master(state, application)
        state.records.append(Record(submission=origin))
        state.save(application)
        return application

    def report(self, application_id: str, principal: Principal) -> pb.ApplicationReport:
        state = self._state
        return reports.application_report(state, state.application(application_id), principal)

    def applications(
        self, request: pb.ListApplicationsRequest, principal: Principal
    ) -> pb.Applications:
        page, page_bytes = pb.Applications(), 0
        for application in self._matching(request):
            if page_bytes > _PAGE_BYTES:
                page.has_more = True
                break
            report = reports.application_report(self._state, application, principal)
            report.ClearField("master")
            report.ClearField("result")
            page.applications.append(report)
            page_bytes += report.ByteSize()
        return page

    def containers(self, request: pb.ListContainersRequest) -> pb.Containers:
        running = self._state.application(request.application).tenant.containers
        later = sorted((it for it in running if it.id > request.after), key=lambda it: it.id)
        page = pb.Containers(has_more=len(later) > _CONTAINERS_PER_PAGE)
        for container in later[:_CONTAINERS_PER_PAGE]:
            self._state.describe(container, page.containers.add())
        return page

    def kill(self, request: pb.KillRequest, principal: Principal) -> None:
        application = self._managed(request.application, principal, "kill")
        why = ": ".join(filter(None, [f"killed by {principal.user}", request.diagnostics]))
        lifecycle.kill(self._state, application, why)

    def amend(self, request: pb.AmendRequest, principal: Principal) -> None:
        application = self._managed(request.application, principal, "change")
        if not application.has_ended:
            raise InvalidRequest(f"{application.id} has not ended")
        report = application.report
        if report.state != pb.FINISHED:  # Or it has had its own say.
            report.state, report.final_status = pb.FINISHED, pb.Final.SUCCEEDED
            report.is_amended = True
            report.diagnostics = f"it had done its work when it was cut short: {report.diagnostics}"
            self._state.save(application)

    def fail_attempt(self, request: pb.FailAttemptRequest, principal: Principal) -> None:
        application = self._managed(request.application, principal, "fail")
        if not 1 <= request.attempt <= len(application.report.attempts):
            raise InvalidRequest(f"{application.id} has no attempt {request.attempt}")
        if application.attempt and application.attempt.number == request.attempt:
            why = f"{principal.user} failed the attempt"
            lifecycle.end_attempt(self._state, application, why, counts=True)

    def update(self, request: pb.UpdateApplicationRequest, principal: Principal) -> None:
        application = self._managed(request.application, principal, "change")
        if application.has_ended:
            raise InvalidRequest(f"{application.id} has ended")
        tenant, report, ledger = application.tenant, application.report, self._state.ledger
        queue = tenant.queue
        if request.HasField("queue"):
            queue = self._open_queue(request.queue, principal)
            if tenant.largest:
                refuse_impossible(ledger, queue, tenant.user, tenant.largest)
        if request.HasField("priority"):
            report.priority = min(request.priority, ledger.config.priority_max)
        report.queue = queue.path
        ledger.move(tenant, queue, report.priority)
        self._state.save(application)

    def _managed(self, application_id: str, principal: Principal, verb: str) -> Application:
        application = self._state.application(application_id)
        if not reports.may_manage(self._state, application, principal):
            raise AccessDenied(
                f"{principal.user} may not {verb} {application_id}: only its owner, "
                f"{application.report.user}, and the administrators of its queue may"
            )
        return application

    def _open_queue(self, typed: str, principal: Principal) -> Queue:
        root = self._state.ledger.root
        leaves = [queue for queue in root.walk() if not queue.children]
        is_obvious = not typed and len(leaves) == 1
        queue = leaves[0] if is_obvious else root.find_leaf(typed or DEFAULT_QUEUE)
        if not queue.config.is_open_to(principal):
            allowed = [leaf.path for leaf in leaves if leaf.config.is_open_to(principal)]
            advice = f"try {', '.join(allowed)}" if allowed else "ask the cluster's owner"
            raise AccessDenied(f"{principal.user} may not submit to queue {queue.path}; {advice}")
        if queue.config.is_stopped:
            raise InvalidRequest(f"queue {queue.path} is stopped, and takes no new applications")
        return queue

    def _refuse_impossible(self, submission: pb.Submission, queue: Queue, user: str) -> None:
        state, largest = self._state, submission.container_max
        master = state.shape(user, submission.master_memory_mb, 0)
        refuse_impossible(state.ledger, queue, user, master)
        if largest.memory_mb:
            task = state.shape(user, largest.memory_mb, max(largest.vcores, 1))
            refuse_impossible(state.ledger, queue, user, task, master)

    def _refuse_when_full(self) -> None:
        state = self._state
        if len(state.active) >= state.applications_max:
            raise LimitExceeded(
                f"{len(state.active)} applications run or wait already, which is the limit "
                f"({APPLICATIONS_MAX.key}); submit again when some have ended"
            )
        if state.launch_bytes > _LAUNCH_BYTES_HELD_MAX:
            raise LimitExceeded(
                "the applications that run or wait hold over 1 GiB of launch contexts; "
                "submit again when some have ended"
            )

    def _first_report(self, origin: SubmissionRecord, queue: Queue) -> pb.ApplicationReport:
        submission = origin.submission
        return pb.ApplicationReport(
            id=origin.application,
            user=origin.user,
            name=submission.name,
            type=submission.type or "YARN",
            queue=queue.path,
            priority=min(submission.priority, self._state.ledger.config.priority_max),
            tags=submission.tags,
            note=submission.note,
            state=pb.ACCEPTED,
            submitted_ms=self._state.now_ms,
        )

    def _matching(self, request: pb.ListApplicationsRequest) -> Iterator[Application]:
        before = parse_application_id(request.before) if request.before else None
        types = {name.lower() for name in request.types}
        tags = {tag.lower() for tag in request.tags}
        for application in reversed(self._state.applications.values()):
            report = application.report
            if (
                (not request.states or report.state in request.states)
                and (not types or report.type.lower() in types)
                and (not tags or not tags.isdisjoint(map(str.lower, report.tags)))
                and request.user in ("", report.user)
                and (not request.queue or f".{report.queue}".endswith(f".{request.queue}"))
                and (not before or parse_application_id(report.id) < before)
            ):
                yield application
