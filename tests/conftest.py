import itertools
import os
import random
import signal
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from howdah.testing.cluster import LocalCluster

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--sample", type=float, default=1, help="run this share of the tests")
    parser.addoption("--sample-seed", default="0", help="which share")


def pytest_configure(config):
    # A run that is told to stop must still tear down its fixtures, or their daemons stay behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    share, seed = config.getoption("sample"), config.getoption("sample_seed")
    items[:] = [item for item in items if random.Random(seed + item.nodeid).random() < share]


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_cluster(tmp_path_factory):
    os.environ["HOWDAH_HOME"] = str(tmp_path_factory.mktemp("no-cluster"))
    os.environ.pop("HOWDAH_TOKEN", None)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Three nodes, shared: use paths of your own, and break nothing."""
    with LocalCluster(tmp_path_factory.mktemp("cluster"), nodes=3) as shared:
        yield shared


@pytest.fixture
def new_cluster(tmp_path):
    """Starts a cluster that the test may break. `roles` starts only those daemons."""
    numbers = itertools.count()
    with ExitStack() as stack:

        def start(nodes=1, settings=None, roles=(), ha=False, mounts=()):
            own = LocalCluster(
                tmp_path / f"cluster{next(numbers)}", nodes, settings, ha=ha, mounts=mounts
            )
            stack.callback(own.stop)
            own.start(*roles)
            return own

        yield start
