"""The ApplicationMaster's listener, on a key of its own, for its clients and its workers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from howdah.common.addresses import join_address
from howdah.common.errors import AccessDenied
from howdah.common.rpc.server import Caller, serving
from howdah.common.security.authority import Authority
from howdah.mapreduce.master.dispatcher import Dispatcher
from howdah.mapreduce.master.job_master import JobMaster
from howdah.mapreduce.run import spec
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import MasterEndpoint

_CLIENT, _WORKER = "client", "worker"
_TOKEN_LIFETIME_S = 10 * 365 * 86400  # The key that signs them dies with this process.
_PAGE_BYTES = 2 * 1024 * 1024


class Doors(NamedTuple):
    for_clients: MasterEndpoint
    for_workers: dict[str, str]  # Variables for their environment.


@asynccontextmanager
async def listening(
    master: JobMaster, bind_host: str, advertised_host: str, *, with_tls: bool
) -> AsyncIterator[Doors]:
    trusted_pem, identity_pem = b"", None
    if with_tls:
        from howdah.common.security.certificates import new_throwaway

        trusted_pem, identity_pem = new_throwaway()
    authority = Authority.generate(_WORKER)
    services = dict.fromkeys(pb.DESCRIPTOR.services_by_name.values(), _Handlers(master))
    async with serving(
        services, host=bind_host, port=0, authority=authority, identity_pem=identity_pem
    ) as port:
        address = join_address(advertised_host, port)
        client_token = authority.issue(_CLIENT, _TOKEN_LIFETIME_S)
        yield Doors(
            MasterEndpoint(address=address, certificate_pem=trusted_pem, client_token=client_token),
            {
                spec.MASTER_ADDRESS_VARIABLE: address,
                spec.MASTER_TOKEN_VARIABLE: authority.issue(_WORKER, _TOKEN_LIFETIME_S),
                spec.MASTER_CERTIFICATE_VARIABLE: trusted_pem.decode(),
            },
        )


class _Handlers:
    def __init__(self, master: JobMaster) -> None:
        self._master = master

    def get_status(self, request: pb.GetStatusRequest, caller: Caller) -> pb.JobStatus:
        status = self._master.status(with_counters=request.with_counters)
        if request.HasField("first_task"):
            status.settings.update(self._master.settings)
            room = _PAGE_BYTES
            first, map_counters = max(request.first_task, 0), not request.omits_map_counters
            for task in self._master.tasks(first, map_counters=map_counters):
                status.tasks.append(task)
                if (room := room - task.ByteSize()) < 0:
                    break
        return status

    def kill_job(self, request: pb.KillJobRequest, caller: Caller) -> pb.Acknowledged:
        self._master.kill(request.diagnostics)
        return pb.Acknowledged()

    async def next_attempt(self, request: pb.NextAttemptRequest, caller: Caller) -> pb.Assignment:
        return await self._dispatcher(caller).next_attempt(request)

    def report_progress(self, request: pb.ProgressReport, caller: Caller) -> pb.Pace:
        return self._dispatcher(caller).report_progress(request)

    async def await_map_outputs(
        self, request: pb.AwaitMapOutputsRequest, caller: Caller
    ) -> pb.MapOutputs:
        return await self._dispatcher(caller).await_map_outputs(request)

    def _dispatcher(self, caller: Caller) -> Dispatcher:
        if caller.principal.user != _WORKER or not self._master.dispatcher:
            raise AccessDenied("only the job's own containers may make this call")
        return self._master.dispatcher
