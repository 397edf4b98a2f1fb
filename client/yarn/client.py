"""Submits, follows and manages applications."""

from collections.abc import Iterable, Iterator
from typing import Self

from howdah.common.config import Config
from howdah.common.errors import NotFound
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.cluster import RESOURCEMANAGER_ADDRESS
from howdah.common.yarn import WAIT_S_MAX
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto.rpc_pb2 import Revocation
from howdah.proto.yarn_pb2 import Container


def has_ended(report: pb.ApplicationReport) -> bool:
    return report.final_status != pb.Final.UNDEFINED


class YarnClient:
    """Safe to share among threads. Its calls ride out a restart of the ResourceManager."""

    def __init__(
        self, config: Config | None = None, credentials: Credentials | None = None
    ) -> None:
        self.config = config or Config.load()
        self.credentials = credentials or Credentials.load(self.config)
        self._channel = Channel(
            "ResourceManager", self.config[RESOURCEMANAGER_ADDRESS], self.credentials, self.config
        )

    def submit(self, submission: pb.Submission) -> pb.ApplicationReport:
        """Returns once the application is accepted for good. The report has its id."""
        return self._channel.call(submission, pb.ApplicationReport)

    def application(self, application: str) -> pb.ApplicationReport:
        request = pb.GetApplicationRequest(application=application)
        return self._channel.call(request, pb.ApplicationReport)

    def next_report(
        self, report: pb.ApplicationReport, wait_s: float = WAIT_S_MAX
    ) -> pb.ApplicationReport:
        """Returns as soon as the application's state, master or reason for waiting has changed."""
        request = pb.GetApplicationRequest(
            application=report.id, known_version=report.version, wait_ms=int(wait_s * 1000)
        )
        return self._channel.call(request, pb.ApplicationReport)

    def wait(self, application: str) -> pb.ApplicationReport:
        """The application's last report."""
        report = self.application(application)
        while not has_ended(report):
            report = self.next_report(report)
        return report

    def applications(
        self,
        *,
        states: Iterable[pb.ApplicationState.ValueType] = (),
        types: Iterable[str] = (),
        tags: Iterable[str] = (),
        user: str = "",
        queue: str = "",
    ) -> Iterator[pb.ApplicationReport]:
        """Newest first. A filter that is left out matches all."""
        request = pb.ListApplicationsRequest(
            states=states, types=types, tags=tags, user=user, queue=queue
        )
        while True:
            page = self._channel.call(request, pb.Applications)
            yield from page.applications
            if not page.has_more:
                return
            request.before = page.applications[-1].id

    def kill(self, application: str, diagnostics: str = "") -> pb.ApplicationReport:
        """One that has ended already keeps its final status."""
        request = pb.KillRequest(application=application, diagnostics=diagnostics)
        return self._channel.call(request, pb.ApplicationReport)

    def amend(self, application: str) -> pb.ApplicationReport:
        """Makes a success of one that was killed or failed after its work had taken effect."""
        return self._channel.call(pb.AmendRequest(application=application), pb.ApplicationReport)

    def fail_attempt(self, application: str, attempt: int) -> None:
        self._channel.call(pb.FailAttemptRequest(application=application, attempt=attempt), pb.Done)

    def update(
        self, application: str, *, queue: str | None = None, priority: int | None = None
    ) -> pb.ApplicationReport:
        request = pb.UpdateApplicationRequest(
            application=application, queue=queue, priority=priority
        )
        return self._channel.call(request, pb.ApplicationReport)

    def containers(self, application: str) -> Iterator[Container]:
        """Those that run."""
        request = pb.ListContainersRequest(application=application)
        while True:
            page = self._channel.call(request, pb.Containers)
            yield from page.containers
            if not page.has_more:
                return
            request.after = page.containers[-1].id

    def nodes(self) -> list[pb.NodeReport]:
        return list(self._channel.call(pb.ListNodesRequest(), pb.Nodes).nodes)

    def node(self, name: str) -> pb.NodeReport:
        for report in self.nodes():
            if report.node.name == name:
                return report
        raise NotFound(f"there is no node {name!r}; `yarn node -list -all` shows them")

    def cluster(self) -> pb.ClusterReport:
        """Totals and queues."""
        return self._channel.call(pb.GetClusterRequest(), pb.ClusterReport)

    def refresh_queues(self) -> None:
        self._channel.call(pb.RefreshQueuesRequest(), pb.Done)

    def refresh_nodes(self, grace_s: float | None = 0) -> None:
        """Applications may use a newly excluded node for `grace_s`, or with None until they end."""
        grace_ms = -1 if grace_s is None else int(grace_s * 1000)
        self._channel.call(pb.RefreshNodesRequest(grace_ms=grace_ms), pb.Done)

    def revoke_tokens(self, revocation: Revocation) -> None:
        self._channel.call(pb.RevokeTokensRequest(revocation=revocation), pb.Done)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
