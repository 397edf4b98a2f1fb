"""A database's password travels with the job's code, and nothing that reports on jobs shows it."""

import html
import re
from contextlib import suppress

import psutil
import pytest

from howdah.client.jobs.status import application_of
from howdah.mapreduce.inputs import variant
from howdah.mapreduce.run.submit import submit
from howdah.testing.cluster import wait_until
from howdah.transfer import DatabaseInput
from tests.web.jobs import Held
from tests.web.site import Site

PASSWORD = "dummy-database-password"


def pages(client, application):
    """Every one that the application's own leads to."""
    waiting, seen = {f"/apps/{application}"}, {}
    while waiting:
        response = client.get(path := waiting.pop())
        response.raise_for_status()
        seen[path] = response.text
        links = re.findall(rf'href="(/apps/{application}[^"#]*)', response.text)
        waiting |= set(map(html.unescape, links)) - set(seen)
    return seen


def reports(cluster, job):
    application, site = application_of(job), Site(cluster)
    shown = pages(site.signed_in(), application)
    assert any("/logs" in path for path in shown)
    rest = f"/ws/v1/cluster/apps/{application}", f"/proxy/{application}/ws/v1/mapreduce/jobs/{job}"
    for path in (*rest, f"{rest[0]}/appattempts", f"{rest[1]}/conf", f"{rest[1]}/tasks"):
        (response := site.program().get(path)).raise_for_status()
        shown[path] = response.text
    for words in (
        ("yarn", "application", "-status", application),
        ("yarn", "logs", "-applicationId", application),
        ("mapred", "job", "-status", job),
    ):
        done = cluster.run(*words)
        shown[words] = done.stdout + done.stderr
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            shown[process] = str(process.as_dict(["cmdline", "environ"]))
    return shown


@pytest.mark.slow
def test_no_report_of_a_running_or_ended_job_shows_it(cluster, tmp_path):
    database = DatabaseInput(f"postgresql://me:{PASSWORD}@/db", "t", password=PASSWORD)
    with cluster.filesystem() as files:
        files.write_bytes("/password/in", f"{tmp_path}/go\n".encode())
    job = variant(Held, database=database)
    with submit(job, "/password/in", "/password/out", config=cluster.config) as handle:
        wait_until(lambda: any(task.attempts for task in handle.status(with_tasks=True).tasks))
        running = reports(cluster, job_id := handle.status().id)
        (tmp_path / "go").touch()
        handle.wait()
    ended = reports(cluster, job_id)
    ended["history"] = cluster.run("mapred", "job", "-history", "all", job_id).stdout
    assert [name for name, text in [*running.items(), *ended.items()] if PASSWORD in text] == []
