"""Real pairs on real etcd. Each test leaves the shared cluster whole."""

import json
import shutil
import signal
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest

from howdah.client.failover import standing, standings
from howdah.client.hdfs.admin import Admin
from howdah.client.yarn.client import YarnClient
from howdah.common.addresses import split_address
from howdah.common.config import FILE_NAME, Config
from howdah.common.errors import AccessDenied, HowdahError, Standby, Unauthenticated, Unavailable
from howdah.common.journal.etcd import Etcd
from howdah.common.members import KEEPER_PORT_OFFSET, PEER_PORT_OFFSET, beside
from howdah.common.rpc.channel import Channel
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import ETCD_CA_FILE, Credentials
from howdah.common.settings.failover import ETCD_ADDRESSES
from howdah.deploy.process import stop_all
from howdah.deploy.setup import port_finder
from howdah.proto import failover_pb2
from howdah.proto import namenode_pb2 as pb
from howdah.testing.cluster import LocalCluster, wait_until
from tests.jobs.gated import Gates
from tests.jobs.trial import Trial, has_exited

pytestmark = pytest.mark.interop

TAIL_BYTES = 64 * 1024


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    settings = {"howdah.ha.tail-size": TAIL_BYTES}
    with LocalCluster(tmp_path_factory.mktemp("pairs"), 2, settings, ha=True) as cluster:
        yield cluster


@pytest.fixture
def ha(pairs):
    pairs.start()
    yield pairs
    for daemon in pairs.daemons("namenode", "resourcemanager", "datanode", "nodemanager"):
        assert "Traceback" not in daemon.log.read_text(), daemon.log


def standby(cluster, role):
    return next(it for it in cluster.daemons(role) if it is not cluster.active(role))


def directly(cluster, member):
    """A channel that does not follow the active."""
    address = next(
        it.address for it in standings(cluster.config, member.role) if it.name == member.node
    )
    return Channel("NameNode", address, Credentials.load(cluster.config), cluster.config)


@contextmanager
def frozen(*pids):
    processes = [psutil.Process(pid) for pid in pids]
    for process in processes:
        process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        for process in processes:
            process.send_signal(signal.SIGCONT)


def etcd_pid(member):
    return psutil.Process(member.pid).children()[0].pid


def etcd_records(cluster):
    prefix = "/howdah/namenode/records/"
    return Etcd(cluster.config, 10).scan(prefix, f"{prefix}~", limit=100_000)


def mkdirs(path):
    return pb.MkdirsRequest(path=path, permission={"mode": 0o755}, create_parent=True)


@contextmanager
def renaming(files, folder):
    """A rename that was lost, or applied twice, would make the next one fail."""
    stop, done = threading.Event(), [0]

    def work():
        while not stop.wait(0.005):
            files.rename(f"{folder}/{done[0]}", f"{folder}/{done[0] + 1}")
            done[0] += 1

    def goes_on():
        target = done[0] + 3
        wait_until(lambda: worker.done() or done[0] > target, "renames")

    files.mkdirs(f"{folder}/0")
    with ThreadPoolExecutor(1) as threads:
        worker = threads.submit(work)
        try:
            goes_on()
            yield goes_on
            goes_on()
        finally:
            stop.set()
    worker.result()
    assert [entry.name for entry in files.listdir(folder)] == [str(done[0])]


def test_writers_readers_and_a_job_carry_on_when_both_actives_are_killed(ha, tmp_path):
    gates = Gates(tmp_path / "gates")
    gates.set("map0")
    with Trial(ha, gates, tmp_path) as trial, ha.filesystem() as files:
        job = trial.submit()
        trial.visitor("map0")
        files.write_bytes("/killed/closed", b"closed")
        with files.open("/killed/open", "wb") as writer, renaming(files, "/killed/renames"):
            writer.write(b"before ")
            writer.hflush()
            victims = [ha.active("namenode"), ha.active("resourcemanager")]
            for victim in victims:
                victim.kill()
            assert files.read_bytes("/killed/closed") == b"closed"
            writer.write(b"after")
        assert files.read_bytes("/killed/open") == b"before after"
        gates.open("map0")
        trial.check(job)
        assert len(gates.visitors("master")) == len(gates.visitors("map0")) == 1
    rows = json.loads(ha.run("howdah", "status", "--json").stdout)["daemons"]
    for role in ("namenode", "resourcemanager"):
        assert sorted(row["state"] for row in rows if row["role"] == role) == ["active", "down"]


def test_datanodes_confirm_an_append_with_whichever_namenode_is_active(ha):
    with ha.filesystem() as files:
        files.write_bytes("/appended", b"a")
        for letter in (b"b", b"c"):
            old, new = ha.active("namenode").node, standby(ha, "namenode").node
            ha.run("hdfs", "haadmin", "-failover", old, new)
            with files.open("/appended", "ab") as file:
                file.write(letter)
        assert files.read_bytes("/appended") == b"abc"


def test_a_frozen_active_holds_no_client_and_is_fenced_when_it_resumes(ha):
    old, old_manager = ha.active("namenode"), ha.active("resourcemanager")
    with (
        ha.filesystem() as files,
        YarnClient(ha.config) as yarn,
        directly(ha, old) as stale,
        ThreadPoolExecutor(3) as threads,
    ):
        files.write_bytes("/frozen/kept", b"kept", replication=2)
        stale.call(pb.GetFileInfoRequest(path="/frozen/new"), pb.GetFileInfoResponse)
        yarn.nodes()
        with frozen(old.pid, old_manager.pid):
            late = [  # These wait in its socket, and are the first that it sees.
                threads.submit(stale.call, request, response, patience_s=0)
                for request, response in [
                    (pb.GetFileInfoRequest(path="/frozen/new"), pb.GetFileInfoResponse),
                    (pb.DeleteRequest(path="/frozen/kept", recursive=False), pb.Answer),
                    (mkdirs("/frozen/ghost"), pb.Answer),
                ]
            ]
            # A try that waited for its own timeout would outlast the test's.
            files.session.call(mkdirs("/frozen/new"), pb.Answer, timeout_s=3600)
            assert len(yarn.nodes()) == 2
        for call in late:
            assert isinstance(call.exception(), Standby)
        wait_until(lambda: standing(ha.config, "namenode", old.node)[2:] == ("standby", ""))
        ha.run("hdfs", "haadmin", "-transitionToActive", old.node)
        assert [entry.name for entry in files.listdir("/frozen")] == ["kept", "new"]
        assert files.read_bytes("/frozen/kept") == b"kept"
        wait_until(lambda: len(files.block_locations("/frozen/kept")[0].nodes) == 2)


def test_etcd_is_trimmed_without_the_standby_which_then_takes_over_without_the_active(ha):
    active, lagging = ha.active("namenode"), standby(ha, "namenode")
    lagging.kill()
    with ha.filesystem() as files:
        files.mkdirs("/trimmed")
        oldest_key, _ = etcd_records(ha)[-1]
        paths = [f"/trimmed/{number:0200}" for number in range(5000)]  # Several values a batch.
        assert not any(files.mkdirs_many(paths))
        wait_until(lambda: oldest_key not in dict(etcd_records(ha)), "etcd to be trimmed")
        files.write_bytes("/trimmed-then", b"in the tail")
        active.kill()
        lagging.start()
        assert files.read_bytes("/trimmed-then") == b"in the tail"
        assert len(files.listdir("/trimmed")) == len(paths)
        assert "fetched a checkpoint" in lagging.log.read_text()


def test_the_admin_commands_move_the_active(ha):
    for command, role in (("hdfs haadmin", "namenode"), ("yarn rmadmin", "resourcemanager")):
        old, new = ha.active(role).node, standby(ha, role).node

        def admin(*options, command=command, check=True):
            return ha.run(*command.split(), *options, check=check)

        with ha.filesystem() as files, renaming(files, f"/moved/{role}"):
            assert "successful" in admin("-failover", old, new).stdout
        assert admin("-getServiceState", new).stdout == "active\n"
        assert sorted(admin("-getAllServiceState").stdout.split()[1::2]) == ["active", "standby"]
        assert f"only {new[:2]}1, {new[:2]}2" in admin("-checkHealth", "x", check=False).stderr
    active, absent = ha.active("namenode"), standby(ha, "namenode")
    absent.kill()
    refused = ha.run("hdfs", "haadmin", "-transitionToStandby", active.node, check=False)
    assert f"{absent.node} cannot take over" in refused.stderr
    assert ha.active("namenode") is active


def test_only_those_entitled_reach_etcd_the_keeper_or_a_failover(ha):
    (etcd,) = ha.config[ETCD_ADDRESSES]
    trusting = ssl.create_default_context(cafile=ha.home / ETCD_CA_FILE)
    with (
        socket.create_connection(split_address(etcd), 30) as plain,
        trusting.wrap_socket(plain, server_hostname="127.0.0.1") as anonymous,
        pytest.raises(ssl.SSLError, match="certificate"),
    ):
        anonymous.recv(1)
    authority = Authority.load(ha.config)
    tokens = [
        (authority.issue("ana", 60), AccessDenied),
        (authority.issue(authority.superuser, -60), Unauthenticated),
        (Authority.generate("root").issue("root", 60), Unauthenticated),
    ]
    namenode = standings(ha.config, "namenode")[0].address
    calls = [
        (namenode, failover_pb2.StepDownRequest(), failover_pb2.Standing),
        (namenode, failover_pb2.GetCheckpointRequest(), failover_pb2.Page),
        (beside(etcd, KEEPER_PORT_OFFSET), failover_pb2.Page(shelf="x"), failover_pb2.Kept),
    ]
    for token, refusal in tokens:
        for address, request, response in calls:
            channel = Channel("daemon", address, Credentials(token, None), ha.config)
            with channel, pytest.raises(refusal):
                channel.call(request, response)


def test_service_outlasts_the_loss_of_etcds_leader_and_of_its_quorum(new_cluster):
    free_port = port_finder("127.0.0.1")
    addresses = [f"127.0.0.1:{free_port(3)}" for _ in range(3)]
    settings = {"howdah.ha.etcd": addresses, "howdah.tls.enabled": True}
    cluster = new_cluster(settings=settings, roles=["etcd", "namenode"], ha=True)
    members = cluster.daemons("etcd")

    def leads(address):
        status = Etcd(cluster.config, 10, [address])._post("maintenance/status", {})
        return status["leader"] == status["header"]["member_id"]

    with cluster.filesystem() as files, renaming(files, "/quorum") as goes_on:
        leader = next(it for it, at in zip(members, addresses, strict=True) if leads(at))
        with frozen(etcd_pid(leader)):
            goes_on()
        orphans = [psutil.Process(etcd_pid(member)) for member in members[:2]]
        for member in members[:2]:
            member.kill()
        wait_until(lambda: all(has_exited(orphan.pid) for orphan in orphans))
        with pytest.raises(Unavailable, match="no quorum"):
            files.session.call(
                pb.GetFileInfoRequest(path="/"), pb.GetFileInfoResponse, patience_s=0
            )
        cluster.start("etcd")


def test_a_single_namenode_becomes_a_pair_and_survives_a_full_etcd(new_cluster):
    cluster = new_cluster(roles=["namenode", "datanode"])
    with cluster.filesystem() as files:
        files.write_bytes("/old", b"from before")
    assert "howdah down" in cluster.run("howdah", "up", "--ha", check=False).stderr
    cluster.stop()
    cluster.run("howdah", "up", "--ha", "-D", "howdah.ha.etcd.quota=2m")
    cluster = LocalCluster(cluster.home)
    try:
        cluster.run("hdfs", "haadmin", "-transitionToActive", "nn2")
        with cluster.filesystem() as files:
            assert files.read_bytes("/old") == b"from before"
            files.mkdirs("/many")
            for batch in range(12):
                paths = [f"/many/{batch:02}{number:0200}" for number in range(1000)]
                assert not any(files.mkdirs_many(paths))
            assert len(files.listdir("/many")) == 12_000
            assert Admin(files).health().checkpoint_txid
        assert any("quota" in it.log.read_text() for it in cluster.daemons("namenode"))
    finally:
        cluster.stop()


def test_an_etcd_member_that_lost_its_disk_is_replaced(new_cluster, monkeypatch):
    free_port = port_finder("127.0.0.1")
    addresses = [f"127.0.0.1:{free_port(3)}" for _ in range(3)]
    cluster = new_cluster(settings={"howdah.ha.etcd": addresses}, roles=["etcd", "namenode"])
    first, _, lost = cluster.daemons("etcd")
    ask = Etcd(cluster.config, 10, addresses[:1])._post  # What etcdctl sends.

    def succeeds(path, request):
        with suppress(Unavailable):  # etcd refuses until its members have been in touch for 5 s.
            return ask(f"cluster/member/{path}", request)

    with cluster.filesystem() as files:
        files.mkdirs("/before")
        stop_all([lost])
        shutil.rmtree(lost.folder)
        (old,) = [it for it in ask("cluster/member/list", {})["members"] if it["name"] == "etcd3"]
        wait_until(lambda: succeeds("remove", {"ID": old["ID"]}))
        peer = f"https://{beside(addresses[2], PEER_PORT_OFFSET)}"
        wait_until(lambda: succeeds("add", {"peerURLs": [peer]}))
        monkeypatch.setenv("ETCD_INITIAL_CLUSTER_STATE", "existing")
        cluster.start("etcd")
        stop_all([first])  # So the quorum needs the newcomer.
        files.rename("/before", "/after")
        assert files.exists("/after")


def test_a_pair_goes_back_to_a_single_namenode_and_becomes_a_pair_again(new_cluster):
    cluster = new_cluster(roles=["etcd", "namenode", "datanode"], ha=True)
    first, second = cluster.daemons("namenode")
    cluster.run("hdfs", "haadmin", "-transitionToActive", "nn2")
    with cluster.filesystem() as files:
        files.write_bytes("/paired", b"paired")
    cluster.run("hdfs", "haadmin", "-transitionToActive", "nn1")
    stop_all([second])
    cluster.stop()
    (first.folder / "name/etcd-history").unlink()
    for folder in (second.folder, cluster.daemon("etcd").folder):
        shutil.rmtree(folder)
    values = dict(cluster.config.values)
    del values["howdah.ha.etcd"]
    for key, addresses in values.items():
        if key.endswith(("rpc-address", "resourcemanager.address")):
            values[key] = addresses[:1]
    (cluster.home / FILE_NAME).write_text(Config(values).dump())
    for is_paired, name in [(False, "/single"), (True, "/again")]:
        cluster = LocalCluster(cluster.home, ha=is_paired)
        try:
            cluster.start("etcd", "namenode", "datanode")
            assert len(cluster.daemons("namenode")) == 1 + is_paired
            with cluster.filesystem() as files:
                files.write_bytes(name, files.read_bytes("/paired"))
                assert files.read_bytes("/single") == b"paired"
            if is_paired:
                cluster.run("howdah", "env")
        finally:
            cluster.stop()


def test_a_pair_starts_again_from_its_folders_when_etcds_data_is_lost(new_cluster):
    cluster = new_cluster(roles=["etcd", "namenode", "datanode"], ha=True)
    first, second = cluster.daemons("namenode")
    with cluster.filesystem() as files:
        files.write_bytes("/kept", b"kept")
        newer, older = cluster.active("namenode"), standby(cluster, "namenode")
    cluster.stop()
    shutil.rmtree(cluster.daemon("etcd").folder)
    with pytest.raises(HowdahError, match="etcd has lost the journal"):
        cluster.start("etcd", "namenode")
    stop_all([first, second])
    shutil.rmtree(older.folder / "name")
    (newer.folder / "name").rename(first.folder / "name")
    (first.folder / "name/etcd-history").unlink()
    cluster.start("namenode", "datanode")
    cluster.run("hdfs", "haadmin", "-transitionToActive", "nn2")
    with cluster.filesystem() as files:
        assert files.read_bytes("/kept") == b"kept"
