"""Every transition of applications, attempts and containers.

An application waits for an attempt, which begins when its ApplicationMaster's container is granted.
When the attempt ends, all its containers are stopped, and the application waits again or ends.
A container holds its share of a node until that node reports its end, or is lost.
"""

from functools import lru_cache

from howdah.common.errors import shortened
from howdah.common.yarn import container_id
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import SubmissionRecord
from howdah.resourcemanager.core.state import MASTER_WANT, Application, Attempt, Host, State
from howdah.resourcemanager.scheduler.model import Container, Tenant, Terms, Want
from howdah.resourcemanager.scheduler.queues import Queue

#: Long, since a large archive may have to be localised first.
REGISTRATION_S_MAX = 600.0
#: For an ApplicationMaster to exit in, once it has called `finish`.
EXIT_S_MAX = 10.0
#: Counting also those that were lost or preempted.
_ATTEMPTS_EVER_MAX = 50
_DIAGNOSTICS_CHARS_MAX = 16_000


def remember(state: State, origin: SubmissionRecord, report: pb.ApplicationReport) -> Application:
    tenant = Tenant(
        id=report.id, user=report.user, number=state.next_serial(), priority=report.priority
    )
    application = state.applications[report.id] = Application(origin, report, tenant)
    application.node_names.update(report.nodes)
    if origin.call_id:
        state.by_call[origin.user, origin.call_id] = application
    return application


def activate(state: State, application: Application, queue: Queue) -> None:
    tenant, submission = application.tenant, application.origin.submission
    state.active[tenant] = application
    state.launch_bytes += submission.master.ByteSize()
    state.ledger.admit(tenant, queue)
    if submission.HasField("container_max"):
        largest = submission.container_max
        shape = state.shape(tenant.user, largest.memory_mb, max(largest.vcores, 1))
        state.ledger.expect(tenant, shape)


def want_master(state: State, application: Application) -> None:
    submission, report = application.origin.submission, application.report
    shape = state.shape(report.user, submission.master_memory_mb, 0)
    tried = frozenset(attempt.container.node.name for attempt in report.attempts)
    want = Want(MASTER_WANT, Terms(0, shape, avoid=tried), submission.master)
    state.ledger.add_wants(application.tenant, [want])


def start_container(state: State, container: Container) -> None:
    application = state.active[container.tenant]
    is_master = container.want.id == MASTER_WANT
    if is_master:
        number = len(application.report.attempts) + 1
        application.attempt = Attempt(number, state.now + REGISTRATION_S_MAX)
    attempt = application.attempt
    assert attempt
    attempt.containers_made += 1
    epoch = state.epoch - application.origin.epoch
    container.id = container_id(application.id, attempt.number, attempt.containers_made, epoch)
    container.attempt = attempt.number
    host = state.hosts[container.node.name]
    track(state, application, attempt, host, container)
    host.send(container)
    if is_master:
        state.describe(container, application.report.attempts.add(number=attempt.number).container)
        application.report.waiting_reason = ""
        state.save(application)
    elif attempt.mailbox:
        attempt.mailbox.post(container)


def track(
    state: State, application: Application, attempt: Attempt, host: Host, container: Container
) -> None:
    state.containers[container.id] = attempt.containers[container.want.id] = container
    if host not in application.hosts:
        note_files(application, host)


def note_files(application: Application, host: Host) -> None:
    application.hosts[host] = host.applications[application.id] = None
    if host.node.name not in application.node_names:
        application.node_names.add(host.node.name)
        application.report.nodes.append(host.node.name)


def stop_container(
    state: State, container: Container, ending: yarn.Ending.ValueType, why: str
) -> None:
    if not container.is_stopping:
        container.is_stopping = True
        stop = pb.Stop(container=container.id, ending=ending, diagnostics=why)
        state.hosts[container.node.name].send(pb.Command(stop=stop))


def end_container(state: State, container: Container, status: yarn.ContainerStatus) -> None:
    application = state.active[container.tenant]
    del state.containers[container.id]
    state.ledger.remove_container(container)
    seconds = state.now - container.started_at
    shape = container.shape
    application.memory_mb_seconds += shape.memory * seconds
    application.vcore_seconds += shape.cores * seconds
    attempt = application.attempt
    if attempt and attempt.containers.get(container.want.id) is container:
        del attempt.containers[container.want.id]
        hear_of_end(state, application, attempt, status)
    elif application.has_ended:
        clean_up_if_done(state, state.hosts[container.node.name], application.id)
        _retire_if_idle(state, application)


def hear_of_end(
    state: State, application: Application, attempt: Attempt, status: yarn.ContainerStatus
) -> None:
    if status.container.want == MASTER_WANT:
        is_its_fault = status.ending not in (yarn.NODE_LOST, yarn.PREEMPTED)
        end_attempt(state, application, _why_master_ended(status), counts=is_its_fault)
    elif attempt.mailbox:
        attempt.mailbox.post(status)
    elif attempt.ended_unheard is not None:
        attempt.ended_unheard[status.container.want] = status


def end_attempt(state: State, application: Application, why: str, *, counts: bool) -> None:
    report = application.report
    application.failures += counts
    _close_attempt(state, application, why)
    allowed = application.origin.submission.attempts_max
    if application.failures >= allowed or len(report.attempts) >= _ATTEMPTS_EVER_MAX:
        why = f"attempt {len(report.attempts)} was the last: {why}"
        end_application(state, application, pb.FAILED, pb.Final.FAILED, why)
    else:
        report.state = pb.ACCEPTED
        want_master(state, application)
        state.save(application)


def kill(state: State, application: Application, why: str) -> None:
    if not application.has_ended:
        end_application(state, application, pb.KILLED, pb.Final.KILLED, why)


def end_application(
    state: State,
    application: Application,
    outcome: pb.ApplicationState.ValueType,
    final_status: pb.Final.Status.ValueType,
    diagnostics: str,
) -> None:
    if outcome == pb.FINISHED and application.attempt:
        application.attempt.containers.pop(MASTER_WANT, None)  # It leaves by itself.
        application.exit_by = state.now + EXIT_S_MAX
    _close_attempt(state, application, "" if outcome == pb.FINISHED else diagnostics)
    report, submission = application.report, application.origin.submission
    report.state, report.final_status, report.finished_ms = outcome, final_status, state.now_ms
    report.diagnostics = shortened(diagnostics, _DIAGNOSTICS_CHARS_MAX)
    report.progress = 1
    state.launch_bytes -= submission.master.ByteSize()
    state.launches_dropped += 1
    application.drop_launch()
    state.save(application)
    for host in list(application.hosts):
        clean_up_if_done(state, host, application.id)
    _retire_if_idle(state, application)


def clean_up_if_done(state: State, host: Host, application_id: str) -> None:
    application = state.applications.get(application_id)
    if application_id not in host.applications or (application and not application.has_ended):
        return
    on_node = host.node.containers.keys()
    if application and not on_node.isdisjoint(application.tenant.containers.keys()):
        return
    if host.strays and any(it.application == application_id for it in host.strays.values()):
        return
    del host.applications[application_id]
    if application:
        application.hosts.pop(host, None)
    host.send(_clean_up_command(application_id, application.tenant.user if application else ""))


def archive(state: State, application: Application) -> None:
    application.shrink()
    state.completed.append(application)
    while len(state.completed) > state.completed_max:
        oldest = state.completed.popleft()
        del state.applications[oldest.id]
        state.by_call.pop((oldest.origin.user, oldest.origin.call_id), None)


@lru_cache(maxsize=16)
def _clean_up_command(application_id: str, user: str) -> pb.Command:
    """One serves all of an application's nodes."""
    return pb.Command(clean_up=pb.CleanUp(application=application_id, user=user))


def _close_attempt(state: State, application: Application, why: str) -> None:
    report, attempt = application.report, application.attempt
    state.ledger.clear_wants(application.tenant)
    report.waiting_reason = ""
    if not attempt:
        return
    application.attempt = None
    report.ClearField("master")
    report.attempts[-1].finished_ms = state.now_ms
    report.attempts[-1].diagnostics = shortened(why, _DIAGNOSTICS_CHARS_MAX)
    if attempt.mailbox:
        attempt.mailbox.close()
    for container in attempt.containers.values():
        stop_container(state, container, yarn.RELEASED, "its application's attempt is over")


def _retire_if_idle(state: State, application: Application) -> None:
    if not application.tenant.containers:
        del state.active[application.tenant]
        state.ledger.dismiss(application.tenant)
        archive(state, application)


def _why_master_ended(status: yarn.ContainerStatus) -> str:
    what = {
        yarn.EXITED: f"exited with code {status.exit_code} before it had finished",
        yarn.LAUNCH_FAILED: "could not start",
        yarn.OUT_OF_MEMORY: "ran out of memory",
        yarn.NODE_LOST: "was lost",
    }.get(status.ending, "was stopped")
    where = f"the ApplicationMaster on {status.container.node.name} {what}"
    return f"{where}: {status.diagnostics}" if status.diagnostics else where
