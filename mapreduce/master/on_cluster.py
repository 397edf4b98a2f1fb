"""The ApplicationMaster's program, in a container."""

import asyncio
import logging
import sys

from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.client import JobClient
from howdah.client.jobs.status import job_id, without_tasks
from howdah.client.yarn.container import Container
from howdah.client.yarn.master import ApplicationMaster
from howdah.common.addresses import advertised_host
from howdah.common.collector import collect_rarely
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, describe
from howdah.common.settings.cluster import BIND_HOST, TLS_ENABLED
from howdah.common.yarn import RESULT_BYTES_MAX
from howdah.mapreduce.master.job_master import JobMaster
from howdah.mapreduce.master.service import listening
from howdah.mapreduce.master.tidying import tidy
from howdah.mapreduce.run.spec import LOG_FORMAT, read_spec
from howdah.proto import mapreduce_pb2 as pb


def main(arguments: list[str]) -> int:
    collect_rarely()
    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    try:
        asyncio.run(_serve())
    except EXPECTED as error:
        print(describe(error), file=sys.stderr)
        return 1
    return 0


async def _serve() -> None:
    container, node, spec = Container.current(), Config.load(), read_spec()
    identity = pb.JobStatus(
        id=job_id(container.application_id), user=container.user, master_attempt=container.attempt
    )
    file_systems = FileSystems(node.override(spec.settings), any_url=True)
    master = JobMaster(spec, identity, file_systems, container.node)
    hosts = node[BIND_HOST], advertised_host(node)
    async with (
        listening(master, *hosts, with_tls=node[TLS_ENABLED]) as doors,
        ApplicationMaster(doors.for_clients, node) as application,
    ):
        master.set_queue(application.queue)
        status = without_tasks(await master.run(application, doors.for_workers))
        result = status.SerializeToString()
        await application.finish(
            succeeded=status.state == pb.SUCCEEDED,
            killed=status.state == pb.KILLED,
            diagnostics=status.diagnostics,
            result=result if len(result) <= RESULT_BYTES_MAX else b"",
        )
        if spec.staging:  # Not sooner, since another attempt would need it.
            fs, path = file_systems.resolve(spec.staging)
            fs.delete(path, recursive=True, missing_ok=True)
    with JobClient(file_systems.config, file_systems) as client:
        tidy(client)
