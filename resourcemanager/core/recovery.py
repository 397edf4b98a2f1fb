"""Restarting without losing work.

The journal has the applications, their attempts and the nodes, but no container: those are learnt
from the nodes as they register again. An ApplicationMaster that outlived the restart registers
only after every node has, or has been given up, so nothing that runs can be granted again.
"""

import math
from collections.abc import Iterable, Iterator

from howdah.common.errors import ConfigError, InvalidRequest, NotFound
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import (
    Record,
    StandingRecord,
    StartRecord,
    SubmissionRecord,
)
from howdah.proto.rpc_pb2 import Revocation
from howdah.resourcemanager.core import lifecycle
from howdah.resourcemanager.core.mailbox import RECOVERY_TOPIC
from howdah.resourcemanager.core.state import MASTER_WANT, Application, Attempt, Host, State
from howdah.resourcemanager.scheduler.model import Container, Terms, Want

VERSION = 1


def checkpoint(state: State) -> Iterator[Record]:
    """Records that restore what the whole journal would."""
    yield _start_record(state)
    for user, until_ms in state.revoked_until_ms.items():
        yield Record(revocation=Revocation(user=user, issued_until_ms=until_ms))
    for host in state.hosts.values():
        yield Record(node=host.record)
    for application in state.applications.values():
        yield Record(submission=application.origin)
        yield application.standing()


def restore(state: State, records: Iterable[Record]) -> None:
    origins: dict[str, SubmissionRecord] = {}
    standings: dict[str, StandingRecord] = {}
    for record in records:
        match record.WhichOneof("kind"):
            case "start":
                _follow(state, record.start)
            case "submission":
                origins[record.submission.application] = record.submission
            case "standing":
                standings[record.standing.report.id] = record.standing
            case "node":
                state.hosts[record.node.node.name] = Host.of(record.node, state.now)
            case "revocation":
                note_revocation(state, record.revocation)
    state.records.append(_start_record(state))
    for name, host in state.hosts.items():
        if name not in state.excluded:
            state.ledger.pool.nodes[name] = host.node
            state.set_retirement(host, 0)
    # A submission without a standing was cut off by a crash, and so was never acknowledged.
    accepted = (key for key in origins if key in standings)
    applications = [_remember(state, origins[key], standings[key]) for key in accepted]
    for application in sorted(applications, key=lambda it: it.report.finished_ms):
        if application.has_ended:
            state.launches_dropped += 1  # An older checkpoint may have it, even if this has not.
            application.drop_launch()
            lifecycle.archive(state, application)
    for application in applications:
        if not application.has_ended:
            _resume(state, application)
    state.is_recovering = True
    conclude_if_complete(state)


def note_revocation(state: State, revocation: Revocation) -> None:
    earlier_ms = state.revoked_until_ms.get(revocation.user, 0)
    state.revoked_until_ms[revocation.user] = max(earlier_ms, revocation.issued_until_ms)


def take_inventory(
    state: State, host: Host, request: pb.RegisterNodeRequest, *, is_trusted: bool
) -> None:
    """Adopts what a registering node runs, if trusted; the rest may have been replaced by now."""
    held = [*request.running, *(status.container for status in request.ended)]
    for application_id in dict.fromkeys([*request.applications, *(it.application for it in held)]):
        host.applications[application_id] = None
        if application := state.applications.get(application_id):
            lifecycle.note_files(application, host)
    for described in request.running:
        if is_trusted and (owner := _owner(state, described)):
            _adopt(state, *owner, host, described)
        else:
            _disown(host, described)
    for status in request.ended:
        if is_trusted and (owner := _owner(state, status.container)):
            lifecycle.hear_of_end(state, *owner, status)
    for application_id in list(host.applications):
        lifecycle.clean_up_if_done(state, host, application_id)
        application = state.applications.get(application_id)
        if application and not application.has_ended:
            renewal = pb.Renewal(application=application_id, token=state.token(application))
            host.send(pb.Command(renewal=renewal))


def conclude_if_complete(state: State) -> None:
    if not state.is_recovering or any(host.is_awaited for host in state.hosts.values()):
        return
    state.is_recovering = False
    state.woken.add(RECOVERY_TOPIC)
    for application in list(state.active.values()):
        attempt = application.attempt
        if attempt and attempt.ended_unheard is not None:
            # It may be one that had yet to register for the first time.
            attempt.deadline = state.now + lifecycle.REGISTRATION_S_MAX
            if MASTER_WANT not in attempt.containers:
                why = "no node had the ApplicationMaster after the ResourceManager restarted"
                lifecycle.end_attempt(state, application, why, counts=False)


def _start_record(state: State) -> Record:
    return Record(
        start=StartRecord(version=VERSION, started_ms=state.started_ms, epoch=state.epoch)
    )


def _follow(state: State, earlier: StartRecord) -> None:
    if earlier.version > VERSION:
        raise ConfigError(
            f"the ResourceManager's journal has version {earlier.version}, and this Howdah reads "
            f"up to {VERSION}: upgrade it"
        )
    state.started_ms = max(state.started_ms, earlier.started_ms + 1)
    state.epoch = earlier.epoch + 1


def _remember(state: State, origin: SubmissionRecord, standing: StandingRecord) -> Application:
    application = lifecycle.remember(state, origin, standing.report)
    application.failures = standing.failures
    application.memory_mb_seconds = standing.report.memory_mb_seconds
    application.vcore_seconds = standing.report.vcore_seconds
    return application


def _resume(state: State, application: Application) -> None:
    report, root = application.report, state.ledger.root
    report.state, report.waiting_reason = pb.ACCEPTED, ""
    state.announce(application)
    if report.attempts and not report.attempts[-1].finished_ms:
        application.attempt = Attempt(len(report.attempts), math.inf, ended_unheard={})
    try:
        lifecycle.activate(state, application, root.find_leaf(report.queue))
    except NotFound, InvalidRequest:
        lifecycle.activate(state, application, next(it for it in root.walk() if not it.children))
        lifecycle.kill(state, application, f"its queue, {report.queue}, was removed")
        return
    if not application.attempt:
        lifecycle.want_master(state, application)


def _owner(state: State, described: yarn.Container) -> tuple[Application, Attempt] | None:
    application = state.applications.get(described.application)
    attempt = application.attempt if application else None
    if application and attempt and attempt.number == described.attempt:
        is_taken = described.want in attempt.containers
        if attempt.ended_unheard is not None and not is_taken:
            return application, attempt
    return None


def _adopt(
    state: State, application: Application, attempt: Attempt, host: Host, described: yarn.Container
) -> None:
    tenant, resource = application.tenant, described.resource
    shape = state.shape(tenant.user, resource.memory_mb, resource.vcores)
    want = Want(described.want, Terms(described.priority, shape), yarn.LaunchContext())
    started_at = described.started_ms / 1000
    container = Container(
        tenant, want, host.node, described.locality, started_at, described.id, attempt.number
    )
    state.ledger.expect(tenant, shape)
    state.ledger.add_container(container)
    lifecycle.track(state, application, attempt, host, container)


def _disown(host: Host, described: yarn.Container) -> None:
    host.strays[described.id] = described
    host.node.free_memory -= described.resource.memory_mb
    host.node.free_cores -= described.resource.vcores
    why = "the ResourceManager had given it up"
    host.send(
        pb.Command(stop=pb.Stop(container=described.id, ending=yarn.NODE_LOST, diagnostics=why))
    )
