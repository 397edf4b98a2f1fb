"""What NodeManagers say, what they are told, and what follows when one goes."""

import logging

from howdah.common.errors import ConfigError, InvalidRequest
from howdah.common.settings.cluster import NODE_NAME
from howdah.common.yarn import Resync
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import NodeRecord, Record
from howdah.proto.rpc_pb2 import Revocation
from howdah.resourcemanager.core import lifecycle, recovery
from howdah.resourcemanager.core.mailbox import Mailbox, node_topic
from howdah.resourcemanager.core.reports import node_state
from howdah.resourcemanager.core.state import Host, State
from howdah.resourcemanager.scheduler.model import Container

log = logging.getLogger(__name__)

_REPLY_BYTES = 4 * 1024 * 1024
_GONE_REMEMBERED_S = 24 * 3600
_GRACE_MS_MAX = 2**62  # So that its end fits in a record.

SessionRequest = pb.AwaitCommandsRequest | pb.ReportNodeRequest | pb.UnregisterNodeRequest


class Nodes:
    def __init__(self, state: State) -> None:
        self._state = state

    def register(self, request: pb.RegisterNodeRequest) -> pb.NodeSession:
        state, name = self._state, request.node.name
        if not name or request.capacity.memory_mb < 1 or request.capacity.vcores < 1:
            raise InvalidRequest("a node needs a name, some memory and a core")
        host = state.hosts.get(name)
        if host and host.mailbox and request.instance == host.record.instance:
            mailbox = host.mailbox  # A retry, which may know of more ends.
            host.heard_at = state.now
            self._hear_of_ends(host, request)
        else:
            mailbox = self._admit(request, host)
        revocations = [
            Revocation(user=user, issued_until_ms=until_ms)
            for user, until_ms in state.revoked_until_ms.items()
        ]
        return pb.NodeSession(session=mailbox.session, revocations=revocations)

    def commands(self, request: pb.AwaitCommandsRequest) -> pb.Commands | None:
        """None while there are none, which is how every poll begins."""
        _, mailbox = self._in_session(request)
        if not (unseen := mailbox.after(request.commands_seen)):
            return None
        state, reply, reply_bytes = self._state, pb.Commands(), 0
        commands = reply.commands
        for item in unseen:
            if commands:  # Measuring is costly, and most replies hold a single command.
                reply_bytes += commands[-1].ByteSize()
                if reply_bytes > _REPLY_BYTES:
                    break
            if isinstance(item, Container):
                launch = commands.add().launch
                state.describe(item, launch.container)
                launch.context.CopyFrom(item.want.launch)
                launch.user = item.tenant.user
                if application := state.active.get(item.tenant):
                    launch.token = state.token(application)
            else:
                commands.append(item)
        return reply

    def report(self, request: pb.ReportNodeRequest) -> None:
        host, _ = self._in_session(request)
        if request.HasField("condition") and request.condition != host.condition:
            host.condition.CopyFrom(request.condition)
            condition = pb.NodeReport.State.Name(node_state(self._state, host))
            log.info("%s is %s: %r", host.node.name, condition, host.condition.problem)
            self._update_usable(host)
        self._hear_of_ends(host, request)

    def unregister(self, request: pb.UnregisterNodeRequest) -> None:
        host = self._state.hosts.get(request.node)
        if host and host.mailbox and host.mailbox.session == request.session:
            self._lose(host, pb.NodeReport.SHUTDOWN, "shut down")

    def exclude(self, names: set[str], grace_ms: int) -> None:
        """A negative grace has no end. A later call can only bring the end forward."""
        state = self._state
        state.excluded = names
        for name, host in state.hosts.items():
            if name not in names:
                host.is_retired = False
                state.set_retirement(host, 0)
            elif grace_ms >= 0:
                retire_ms = state.now_ms + min(grace_ms, _GRACE_MS_MAX)
                state.set_retirement(host, min(host.record.retire_ms or retire_ms, retire_ms))
            self._update_usable(host)
        self.expire()

    def expire(self) -> None:
        state = self._state
        for name, host in list(state.hosts.items()):
            silent_s = state.now - host.heard_at
            if not (host.mailbox or host.is_awaited):
                if silent_s > _GONE_REMEMBERED_S:
                    del state.hosts[name]
                    state.ledger.pool.nodes.pop(name, None)
            elif silent_s > state.node_expiry_s:
                self._lose(host, pb.NodeReport.LOST, f"was silent for {state.node_expiry_s:g} s")
            elif name in state.excluded and not host.is_retired:
                self._retire_if_due(host)

    def _in_session(self, request: SessionRequest) -> tuple[Host, Mailbox[Container | pb.Command]]:
        host = self._state.hosts.get(request.node)
        if not host or not host.mailbox or host.mailbox.session != request.session:
            raise Resync("the ResourceManager has restarted, or gave this node up: register again")
        host.heard_at = self._state.now
        return host, host.mailbox

    def _admit(
        self, request: pb.RegisterNodeRequest, earlier: Host | None
    ) -> Mailbox[Container | pb.Command]:
        state = self._state
        record = NodeRecord(
            node=request.node,
            capacity=request.capacity,
            instance=request.instance,
            switches_accounts=request.switches_accounts,
        )
        host = Host.of(record, state.now)
        is_trusted = bool(earlier and self._succeed(earlier, host))
        if not earlier or record != earlier.record:
            state.records.append(Record(node=record))
        state.hosts[host.node.name] = host
        host.mailbox = Mailbox(state.next_serial(), node_topic(host.node.name), state.woken)
        host.condition.CopyFrom(request.condition)
        log.info("%s registered, with %d containers", host.node.name, len(request.running))
        recovery.take_inventory(state, host, request, is_trusted=is_trusted)
        self._update_usable(host)
        recovery.conclude_if_complete(state)
        return host.mailbox

    def _succeed(self, earlier: Host, host: Host) -> bool:
        """Returns whether nothing on the node has been given up for lost."""
        instance = host.record.instance
        if earlier.mailbox and instance == earlier.replaced_instance:
            raise ConfigError(
                f"the NodeManager at {earlier.record.node.address} is also called "
                f"{host.node.name}: give each its own {NODE_NAME.key}"
            )
        is_same = instance == earlier.record.instance
        if not is_same:
            host.replaced_instance = earlier.record.instance
            if earlier.record.state == pb.NodeReport.RUNNING:
                # Its successor is not in yet, and recovery must not conclude without it.
                self._drop(earlier, pb.NodeReport.LOST, "restarted")
        host.record.lost_ms = earlier.record.lost_ms
        host.record.retire_ms = earlier.record.retire_ms
        return is_same and earlier.is_awaited

    def _hear_of_ends(
        self, host: Host, request: pb.ReportNodeRequest | pb.RegisterNodeRequest
    ) -> None:
        state = self._state
        for status in request.ended[:]:  # A list is quicker to walk than protobuf's container.
            container = state.containers.get(status.container.id)
            if container and container.node is host.node:
                lifecycle.end_container(state, container, status)
            elif stray := host.strays.pop(status.container.id, None):
                host.node.free_memory += stray.resource.memory_mb
                host.node.free_cores += stray.resource.vcores
                state.ledger.note_room(host.node)
                lifecycle.clean_up_if_done(state, host, stray.application)

    def _update_usable(self, host: Host) -> None:
        ledger, node = self._state.ledger, host.node
        is_excluded = node.name in self._state.excluded
        if is_excluded:
            ledger.pool.nodes.pop(node.name, None)
        else:
            ledger.pool.nodes[node.name] = node
        is_fit = not (host.condition.problem or host.condition.is_draining or is_excluded)
        ledger.set_usable(node, is_fit and host.mailbox is not None)

    def _retire_if_due(self, host: Host) -> None:
        if 0 < host.record.retire_ms <= self._state.now_ms or not host.applications:
            host.is_retired = True
            self._announce_loss(host)
            for container in host.node.containers:
                why = f"{host.node.name} was decommissioned"
                lifecycle.stop_container(self._state, container, yarn.NODE_LOST, why)

    def _lose(self, host: Host, outcome: pb.NodeReport.State.ValueType, what: str) -> None:
        self._drop(host, outcome, what)
        recovery.conclude_if_complete(self._state)

    def _drop(self, host: Host, outcome: pb.NodeReport.State.ValueType, what: str) -> None:
        state, why = self._state, f"{host.node.name} {what}"
        log.warning("%s, with %d containers", why, len(host.node.containers))
        if host.mailbox:
            host.mailbox.close()
        host.mailbox = None
        host.record.state, host.record.lost_ms = outcome, state.now_ms
        state.records.append(Record(node=host.record))
        self._update_usable(host)
        self._announce_loss(host)
        for application_id in host.applications:
            if application := state.applications.get(application_id):
                application.hosts.pop(host, None)
        host.applications.clear()
        for container in list(host.node.containers):
            status = yarn.ContainerStatus(
                ending=yarn.NODE_LOST, diagnostics=why, finished_ms=state.now_ms
            )
            state.describe(container, status.container)
            lifecycle.end_container(state, container, status)

    def _announce_loss(self, host: Host) -> None:
        for application_id in host.applications:
            application = self._state.applications.get(application_id)
            if application and application.attempt and application.attempt.mailbox:
                application.attempt.mailbox.post(pb.Event(node_lost=host.record.node))
