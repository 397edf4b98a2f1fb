import pytest
from requests.auth import HTTPBasicAuth
from yarn_api_client import ApplicationMaster, HistoryServer, ResourceManager
from yarn_api_client.errors import APIError

from howdah.client.jobs.status import job_id
from howdah.client.yarn.client import YarnClient
from howdah.common.settings.web import YARN_WEB_ADDRESS
from howdah.proto.mapreduce_pb2 import JobSpec
from howdah.testing.cluster import wait_until
from tests.web.jobs import sleeper


def manager(site, user=None):
    url = f"http://{site.cluster.config[YARN_WEB_ADDRESS]}"
    return ResourceManager([url], auth=HTTPBasicAuth("", site.token(user)))


def history(site, user=None):
    return HistoryServer(site.url, auth=HTTPBasicAuth("", site.token(user)))


def test_the_cluster_api(site, skewed_job):
    yarn = manager(site)
    assert yarn.cluster_information().data["clusterInfo"]["state"] == "STARTED"
    assert yarn.cluster_metrics().data["clusterMetrics"]["activeNodes"] == 3
    assert len(yarn.cluster_nodes(states=["RUNNING"]).data["nodes"]["node"]) == 3
    assert site.program().get("/ws/v1/cluster/nodes?states=lost").json()["nodes"]["node"] == []
    assert yarn.cluster_node("node2").data["node"]["rack"] == "/default-rack"
    assert yarn.cluster_scheduler_queue("default")["absoluteCapacity"] == 100

    found = yarn.cluster_applications(states=["FINISHED"], name="skewed").data["apps"]["app"]
    assert [(app["id"], app["finalStatus"]) for app in found] == [(skewed_job, "SUCCEEDED")]
    assert yarn.cluster_applications(user="nobody").data["apps"]["app"] == []
    assert yarn.cluster_application(skewed_job).data["app"]["progress"] == 100
    assert yarn.cluster_get_application_queue(skewed_job).data == {"queue": "root.default"}
    statistics = yarn.cluster_application_statistics(["FINISHED"], ["MAPREDUCE"]).data
    assert statistics["appStatInfo"]["statItem"][0]["count"] >= 1
    with pytest.raises(APIError, match="status: 404"):
        yarn.cluster_application("application_1_0001")


def test_the_history_api(site, skewed_job):
    past, job = history(site), job_id(skewed_job)
    assert job in [each["id"] for each in past.jobs(state="SUCCEEDED").data["jobs"]["job"]]
    summary = past.job(job).data["job"]
    assert (summary["state"], summary["reducesCompleted"]) == ("SUCCEEDED", 3)
    assert len(past.job_attempts(job).data["jobAttempts"]["jobAttempt"]) == 1
    assert {"name": "db.password", "value": "******"} in past.job_conf(job).data["conf"]["property"]
    groups = past.job_counters(job).data["jobCounters"]["counterGroup"]
    counters = {counter["name"]: counter for group in groups for counter in group["counter"]}
    produced = counters["Map output records"]
    assert (produced["mapCounterValue"], produced["totalCounterValue"]) == (3000, 3000)

    tasks = past.job_tasks(job, "r").data["tasks"]["task"]
    assert len(tasks) == 3
    task, attempt = tasks[0]["id"], tasks[0]["successfulAttempt"]
    assert past.job_task(job, task).data["task"] == tasks[0]
    assert past.task_attempts(job, task).data["taskAttempts"]["taskAttempt"][0]["id"] == attempt
    assert past.task_attempt(job, task, attempt).data["taskAttempt"]["state"] == "SUCCEEDED"
    of_attempt = past.task_attempt_counters(job, task, attempt).data["jobTaskAttemptCounters"]
    of_task = past.task_counters(job, task).data["jobTaskCounters"]
    assert of_task["taskCounterGroup"] == of_attempt["taskAttemptCounterGroup"] != []
    with pytest.raises(APIError, match="status: 403"):
        history(site, "ana").job_conf(job)


def test_a_running_job_is_seen_and_killed_by_its_owner_alone(site, held_job):
    yarn = manager(site)
    master = ApplicationMaster(site.url, auth=HTTPBasicAuth("", site.token()))
    wait_until(lambda: master.jobs(held_job).data["jobs"]["job"][0]["mapsRunning"], "a map")
    (attempt,) = yarn.cluster_application_attempts(held_job).data["appAttempts"]["appAttempt"]
    running = yarn.cluster_application_attempt_containers(held_job, attempt["appAttemptId"]).data
    assert attempt["containerId"] in [each["containerId"] for each in running["container"]]

    with pytest.raises(APIError, match="status: 403"):
        history(site, "ana").job_tasks(job_id(held_job))
    with pytest.raises(APIError, match="status: 403"):
        manager(site, "ana").cluster_application_kill(held_job)
    state = f"/ws/v1/cluster/apps/{held_job}/state"
    assert site.stranger().put(state, json={"state": "KILLED"}).status_code == 401
    assert site.program().put(state, data="{").status_code == 400
    assert yarn.cluster_application_state(held_job).data == {"state": "RUNNING"}
    assert yarn.cluster_application_kill(held_job).data == {"state": "KILLED"}


def test_a_killed_job_leaves_no_files_behind(site, files, folder):
    files.mkdirs(staging := f"{folder}/staging")
    with YarnClient(site.cluster.config) as yarn:
        application = yarn.submit(sleeper(JobSpec(output=f"{folder}/out", staging=staging))).id
    assert manager(site).cluster_application_kill(application).data == {"state": "KILLED"}
    assert not files.exists(staging)
