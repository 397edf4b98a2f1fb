"""The gRPC methods: each checks who calls, and hands the request to the core."""

from collections.abc import Callable

from howdah.common.config import Config
from howdah.common.rpc.server import Caller
from howdah.common.yarn import WAIT_S_MAX
from howdah.proto import resourcemanager_pb2 as pb
from howdah.resourcemanager.core import mailbox, reports
from howdah.resourcemanager.shell import Shell

#: A peer polls this many times within its expiry, so one slow reply never looks like silence.
_POLLS_PER_EXPIRY = 4


class _Service:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._core = shell.core

    async def _do(self, event: Callable[[], None]) -> pb.Done:
        await self._shell.answer(event)
        return pb.Done()


class ClientService(_Service):
    async def submit(self, request: pb.Submission, caller: Caller) -> pb.ApplicationReport:
        core = self._core

        def submit() -> pb.ApplicationReport:
            application = core.clients.submit(request, caller.principal, caller.call_id)
            core.schedule()
            core.explain_wait(application)
            return core.clients.report(application.id, caller.principal)

        return await self._shell.answer(submit)

    async def get_application(
        self, request: pb.GetApplicationRequest, caller: Caller
    ) -> pb.ApplicationReport:
        return await self._shell.poll(
            mailbox.report_topic(request.application),
            min(request.wait_ms / 1000, WAIT_S_MAX),
            lambda: self._core.clients.report(request.application, caller.principal),
            lambda report: report.version != request.known_version or report.final_status,
        )

    async def list_applications(
        self, request: pb.ListApplicationsRequest, caller: Caller
    ) -> pb.Applications:
        clients = self._core.clients
        return await self._shell.answer(lambda: clients.applications(request, caller.principal))

    async def kill(self, request: pb.KillRequest, caller: Caller) -> pb.ApplicationReport:
        self._shell.apply(lambda: self._core.clients.kill(request, caller.principal))
        return await self._report(request.application, caller)

    async def amend(self, request: pb.AmendRequest, caller: Caller) -> pb.ApplicationReport:
        self._shell.apply(lambda: self._core.clients.amend(request, caller.principal))
        return await self._report(request.application, caller)

    async def fail_attempt(self, request: pb.FailAttemptRequest, caller: Caller) -> pb.Done:
        return await self._do(lambda: self._core.clients.fail_attempt(request, caller.principal))

    async def update_application(
        self, request: pb.UpdateApplicationRequest, caller: Caller
    ) -> pb.ApplicationReport:
        self._shell.apply(lambda: self._core.clients.update(request, caller.principal))
        return await self._report(request.application, caller)

    async def list_containers(
        self, request: pb.ListContainersRequest, caller: Caller
    ) -> pb.Containers:
        return await self._shell.answer(lambda: self._core.clients.containers(request))

    def list_nodes(self, request: pb.ListNodesRequest, caller: Caller) -> pb.Nodes:
        state = self._core.state
        hosts = (state.hosts[name] for name in sorted(state.hosts))
        return pb.Nodes(nodes=[reports.node_report(state, host) for host in hosts])

    def get_cluster(self, request: pb.GetClusterRequest, caller: Caller) -> pb.ClusterReport:
        return reports.cluster_report(self._core.state)

    async def _report(self, application: str, caller: Caller) -> pb.ApplicationReport:
        clients = self._core.clients
        return await self._shell.answer(lambda: clients.report(application, caller.principal))


class MasterService(_Service):
    async def register_master(
        self, request: pb.RegisterMasterRequest, caller: Caller
    ) -> pb.MasterSession:
        masters = self._core.masters
        await self._shell.poll(
            mailbox.RECOVERY_TOPIC,
            WAIT_S_MAX,
            lambda: masters.must_wait_to_register(request, caller.principal),
            lambda must_wait: not must_wait,
        )
        return await self._shell.answer(lambda: masters.register(request, caller.principal))

    async def allocate(self, request: pb.AllocateRequest, caller: Caller) -> pb.Done:
        return await self._do(lambda: self._core.masters.allocate(request, caller.principal))

    async def await_events(self, request: pb.AwaitEventsRequest, caller: Caller) -> pb.Events:
        masters, principal = self._core.masters, caller.principal

        def look() -> pb.Events | None:
            events = masters.events(request, principal)
            request.ClearField("progress")  # By the next look, a later call may have raised it.
            return events

        wait_s_max = min(WAIT_S_MAX, self._core.state.master_expiry_s / _POLLS_PER_EXPIRY)
        wait_s = min(request.wait_ms / 1000, wait_s_max)
        news = await self._shell.poll(mailbox.master_topic(request.application), wait_s, look, bool)
        return news or await self._shell.answer(lambda: masters.no_events(request, principal))

    async def finish(self, request: pb.FinishRequest, caller: Caller) -> pb.Done:
        return await self._do(lambda: self._core.masters.finish(request, caller.principal))


class NodeService(_Service):
    async def register_node(
        self, request: pb.RegisterNodeRequest, caller: Caller
    ) -> pb.NodeSession:
        caller.principal.require_daemon()
        return await self._shell.answer(lambda: self._core.nodes.register(request))

    async def await_commands(self, request: pb.AwaitCommandsRequest, caller: Caller) -> pb.Commands:
        caller.principal.require_daemon()
        news = await self._shell.poll(
            mailbox.node_topic(request.node),
            min(WAIT_S_MAX, self._core.state.node_expiry_s / _POLLS_PER_EXPIRY),
            lambda: self._core.nodes.commands(request),
            bool,
        )
        return news or pb.Commands()

    async def report_node(self, request: pb.ReportNodeRequest, caller: Caller) -> pb.Done:
        caller.principal.require_daemon()
        return await self._do(lambda: self._core.nodes.report(request))

    async def unregister_node(self, request: pb.UnregisterNodeRequest, caller: Caller) -> pb.Done:
        caller.principal.require_daemon()
        return await self._do(lambda: self._core.nodes.unregister(request))


class AdminService(_Service):
    def __init__(self, shell: Shell, reload_config: Callable[[], Config]) -> None:
        super().__init__(shell)
        self._reload_config = reload_config

    async def refresh_queues(self, request: pb.RefreshQueuesRequest, caller: Caller) -> pb.Done:
        caller.principal.require_superuser("reloading the queues")
        return await self._do(lambda: self._core.refresh_queues(self._reload_config()))

    async def refresh_nodes(self, request: pb.RefreshNodesRequest, caller: Caller) -> pb.Done:
        caller.principal.require_superuser("reloading the excluded nodes")
        config = self._reload_config()
        return await self._do(lambda: self._core.refresh_nodes(config, request.grace_ms))

    async def revoke_tokens(self, request: pb.RevokeTokensRequest, caller: Caller) -> pb.Done:
        caller.principal.require_superuser("revoking tokens")
        return await self._do(lambda: self._core.revoke(request.revocation))
