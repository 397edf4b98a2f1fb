"""One deployment with pairs of masters, on five hosts. The tests share it, in this order."""

import random
import shutil
from pathlib import Path

import pytest

from howdah.testing.cluster import wait_until
from tests import chaos
from tests.chaos import faults
from tests.chaos.run import SETTINGS, judge, prepare, run_schedule, wait_for_progress, workload
from tests.system.site import HOSTS, OPERATOR, PAIRS, new_site

pytestmark = [pytest.mark.root, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def site(installation):
    with new_site(installation) as made:
        made.deploy(PAIRS, SETTINGS)
        yield made


def masters(site):
    """The hosts of the active NameNode and of the standby."""

    def look():
        lines = site.run("hdfs", "haadmin", "-getAllServiceState", check=False).stdout.splitlines()
        states = [line.split()[-1] for line in lines]
        return {"active standby": ("h1", "h2"), "standby active": ("h2", "h1")}.get(
            " ".join(states)
        )

    return wait_until(look, "one active NameNode and one standby")


def test_the_sort_runs_over_tls(site, tmp_path):
    chance = random.Random(8)
    records = [chance.randbytes(100) for _ in range(50_000)]
    (tmp_path / "records").write_bytes(b"".join(records))
    # Left to chance, three replicas of so few blocks can miss a host.
    site.run("hdfs", "dfs", f"-Ddfs.replication={len(HOSTS)}", "-put", tmp_path / "records", "/")
    site.run("howdah", "example", "terasort", "/records", "/sorted", "--reducers", 3)
    site.run("hdfs", "dfs", "-getmerge", "/sorted", tmp_path / "sorted", on="h4")
    assert (tmp_path / "sorted").read_bytes() == b"".join(sorted(records))
    assert all(any(site.daemon_folder(host, "datanode").rglob("blk_*")) for host in HOSTS)


def test_each_host_has_only_the_secrets_that_it_needs(site):
    def secrets(host):
        folder = site.home(host) / "credentials"
        files = [path for path in folder.rglob("*") if path.is_file()]
        assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
        return {str(path.relative_to(folder)) for path in files} - {"token"}

    everywhere, of_etcd = {"keys.json", "ca.pem", "daemon.pem"}, {"etcd/ca.pem", "etcd/member.pem"}
    assert [secrets(host) for host in HOSTS] == [everywhere | of_etcd] * 3 + [everywhere] * 2
    assert secrets(OPERATOR) > {"ca.key", "etcd/ca.key"}


def test_a_short_schedule_of_faults_breaks_no_promise(site, tmp_path):
    outcome = run_schedule(site, seed=1, fault_count=len(faults.FAULTS), records=tmp_path)
    assert not outcome.violations, str(outcome)


def test_a_partial_or_one_way_partition_leaves_one_leader_and_progress(site, tmp_path):
    prepare(site)
    with workload(site, 2, tmp_path, with_jobs=False):
        active, standby = masters(site)
        with site.network.cut([(active, standby), (standby, active)]):
            wait_for_progress(tmp_path, [OPERATOR])
        active, standby = masters(site)
        # Its packets reach the other members of etcd, and their answers are lost.
        with site.network.cut([(standby, active), ("h3", active)]):
            wait_until(lambda: masters(site) == (standby, active), "the standby to take over")
            wait_for_progress(tmp_path, [OPERATOR, standby])
    assert judge(site, tmp_path)[1] == []


def test_the_checker_objects_once_fencing_is_taken_out(site, tmp_path):
    """The first NameNode, which every new connection tries first, wakes to a successor."""
    packages = site.installation.prepare(site.folder / "h1")
    shutil.copy(Path(next(iter(chaos.__path__)), "unfenced.py"), packages)
    (packages / "unfenced.pth").write_text("import unfenced")
    site.run("howdah", "deploy", "restart", "h1", "--role", "namenode")
    site.run("hdfs", "haadmin", "-failover", "nn2", "nn1")
    prepare(site)
    with faults.frozen(site, "h1", "namenode"), workload(site, 3, tmp_path, with_jobs=False):
        pass  # Every client gets changes acknowledged, by the other NameNode.
    assert any(it.startswith("stale or lost") for it in judge(site, tmp_path)[1])
