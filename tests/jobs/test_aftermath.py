"""Jobs that end without their ApplicationMaster's say, and what old jobs leave behind."""

import os
import signal
import time

import pytest

from howdah.client.jobs.client import JobClient
from howdah.client.jobs.status import application_of
from howdah.common.addresses import console_url
from howdah.common.errors import AccessDenied, InvalidRequest
from howdah.mapreduce.master.tidying import tidy
from howdah.mapreduce.run.output import PendingOutput
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import Final
from howdah.testing.cluster import wait_until

DAY_MS = 86_400_000


@pytest.fixture
def trial(cluster, new_trial):
    return new_trial(cluster)


@pytest.fixture
def client(cluster):
    with JobClient(cluster.config) as opened:
        yield opened


@pytest.mark.parametrize("has_renamed", [False, True])
def test_the_rename_decides_a_job_that_is_killed_as_it_commits(has_renamed, trial, gates, client):
    gates.set("commit")
    handle = trial.submit()
    trial.visitor("commit")
    if has_renamed:  # The master's next step.
        PendingOutput(trial.fs, trial.output, handle.id, 1).commit(overwrite=False)
    client.yarn.kill(application_of(handle.id))

    state = pb.SUCCEEDED if has_renamed else pb.KILLED
    report = trial.cluster.run("yarn", "application", "-status", application_of(handle.id)).stdout
    assert f"Final-State : {pb.State.Name(state)}\n" in report
    assert client.status(handle.id).state == state
    assert list(handle.follow())[-1].state == state
    assert trial.names(trial.folder) == ["in", "out"][: 1 + has_renamed]
    if has_renamed:
        trial.check(handle)
        trial.fs.delete(trial.output, recursive=True)
    assert client.status(handle.id).state == state


def test_only_its_managers_amend_a_job_and_only_once_it_has_ended(trial, gates, tmp_path, client):
    application = application_of(detached(trial, gates, tmp_path)[0])
    with pytest.raises(InvalidRequest, match="has not ended"):
        client.yarn.amend(application)
    assert client.kill(application).final_status == Final.KILLED
    with JobClient(trial.cluster.config_for("ana")) as stranger, pytest.raises(AccessDenied):
        stranger.yarn.amend(application)
    assert client.yarn.amend(application).final_status == Final.KILLED  # Its master said so.


def detached(trial, gates, tmp_path, **params):
    """Held in a map, with an upload, which it returns too."""
    (tmp_path / f"{tmp_path.name}.bin").write_bytes(bytes(100_000))
    gates.set("map0")
    handle = trial.submit(files=tmp_path / f"{tmp_path.name}.bin", params=params)
    trial.visitor("map0")
    (upload,) = trial.fs.glob(f".howdah/jobs/staging-*/{tmp_path.name}.bin")
    assert trial.names(trial.folder) == [f".{handle.id}", "in"]
    return handle.id, upload.path


def test_yarn_cleans_up_after_the_job_that_it_kills(trial, gates, tmp_path):
    job, upload = detached(trial, gates, tmp_path)
    trial.cluster.run("yarn", "application", "-kill", application_of(job))
    assert trial.names(trial.folder) == ["in"]
    assert not trial.fs.exists(upload)
    report = trial.cluster.run("yarn", "application", "-status", application_of(job)).stdout
    assert f"URL : {console_url(trial.cluster.config)}/apps/{application_of(job)}\n" in report


def test_a_later_job_cleans_up_after_one_that_lost_its_last_master(trial, gates, tmp_path, client):
    job, upload = detached(trial, gates, tmp_path, **{"mapreduce.am.max-attempts": 1})
    os.kill(trial.visitor("master")["pid"], signal.SIGKILL)
    client.yarn.wait(application_of(job))
    trial.fs.delete(".howdah/jobs/.tidied", missing_ok=True)
    gates.open("map0")
    trial.check(trial.submit())

    wait_until(lambda: client.records(job, client.yarn.credentials.user).history(), "a history")
    assert trial.names(trial.folder) == ["in", "out"]
    assert not trial.fs.exists(upload)
    assert client.status(job).state == pb.FAILED


def test_nobody_else_acts_on_the_paths_that_a_job_names(trial, gates, tmp_path, client):
    job, upload = detached(trial, gates, tmp_path)
    report = client.yarn.kill(application_of(job))
    report.user = "mallory"
    assert client.settle(report) is None
    assert trial.fs.exists(upload)
    with JobClient(trial.cluster.config_for("ana")) as stranger:
        assert not stranger.yarn.application(report.id).note


def test_only_old_histories_and_uploads_are_deleted(trial, tmp_path, cluster):
    folder, now_ms = f"{trial.folder}/jobs", int(time.time() * 1000)
    days_old = {"job_1_0001": 8, "job_1_0002": 6, "staging-00ff": 8, "job_notes": 8}
    for name, days in days_old.items():
        trial.fs.write_bytes(f"{folder}/{name}/file", b"")
        trial.fs.set_times(f"{folder}/{name}", modified_ms=now_ms - days * DAY_MS)
    with JobClient(cluster.config.override({"mapreduce.jobhistory.done-dir": folder})) as client:
        tidy(client)
    assert set(trial.names(folder)) & days_old.keys() == {"job_1_0002", "job_notes"}
