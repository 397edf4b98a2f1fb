"""With little retained, what jobs leave behind stops growing."""

import pytest

from benchmarks.rows.soak import count_entries, footprints, run_jobs
from howdah.client.yarn.client import YarnClient
from howdah.examples.wordcount import WordCount
from howdah.mapreduce import submit
from howdah.testing.cluster import wait_until

REMEMBERED = 4
SHORT_RETENTION = {
    "yarn.resourcemanager.max-completed-applications": REMEMBERED,
    "howdah.resourcemanager.launch-retention": "1s",
    "yarn.log-aggregation.retain-seconds": "1s",
    "mapreduce.jobhistory.max-age-ms": "1ms",
    "dfs.namenode.checkpoint.period": "1s",
    "dfs.namenode.checkpoint.check.period": "1s",
}


@pytest.mark.slow
def test_a_jobs_uploads_leave_the_nodes_with_it(new_cluster, tmp_path):
    cluster, upload = new_cluster(), tmp_path / "upload"
    upload.write_bytes(bytes(100_000))
    with cluster.filesystem() as filesystem:
        filesystem.write_bytes("/in", b"word\n")
    with submit(WordCount, "/in", "/out", files=upload, config=cluster.config) as job:
        job.wait()
    (cache,) = cluster.daemon("nodemanager", "node1").folder.glob("local/*/cache")
    wait_until(lambda: not any(cache.iterdir()), "the cache to be emptied")


@pytest.mark.slow
def test_counts_stay_flat(new_cluster):
    cluster = new_cluster(settings=SHORT_RETENTION)

    def files(role, pattern):
        (daemon,) = cluster.daemons(role)
        return len(list(daemon.folder.glob(pattern)))

    def run_and_settle(jobs):
        run_jobs(cluster, jobs)
        run_jobs(cluster, 1)  # Alone, so that it deletes the history of all the others.
        with cluster.filesystem() as filesystem, YarnClient(cluster.config) as yarn:
            wait_until(lambda: not filesystem.listdir("/app-logs"), "logs to expire")
            assert len(list(yarn.applications())) == REMEMBERED
        for role, folder in [("namenode", "name"), ("resourcemanager", "journal")]:
            wait_until(lambda: files(role, f"{folder}/*-*") <= 5, f"the {role}'s journal")  # noqa: B023
        wait_until(lambda: not files("nodemanager", "local/*/*"), "the jobs' folders to go")
        return count_entries(cluster), footprints(cluster)

    entries_before, before = run_and_settle(6)
    entries_after, after = run_and_settle(24)
    assert entries_after == entries_before
    wait_until(lambda: files("datanode", "blocks/**/blk_*") <= 2 * entries_after, "replicas to go")
    for daemon, footprint in after.items():
        assert footprint.processes == before[daemon].processes, daemon
        assert footprint.descriptors <= before[daemon].descriptors + 8, daemon
        assert footprint.threads <= before[daemon].threads + 8, daemon
