"""What the scheduler's and the workers' containers share, and the worker's program."""

import asyncio
from pathlib import Path
from typing import Any

from distributed import Security, Worker

from howdah.client.yarn.container import Container
from howdah.common.addresses import advertised_host
from howdah.common.config import Config
from howdah.proto.yarn_pb2 import LaunchContext, LocalResource

#: One cluster's certificate and key. Every link demands it of both ends.
IDENTITY_FILE = "dask.pem"
_MB = 1024 * 1024


class WithoutHttp:
    """Dask's HTTP servers ask for no credential, so none is started."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        pass


class _Worker(WithoutHttp, Worker):  # type: ignore[misc]
    pass


def launch(entry_point: str, *arguments: object, identity_pem: bytes) -> LaunchContext:
    return LaunchContext(
        entry_point=entry_point,
        arguments=map(str, arguments),
        resources=[LocalResource(alias=IDENTITY_FILE, content=identity_pem)],
    )


def listening() -> dict[str, Any]:
    """The options of a scheduler or worker in this container."""
    identity = str(Path(IDENTITY_FILE).absolute())
    security = Security(
        require_encryption=True,
        tls_ca_file=identity,
        tls_scheduler_cert=identity,
        tls_worker_cert=identity,
        tls_client_cert=identity,  # For tasks that submit tasks.
    )
    host = advertised_host(Config.load())
    return {"protocol": "tls", "host": host, "port": 0, "security": security}


def run_worker(arguments: list[str]) -> None:
    """A worker's entry point. It has no nanny, since the ApplicationMaster replaces it."""
    scheduler_address, name = arguments
    container = Container.current()

    async def work() -> None:
        async with _Worker(
            scheduler_address,
            name=name,
            nthreads=container.vcores,
            memory_limit=container.memory_mb * _MB,
            **listening(),
        ) as worker:
            await worker.finished()

    asyncio.run(work())
