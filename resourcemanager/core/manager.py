"""The ResourceManager's core, whole.

core.state.now = now
core.clients.submit(...)     # Or anything on `masters` or `nodes`; and `tick` every second.
core.schedule()
core.take_records()          # Journal and sync these before anything is answered.
core.take_woken()            # Then the long polls on these topics have news.
"""

from collections.abc import Iterable

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, require
from howdah.common.settings.resourcemanager import EXCLUDED_NODES
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import Record
from howdah.proto.rpc_pb2 import Revocation
from howdah.resourcemanager.core import lifecycle, recovery
from howdah.resourcemanager.core.clients import Clients
from howdah.resourcemanager.core.masters import Masters
from howdah.resourcemanager.core.nodes import Nodes
from howdah.resourcemanager.core.state import Application, IssueToken, State
from howdah.resourcemanager.scheduler import limits, preemption
from howdah.resourcemanager.scheduler.config import SchedulerConfig
from howdah.resourcemanager.scheduler.model import Container
from howdah.resourcemanager.scheduler.scheduler import Scheduler

TICK_S = 1.0


class ResourceManager:
    def __init__(
        self, config: Config, issue_token: IssueToken, now: float, records: Iterable[Record] = ()
    ) -> None:
        self.state = state = State(config, issue_token, now)
        self.clients = Clients(state)
        self.masters = Masters(state)
        self.nodes = Nodes(state)
        self.scheduler = Scheduler(state.ledger)
        self._warned: list[Container] = []
        recovery.restore(state, records)

    def schedule(self) -> int:
        """Grants and launches all that can be, and returns how many."""
        granted = self.scheduler.schedule(self.state.now)
        for container in granted:
            lifecycle.start_container(self.state, container)
        return len(granted)

    def tick(self) -> None:
        """Does what only time brings about."""
        state = self.state
        self.nodes.expire()
        for application in list(state.active.values()):
            self._check_deadlines(application)
        self.schedule()
        self._preempt()
        for application in state.active.values():
            self.explain_wait(application)
        state.ledger.pool.drop_unused_rooms()

    def excuse_silence(self, seconds: float) -> None:
        """For when the ResourceManager itself stood still, and could not have heard anyone."""
        for host in self.state.hosts.values():
            host.heard_at = min(host.heard_at + seconds, self.state.now)
        for application in self.state.active.values():
            if application.attempt:
                application.attempt.deadline += seconds

    def explain_wait(self, application: Application) -> None:
        reason = limits.waiting_reason(self.state.ledger, application.tenant)
        if reason != application.report.waiting_reason:
            application.report.waiting_reason = reason
            self.state.announce(application)

    def refresh_queues(self, config: Config) -> None:
        self.state.ledger.reconfigure(SchedulerConfig.read(config))

    def refresh_nodes(self, config: Config, grace_ms: int) -> None:
        self.nodes.exclude(set(config[EXCLUDED_NODES]), grace_ms)

    def revoke(self, revocation: Revocation) -> None:
        state = self.state
        if not revocation.user:
            raise InvalidRequest("a revocation must name a user")
        if revocation.issued_until_ms <= state.revoked_until_ms.get(revocation.user, -1):
            return  # A retry, which must not kill what was submitted since.
        recovery.note_revocation(state, revocation)
        for host in state.hosts.values():
            host.send(pb.Command(revocation=revocation))
        for application in list(state.active.values()):
            if application.report.user == revocation.user:
                lifecycle.kill(state, application, f"the tokens of {revocation.user} were revoked")
        # Last, so that a journal which has it has the kills too, wherever a crash tears it.
        state.records.append(Record(revocation=revocation))

    def take_records(self) -> list[Record]:
        records, self.state.records = self.state.records, []
        return records

    def take_woken(self) -> list[str]:
        topics = sorted(self.state.woken)
        self.state.woken.clear()
        return topics

    def check_invariants(self) -> None:
        state = self.state
        state.ledger.check_invariants()
        held = {it.id: it for tenant in state.active for it in tenant.containers}
        require(held == state.containers, "every container belongs to an active application")
        require(state.active.keys() == state.ledger.tenants.keys(), "the scheduler knows them all")
        remembered = len(state.active) + len(state.completed)
        require(len(state.applications) == remembered, "an application is active or completed")
        for tenant, application in state.active.items():
            if application.has_ended:
                require(tenant.containers and not tenant.wants, "an ended one only winds down")
            else:
                require(application.attempt or tenant.wants, "one with no master waits for one")

    def _check_deadlines(self, application: Application) -> None:
        state, attempt = self.state, application.attempt
        if attempt and state.now > attempt.deadline:
            silence_s = state.master_expiry_s if attempt.mailbox else lifecycle.REGISTRATION_S_MAX
            why = f"the ApplicationMaster was silent for {silence_s:g} s"
            lifecycle.end_attempt(state, application, why, counts=True)
        if state.now > application.exit_by:
            for container in application.tenant.containers:
                lifecycle.stop_container(state, container, yarn.RELEASED, "it had finished")
        if application.token and state.now > application.renew_at and not application.has_ended:
            application.token = ""
            renewal = pb.Renewal(application=application.id, token=state.token(application))
            for host in application.hosts:
                host.send(pb.Command(renewal=renewal))

    def _preempt(self) -> None:
        state = self.state
        for master in preemption.masters_to_evict(state.ledger):
            why = "it left no room for a container that an application was waiting for"
            lifecycle.stop_container(state, master, yarn.PREEMPTED, why)
        chosen = preemption.tasks_to_preempt(state.ledger)
        for reprieved in set(self._warned).difference(chosen):
            reprieved.warned_at = None
        self._warned = chosen
        for container in chosen:
            if container.warned_at is None:
                self._warn(container)
            elif state.now - container.warned_at >= state.ledger.config.preemption_grace_s:
                why = f"queue {container.tenant.queue.path} was over its share while others waited"
                lifecycle.stop_container(state, container, yarn.PREEMPTED, why)

    def _warn(self, container: Container) -> None:
        state = self.state
        container.warned_at = state.now
        attempt = state.active[container.tenant].attempt
        if attempt and attempt.mailbox and not container.is_stopping:
            warning = pb.Preemption(grace_ms=int(state.ledger.config.preemption_grace_s * 1000))
            state.describe(container, warning.container)
            attempt.mailbox.post(pb.Event(preempting=warning))
