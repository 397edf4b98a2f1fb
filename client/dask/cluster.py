"""The cluster object, in the user's own program."""

import itertools
import logging
from collections.abc import Iterable
from typing import Any

from distributed import Security
from distributed.comm import CommClosedError
from distributed.core import rpc
from distributed.deploy import Cluster

from howdah.client.dask.containers import launch
from howdah.client.dask.master import OWN
from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.config import Config
from howdah.common.errors import HowdahError, InvalidRequest
from howdah.proto.resourcemanager_pb2 import ApplicationReport, Submission
from howdah.proto.yarn_pb2 import Resource

log = logging.getLogger(__name__)


class YarnCluster(Cluster):  # type: ignore[misc]
    """A Dask scheduler and its workers, in containers, until it is closed or this program ends.

    with YarnCluster(workers=4) as cluster, cluster.get_client():
        dask.dataframe.read_parquet("howdah:///sales").amount.sum().compute()
    """

    def __init__(
        self,
        workers: int = 1,
        *,
        worker_memory_mb: int = 2048,
        worker_vcores: int = 1,
        scheduler_memory_mb: int = 1024,
        queue: str = "",
        name: str = "Dask",
        config: Config | None = None,
    ) -> None:
        _require_count(workers)
        self.security = Security.temporary()
        identity_pem = (self.security.tls_client_cert + self.security.tls_client_key).encode()
        entry_point = "howdah.client.dask.master:run"
        submission = Submission(
            name=name,
            type="DASK",
            queue=queue,
            master=launch(entry_point, worker_memory_mb, worker_vcores, identity_pem=identity_pem),
            master_memory_mb=scheduler_memory_mb,
            container_max=Resource(memory_mb=worker_memory_mb, vcores=worker_vcores),
            attempts_max=1,  # A new scheduler would know nothing of the futures.
        )
        self._names: set[str] = set()
        self._fresh_names = map("worker-{}".format, itertools.count(1))
        with YarnClient(config) as yarn:
            report = yarn.submit(submission)
            self.application_id = report.id
            try:
                address = _await_scheduler(yarn, report)
                super().__init__(name=name)
                self._loop_runner.start()
                self.sync(self._connect, address)
                self.scale(workers)
            except BaseException:
                yarn.kill(report.id, "its program failed or was interrupted while it started")
                raise

    @property
    def plan(self) -> set[str]:
        return set(self._names)

    @property
    def requested(self) -> set[str]:
        return self.plan

    @property
    def observed(self) -> set[str]:
        return {worker["name"] for worker in self.scheduler_info["workers"].values()}

    def scale(self, n: int) -> Any:
        """Asks for this many workers, and does not wait for them: `wait_for_workers` does."""
        _require_count(n)
        return self.sync(self._scale, n)

    async def scale_down(self, workers: Iterable[str]) -> None:
        self._names -= set(workers)
        await self._send_names()

    def close(self, timeout: float | None = None) -> Any:
        closing = super().close(timeout)
        if not self.asynchronous:
            self._loop_runner.stop()
        return closing

    async def _connect(self, address: str) -> None:
        self.scheduler_comm = rpc(
            address, connection_args=self.security.get_connection_args("client")
        )
        self._owner_comm = await self.scheduler_comm.live_comm()
        await self._owner_comm.write({"op": OWN, "reply": False})
        await self._start()

    async def _scale(self, count: int) -> None:
        self._names.update(itertools.islice(self._fresh_names, max(count - len(self._names), 0)))
        if surplus := len(self._names) - count:
            idlest = await self.scheduler_comm.workers_to_close(n=surplus, attribute="name")
            candidates = [*(self._names - self.observed), *idlest, *self._names]
            leaving = [name for name in dict.fromkeys(candidates) if name in self._names]
            self._names.difference_update(leaving[:surplus])
        await self._send_names()

    async def _send_names(self) -> None:
        try:
            await self._owner_comm.write(sorted(self._names))
        except CommClosedError:
            raise HowdahError(
                f"this Dask cluster has ended: `yarn application -status {self.application_id}` "
                "says why"
            ) from None


def _require_count(workers: int) -> None:
    if workers < 0:
        raise InvalidRequest(f"a cluster cannot have {workers} workers")


def _await_scheduler(yarn: YarnClient, report: ApplicationReport) -> str:
    while not report.master.address:
        if has_ended(report):
            raise HowdahError(
                f"Dask's scheduler did not start in {report.id}: {report.diagnostics}"
            )
        previous, report = report, yarn.next_report(report)
        if report.waiting_reason not in ("", previous.waiting_reason):
            log.warning("%s is waiting: %s", report.id, report.waiting_reason)
    return report.master.address
