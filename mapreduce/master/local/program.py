"""A local job's master, which answers to the process that submitted it."""

import asyncio
import getpass
import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path

from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.settings.master import LOCAL_CORES
from howdah.mapreduce.master.job_master import JobMaster
from howdah.mapreduce.master.local.machine import NODE, LocalMachine
from howdah.mapreduce.master.local.processes import Workers
from howdah.mapreduce.master.service import listening
from howdah.mapreduce.run.spec import read_spec
from howdah.proto import mapreduce_pb2 as pb

_LOOPBACK = "127.0.0.1"


async def serve(job: str, submitter: Connection, workers: Workers) -> pb.JobStatus:
    """Answers each `GetStatusRequest` from the submitter, and kills the job if that hangs up."""
    spec, user = read_spec(), getpass.getuser()
    config = Config.load().override(spec.settings)
    identity = pb.JobStatus(id=job, user=user, master_attempt=1)
    master = JobMaster(spec, identity, FileSystems(config, local=True, any_url=True), NODE)
    machine = LocalMachine(job, user, Path.cwd(), config[LOCAL_CORES] or _cores(), workers)
    loop = asyncio.get_running_loop()

    def answer() -> None:
        try:
            request = pb.GetStatusRequest.FromString(submitter.recv_bytes())
            status = master.status(with_counters=request.with_counters)
            if request.HasField("first_task"):
                status = master.record().status
            submitter.send_bytes(status.SerializeToString())
        except EOFError, OSError:
            loop.remove_reader(submitter)
            master.kill(f"killed by {user}")

    loop.add_reader(submitter, answer)
    loop.add_signal_handler(signal.SIGTERM, master.kill, f"killed by {user}")
    async with listening(master, _LOOPBACK, _LOOPBACK, with_tls=False) as doors:
        try:
            return await master.run(machine, doors.for_workers)
        finally:
            loop.remove_reader(submitter)
            machine.stop()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
