from contextlib import ExitStack

import pytest

from howdah.client.hdfs.local import LocalFileSystem
from tests.jobs.gated import Gates
from tests.jobs.trial import Trial


@pytest.fixture
def gates(tmp_path):
    return Gates(tmp_path / "gates")


@pytest.fixture
def new_trial(gates, tmp_path):
    """Takes a cluster, or None to run on this machine."""
    with ExitStack() as stack:
        yield lambda cluster: stack.enter_context(Trial(cluster, gates, tmp_path))


@pytest.fixture(params=["local", "cluster"])
def trial(request, new_trial):
    return new_trial(request.getfixturevalue("cluster") if request.param == "cluster" else None)


@pytest.fixture(params=["local", "cluster"])
def job_files(request):
    """The file system of the place where `submit` runs jobs during the test."""
    if request.param == "local":
        yield LocalFileSystem()
        return
    cluster = request.getfixturevalue("cluster")
    with cluster.as_default(), cluster.filesystem() as fs:
        yield fs
