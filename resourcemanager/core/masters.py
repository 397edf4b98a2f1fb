"""What ApplicationMasters ask: to register, for containers, for news, and to finish."""

from collections.abc import Iterable
from itertools import islice

from howdah.common.errors import AccessDenied, InvalidRequest, LimitExceeded, Unavailable
from howdah.common.security.authority import Principal
from howdah.common.yarn import RESULT_BYTES_MAX, Fenced, Resync
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.resourcemanager.core import checks, lifecycle
from howdah.resourcemanager.core.mailbox import Mailbox, master_topic
from howdah.resourcemanager.core.state import MASTER_WANT, Application, Attempt, News, State
from howdah.resourcemanager.scheduler import limits
from howdah.resourcemanager.scheduler.model import Container, Tenant, Terms, Want

WANTS_MAX = 200_000  # Waiting at once, for one application.
_GROUPS_MAX = 1000
_PLACES_MAX = 100  # For one want.
_ENDPOINT_BYTES_MAX = 16 * 1024
_LAUNCH_BYTES_WAITING_MAX = 256 * 1024 * 1024  # For one application.
_ASK_BYTES_MIN = 1024  # What an ask costs in memory, however small its launch context.
_EVENTS_PER_REPLY = 500

SessionRequest = pb.AllocateRequest | pb.AwaitEventsRequest


class Masters:
    def __init__(self, state: State) -> None:
        self._state = state

    def must_wait_to_register(self, request: pb.RegisterMasterRequest, caller: Principal) -> bool:
        """Until the nodes have said what runs, a want might be granted a second time."""
        _, attempt = self._current(request, caller)
        return self._state.is_recovering and attempt.ended_unheard is not None

    def register(self, request: pb.RegisterMasterRequest, caller: Principal) -> pb.MasterSession:
        state = self._state
        application, attempt = self._current(request, caller)
        if self.must_wait_to_register(request, caller):
            raise Unavailable("the ResourceManager has restarted, and waits for its nodes")
        mailbox = attempt.mailbox or self._open_session(application, attempt, request)
        attempt.deadline = state.now + state.master_expiry_s
        return pb.MasterSession(
            session=mailbox.session,
            queue=application.report.queue,
            attempts_max=application.origin.submission.attempts_max,
            cluster=state.ledger.pool.total.message(),
            node_count=len(state.ledger.pool.usable),
        )

    def allocate(self, request: pb.AllocateRequest, caller: Principal) -> None:
        application, attempt, _ = self._in_session(request, caller)
        ledger, tenant = self._state.ledger, application.tenant
        if wants := self._new_wants(application, attempt, request.asks):
            attempt.highest_want = max(wants)
            ledger.add_wants(tenant, wants.values())
        for want_id in request.releases:
            if want := tenant.wants.get(want_id):
                ledger.remove_want(tenant, want)
            elif want_id != MASTER_WANT and (container := attempt.containers.get(want_id)):
                self._release(container)

    def events(self, request: pb.AwaitEventsRequest, caller: Principal) -> pb.Events | None:
        """None while there are none, which is how every poll begins."""
        application, _, mailbox = self._in_session(request, caller)
        if not (news := mailbox.after(request.events_seen)):
            return None
        reply = self._outlook(application)
        for item in islice(news, _EVENTS_PER_REPLY):
            if isinstance(item, Container):
                self._state.describe(item, reply.events.add().granted)
            elif isinstance(item, yarn.ContainerStatus):
                reply.events.add().ended.CopyFrom(item)
            else:
                reply.events.append(item)
        return reply

    def no_events(self, request: pb.AwaitEventsRequest, caller: Principal) -> pb.Events:
        """The reply to a poll whose time is up."""
        application, _, _ = self._in_session(request, caller)
        return self._outlook(application)

    def finish(self, request: pb.FinishRequest, caller: Principal) -> None:
        report = self._own(request.application, caller).report
        if report.state == pb.FINISHED and request.attempt == len(report.attempts):
            return  # A retry.
        application, _ = self._current(request, caller)
        if request.status not in (pb.Final.SUCCEEDED, pb.Final.FAILED, pb.Final.KILLED):
            raise InvalidRequest("an application must finish as SUCCEEDED, FAILED or KILLED")
        if len(request.result) > RESULT_BYTES_MAX:
            raise LimitExceeded(
                f"an application's result may be {RESULT_BYTES_MAX:,} bytes at most"
            )
        report.result = request.result
        lifecycle.end_application(
            self._state, application, pb.FINISHED, request.status, request.diagnostics
        )

    def _outlook(self, application: Application) -> pb.Events:
        ledger, reply = self._state.ledger, pb.Events()
        reply.node_count = len(ledger.pool.usable)
        limits.headroom(ledger, application.tenant).fill(reply.headroom)
        ledger.pool.total.fill(reply.cluster)
        return reply

    def _own(self, application_id: str, caller: Principal) -> Application:
        if not application_id or caller.application != application_id:
            raise AccessDenied(f"only the containers of {application_id!r} may speak for it")
        if application := self._state.applications.get(application_id):
            return application
        raise Fenced(f"{application_id} has ended")

    def _current(
        self,
        request: SessionRequest | pb.RegisterMasterRequest | pb.FinishRequest,
        caller: Principal,
    ) -> tuple[Application, Attempt]:
        application = self._own(request.application, caller)
        attempt, report = application.attempt, application.report
        if attempt and attempt.number == request.attempt:
            return application, attempt
        earlier = (it.diagnostics for it in report.attempts if it.number == request.attempt)
        why = next(earlier, "") or f"the application is {pb.ApplicationState.Name(report.state)}"
        raise Fenced(f"attempt {request.attempt} of {application.id} is over: {why}")

    def _in_session(
        self, request: SessionRequest, caller: Principal
    ) -> tuple[Application, Attempt, Mailbox[News]]:
        application, attempt = self._current(request, caller)
        if not attempt.mailbox or attempt.mailbox.session != request.session:
            raise Resync("the ResourceManager has restarted: register again")
        attempt.deadline = self._state.now + self._state.master_expiry_s
        if request.HasField("progress") and request.progress >= 0:
            application.report.progress = min(request.progress, 1)
        return application, attempt, attempt.mailbox

    def _open_session(
        self, application: Application, attempt: Attempt, request: pb.RegisterMasterRequest
    ) -> Mailbox[News]:
        state = self._state
        if request.endpoint.ByteSize() > _ENDPOINT_BYTES_MAX:
            raise LimitExceeded(f"an endpoint may be {_ENDPOINT_BYTES_MAX:,} bytes at most")
        wants = self._new_wants(application, attempt, request.asks)
        attempt.highest_want = max([0, *wants, *(it.want for it in request.running)])
        attempt.mailbox = Mailbox(state.next_serial(), master_topic(application.id), state.woken)
        if attempt.number > 1 or attempt.ended_unheard is not None:
            self._tell_of_lost_nodes(application, attempt.mailbox)
        if attempt.ended_unheard is not None:
            self._reconcile(attempt, wants, request.running)
        state.ledger.add_wants(application.tenant, wants.values())
        application.report.state = pb.RUNNING
        application.report.master.CopyFrom(request.endpoint)
        state.announce(application)
        return attempt.mailbox

    def _tell_of_lost_nodes(self, application: Application, mailbox: Mailbox[News]) -> None:
        """Those that went while nobody was registered to hear of it."""
        state = self._state
        for host in state.hosts.values():
            lost_ms = host.record.lost_ms
            may_be_news = not host.mailbox or lost_ms >= state.started_ms
            if lost_ms > application.report.submitted_ms and may_be_news:
                mailbox.post(pb.Event(node_lost=host.record.node))

    def _reconcile(
        self, attempt: Attempt, wants: dict[int, Want], running: Iterable[yarn.Container]
    ) -> None:
        """Squares the master's view with the nodes'. Only what was never granted stays wanted."""
        mailbox, ended = attempt.mailbox, attempt.ended_unheard or {}
        assert mailbox
        attempt.ended_unheard = None
        claimed = {container.want: container for container in running}
        for want_id, container in list(attempt.containers.items()):
            if wants.pop(want_id, None):
                mailbox.post(container)
            elif not claimed.pop(want_id, None) and want_id != MASTER_WANT:
                del attempt.containers[want_id]  # Released before it heard of the grant.
                self._release(container)
        for want_id in [want_id for want_id in wants if want_id in ended]:
            del wants[want_id]
            mailbox.post(pb.Event(granted=ended[want_id].container))
            mailbox.post(ended[want_id])
        for want_id, missing in claimed.items():
            status = ended.get(want_id) or yarn.ContainerStatus(
                container=missing,
                ending=yarn.NODE_LOST,
                diagnostics="no node had it after the ResourceManager restarted",
                finished_ms=self._state.now_ms,
            )
            mailbox.post(status)

    def _release(self, container: Container) -> None:
        why = "its ApplicationMaster released it"
        lifecycle.stop_container(self._state, container, yarn.RELEASED, why)

    def _new_wants(
        self, application: Application, attempt: Attempt, asks: Iterable[pb.Ask]
    ) -> dict[int, Want]:
        """Adds none of them, so that a call is refused whole."""
        tenant = application.tenant
        wants: dict[int, Want] = {}
        groups = set(tenant.groups)
        for ask in asks:
            terms, launch = self._terms(application, ask), ask.launch
            groups.add(terms)
            for asked in ask.wants:
                if asked.id < 1 or asked.id in wants:
                    raise InvalidRequest(f"each want needs its own id, from 1 up, not {asked.id}")
                if asked.id > attempt.highest_want:
                    wants[asked.id] = self._want(asked, terms, launch)
        if len(tenant.wants) + len(wants) > WANTS_MAX or len(groups) > _GROUPS_MAX:
            raise LimitExceeded(
                f"an application may wait for {WANTS_MAX:,} containers, of {_GROUPS_MAX:,} kinds, "
                "at once: ask for the rest as these are granted"
            )
        if wants:
            _count_launches(attempt, tenant, asks)
        return wants

    def _terms(self, application: Application, ask: pb.Ask) -> Terms:
        checks.check_resource(ask.resource)
        checks.check_launch(ask.launch)
        state, tenant = self._state, application.tenant
        shape = state.shape(tenant.user, ask.resource.memory_mb, max(ask.resource.vcores, 1))
        master = state.shape(tenant.user, application.origin.submission.master_memory_mb, 0)
        limits.refuse_impossible(state.ledger, tenant.queue, tenant.user, shape, master)
        return Terms(ask.priority, shape, frozenset(ask.avoid_nodes), ask.strict)

    def _want(self, asked: pb.Want, terms: Terms, launch: yarn.LaunchContext) -> Want:
        names, racks = dict.fromkeys(asked.nodes[:]), dict.fromkeys(asked.racks[:])
        if len(names) + len(racks) > _PLACES_MAX:
            raise LimitExceeded(f"a want may name {_PLACES_MAX} nodes and racks at most")
        known = self._state.ledger.pool.nodes
        if terms.strict and not racks and known.keys().isdisjoint(names):
            raise InvalidRequest(
                f"a strict want must name a rack or a known node, not {list(names)}; "
                "`yarn node -list -all` shows them"
            )
        nodes = []
        for name in names:
            node = known.get(name)
            nodes.append(node.name if node else name)  # One shared string is matched by identity.
            if node and not terms.strict:
                racks[node.rack] = None
        return Want(asked.id, terms, launch, tuple(nodes), tuple(racks))


def _count_launches(attempt: Attempt, tenant: Tenant, asks: Iterable[pb.Ask]) -> None:
    """Bounds the memory that waiting wants hold. The count is brought up to date only when high."""
    added = [
        (max(ask.launch.ByteSize(), _ASK_BYTES_MIN), [want.id for want in ask.wants])
        for ask in asks
    ]
    added_bytes = sum(size for size, _ in added)
    if attempt.launch_bytes + added_bytes > _LAUNCH_BYTES_WAITING_MAX:
        waiting = tenant.wants.keys()
        attempt.launches = [it for it in attempt.launches if not waiting.isdisjoint(it[1])]
        attempt.launch_bytes = sum(size for size, _ in attempt.launches)
    if attempt.launch_bytes + added_bytes > _LAUNCH_BYTES_WAITING_MAX:
        raise LimitExceeded(
            f"an application's waiting asks may hold {_LAUNCH_BYTES_WAITING_MAX:,} bytes of launch "
            "contexts: let wants share one, or name large files by URI"
        )
    attempt.launches += added
    attempt.launch_bytes += added_bytes
