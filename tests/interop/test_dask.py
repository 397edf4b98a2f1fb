"""Dask's cluster in real containers."""

import os
import signal
import socket
import sys

import psutil
import pytest

from howdah.client.yarn.client import YarnClient
from howdah.common.errors import HowdahError
from howdah.proto.resourcemanager_pb2 import Final
from howdah.testing.cluster import wait_until

pytestmark = pytest.mark.interop


@pytest.fixture
def yarn(cluster):
    with YarnClient(cluster.config) as client:
        yield client


def test_it_scales_heals_and_admits_only_its_owner(cluster, yarn):
    from distributed import Client, Security

    from howdah.client.dask import YarnCluster

    def has_workers(count):
        containers = list(yarn.containers(dask.application_id))
        return len(dask.observed) == count == len(containers) - 1

    with (
        YarnCluster(2, worker_memory_mb=512, config=cluster.config) as dask,
        Client(dask) as client,
    ):
        wait_until(lambda: has_workers(2))
        held = [client.scatter(name, workers=[name]) for name in sorted(dask.observed)]
        dask.scale(1)
        wait_until(lambda: has_workers(1))
        assert client.gather(held) == ["worker-1", "worker-2"]  # Nothing could compute them again.

        (worker,) = client.run(os.getpid).values()
        for pid in (worker, client.run_on_scheduler(os.getpid)):
            links = psutil.Process(pid).net_connections()
            (listener,) = (link.laddr for link in links if link.status == psutil.CONN_LISTEN)
            for scheme, security in [("tcp", None), ("tls", Security.temporary())]:
                with pytest.raises((OSError, RuntimeError)):
                    Client(f"{scheme}://127.0.0.1:{listener.port}", security=security, timeout=0.3)

        os.kill(worker, signal.SIGKILL)
        assert client.submit(os.getpid, pure=False).result(timeout=60) != worker

        dask.scale(0)
        wait_until(lambda: has_workers(0))
        dask.adapt(minimum=0, maximum=2, interval="100ms", wait_count=1)
        assert client.submit(socket.htons, 1).result(timeout=60) == socket.htons(1)
        del held
        wait_until(lambda: has_workers(0))
    assert yarn.wait(dask.application_id).final_status == Final.SUCCEEDED


def test_it_ends_with_a_program_that_dies(cluster, yarn):
    program = """
import os
from howdah.client.dask import YarnCluster
print(YarnCluster(0).application_id, flush=True)
os._exit(1)
"""
    done = cluster.run(sys.executable, "-c", program, check=False)
    assert yarn.wait(done.stdout.strip()).final_status == Final.SUCCEEDED


def test_workers_that_cannot_start_fail_the_application(cluster, yarn):
    from howdah.client.dask import YarnCluster

    with YarnCluster(3, worker_memory_mb=1, config=cluster.config) as dask:
        assert "workers cannot start" in yarn.wait(dask.application_id).diagnostics


def test_a_worker_that_can_never_fit_is_refused_at_once(cluster):
    from howdah.client.dask import YarnCluster

    with pytest.raises(HowdahError, match="MB"):
        YarnCluster(worker_memory_mb=2**30, config=cluster.config)
