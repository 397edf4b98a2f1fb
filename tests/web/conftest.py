import uuid
from contextlib import ExitStack

import pytest

from howdah.client.jobs.status import application_of
from howdah.mapreduce.run.submit import submit
from tests.web import jobs
from tests.web.site import AWKWARD, Site


@pytest.fixture(scope="session")
def site(cluster):
    return Site(cluster)


@pytest.fixture(scope="session")
def files(cluster):
    with cluster.filesystem() as filesystem:
        yield filesystem


@pytest.fixture
def folder(files):
    files.mkdirs(path := f"/web/{uuid.uuid4().hex}")
    return path


@pytest.fixture(scope="session")
def start_job(cluster, files):
    """Returns the handle and the application's id."""
    with ExitStack() as stack:

        def start(job, text="one line\n", **options):
            root = f"/web/{uuid.uuid4().hex}"
            files.write_bytes(f"{root}/in", text.encode())
            handle = submit(job, f"{root}/in", f"{root}/out", config=cluster.config, **options)
            stack.enter_context(handle)
            return handle, application_of(handle.status().id)

        yield start


@pytest.fixture(scope="session")
def skewed_job(start_job):
    # Tests count its attempts, and on a busy machine the skewed reducer would get a second.
    params = {"db.password": "hunter2", "mapreduce.reduce.speculative": False}
    handle, application = start_job(jobs.Skewed, name="skewed", params=params)
    handle.wait()
    return application


@pytest.fixture(scope="session")
def failed_job(start_job):
    once = {"mapreduce.map.maxattempts": 1}
    handle, application = start_job(jobs.Failing, name=AWKWARD, params=once)
    list(handle.follow())
    return application


@pytest.fixture
def held_job(start_job, tmp_path):
    """Runs until the files `first` and `second` are in `tmp_path`."""
    handle, application = start_job(jobs.Held, f"{tmp_path}/first\n{tmp_path}/second\n")
    yield application
    handle.kill()
