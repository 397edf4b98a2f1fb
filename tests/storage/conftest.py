import signal
from contextlib import ExitStack

import pytest

from tests.storage.harness import SETTINGS, Storage


@pytest.fixture
def new_storage(new_cluster):
    """Starts a NameNode and DataNodes that notice failures quickly."""
    with ExitStack() as stack:

        def start(nodes=3, settings=None):
            cluster = new_cluster(nodes, SETTINGS | (settings or {}), ("namenode", "datanode"))
            storage = Storage(cluster)
            stack.callback(storage.fs.close)
            for daemon in cluster.daemons("datanode"):
                stack.callback(daemon.send_signal, signal.SIGCONT)
            return storage

        yield start


@pytest.fixture(params=["plain", pytest.param("tls", marks=pytest.mark.slow)])
def link(request):
    """Settings, so that a test runs on plain links and again on TLS."""
    return {"howdah.tls.enabled": request.param == "tls"}
