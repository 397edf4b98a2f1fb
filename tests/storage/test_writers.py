"""Writers that die, freeze or idle, and DataNodes that fail under them."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from howdah.common.fs_errors import NoDataNodes
from howdah.testing.cluster import wait_until
from tests.datanode.stores import some_bytes
from tests.storage.harness import MIB

DATA = some_bytes(9 * MIB + 77)
slow = pytest.mark.slow
IMPATIENT = {"dfs.client.socket-timeout": "2s"}


def test_another_client_appends_after_the_writer_is_killed(new_storage, link):
    storage = new_storage(settings=link)
    with storage.writer_process("/file") as (_, tell):
        assert tell("hflush", "a") == "done"
    with storage.fs.open("/file", "ab") as file:
        file.write(b"b")
    storage.wait_until_healed("/file", b"ab")


@slow
def test_a_writer_idles_past_the_lease_and_socket_timeouts(new_storage, link):
    storage = new_storage(settings=link | IMPATIENT | {"dfs.namenode.lease-hard-limit-sec": "3s"})
    with storage.fs.open("/file", "wb") as file:
        file.write(b"a")
        file.hflush()
        stamp = storage.block("/file").block.generation_stamp
        time.sleep(6)  # The idling is what is tested.
        file.write(b"b")
    assert storage.fs.read_bytes("/file") == b"ab"
    assert storage.block("/file").block.generation_stamp == stamp, "the pipeline was rebuilt"


@slow
def test_a_writer_that_froze_past_the_socket_timeout_keeps_all_its_nodes(new_storage):
    storage = new_storage(settings=IMPATIENT)
    with storage.writer_process("/file") as (process, tell):
        assert tell("hflush", "a") == "done"
        process.send_signal(signal.SIGSTOP)
        logs = [daemon.log for daemon in storage.cluster.daemons("datanode")]
        wait_until(lambda: any("timed out" in log.read_text() for log in logs))
        process.send_signal(signal.SIGCONT)
        assert tell("close", "b") == "done"
    assert [path.read_bytes() for path in storage.replicas_of("/file").values()] == [b"ab"] * 3


@slow
def test_a_writer_is_fenced_once_its_lease_is_recovered(new_storage, link):
    storage = new_storage(settings=link)
    with storage.writer_process("/file") as (process, tell):
        assert tell("hflush", "a") == "done"
        process.send_signal(signal.SIGSTOP)
        with storage.fs.open("/file", "ab") as file:
            file.write(b"b")
            file.hflush()
            process.send_signal(signal.SIGCONT)
            assert tell("hflush", "zombie").startswith("failed")
        assert tell("close").startswith("failed")
    storage.wait_until_healed("/file", b"ab")


@pytest.mark.parametrize("position", [pytest.param(0, marks=slow), 1, pytest.param(2, marks=slow)])
def test_a_node_dies_mid_write_and_the_file_heals_when_it_returns(new_storage, link, position):
    storage = new_storage(settings=link)
    with storage.fs.open("/file", "wb") as file:
        file.write(DATA[: MIB + 5])
        file.hflush()
        victim = storage.datanode(storage.pipeline(file)[position])
        file.write(DATA[MIB + 5 : 3 * MIB])
        victim.kill()
        assert storage.fs.read_bytes("/file")[: MIB + 5] == DATA[: MIB + 5]
        file.write(DATA[3 * MIB :])
    assert storage.fs.read_bytes("/file") == DATA
    storage.cluster.start("datanode")
    storage.wait_until_healed("/file", DATA)


@slow
@pytest.mark.parametrize("position", range(3))
def test_a_frozen_node_is_the_one_replaced(new_storage, link, position):
    # A healthy node may take seconds to sync on a busy disk, and must not be given up too.
    storage = new_storage(4, link | {"dfs.client.socket-timeout": "6s", "dfs.blocksize": "64m"})
    data = DATA * 6  # More than the sockets can buffer.
    with storage.fs.open("/file", "wb") as file:
        file.write(data[:100])
        file.hflush()
        frozen = storage.pipeline(file)[position]
        storage.datanode(frozen).send_signal(signal.SIGSTOP)
        file.write(data[100:])
        file.hflush()
        assert {*storage.pipeline(file), frozen} == {"node1", "node2", "node3", "node4"}
    storage.datanode(frozen).send_signal(signal.SIGCONT)
    storage.wait_until_healed("/file", data)


@slow
def test_a_writer_waits_for_its_last_node_to_restart(new_storage):
    storage = new_storage(1)
    with storage.fs.open("/file", "wb") as file, ThreadPoolExecutor() as pool:
        file.write(DATA[:1000])
        file.hflush()
        storage.datanode("node1").kill()
        rest = pool.submit(file.write, DATA[1000:])
        storage.cluster.start("datanode")
        rest.result()
    assert storage.fs.read_bytes("/file") == DATA


@slow
def test_a_writer_that_loses_every_node_says_so_and_flushed_bytes_return(new_storage):
    storage = new_storage(settings=IMPATIENT)
    file = storage.fs.open("/file", "wb")
    file.write(DATA[:1000])
    file.hsync()
    for daemon in storage.cluster.daemons("datanode"):
        daemon.kill()
    file.write(b"lost")
    with pytest.raises(NoDataNodes, match=r"/file: every DataNode .* 127\.0\.0\.1:\d+"):
        file.close()
    storage.cluster.start("datanode")
    wait_until(lambda: storage.fs.recover_lease("/file"))
    storage.wait_until_healed("/file", DATA[:1000])


@slow
def test_closed_and_synced_bytes_outlive_every_process(new_storage, link):
    storage = new_storage(settings=link)
    storage.fs.write_bytes("/closed", DATA)
    storage.fs.write_many([("/small", b"small")])
    with storage.writer_process("/open") as (_, tell):
        assert tell("hsync", "synced") == "done"
        for daemon in storage.cluster.daemons():
            daemon.kill()
    storage.cluster.start("namenode", "datanode")
    paths = ["/closed", "/small", "/open"]
    assert storage.fs.read_many(paths) == [DATA, b"small", b"synced"]
    storage.admin.wait_out_of_safe_mode(60)
    wait_until(lambda: storage.fs.recover_lease("/open"))
    storage.wait_until_healed("/open", b"synced")


@slow
def test_a_writer_carries_on_across_a_restart_of_the_namenode(new_storage):
    storage = new_storage()
    with storage.fs.open("/file", "wb") as file:
        file.write(DATA[: 5 * MIB])
        storage.cluster.daemon("namenode").kill()
        storage.cluster.start("namenode")
        file.write(DATA[5 * MIB :])
    storage.wait_until_healed("/file", DATA)


@slow
def test_small_files_go_around_a_dead_node(new_storage, link):
    storage = new_storage(settings=link)
    files = {f"/small/{n}": DATA[n : n + 4096] for n in range(40)}
    storage.datanode("node1").kill()
    assert not any(storage.fs.write_many(files.items()))
    storage.datanode("node2").kill()
    assert storage.fs.read_many(files) == list(files.values())


@slow
def test_a_batch_of_one_gets_all_its_replicas_despite_a_dead_node(new_storage):
    storage = new_storage(nodes=4)
    storage.datanode("node1").kill()
    for path in (f"/small/{n}" for n in range(5)):
        assert storage.fs.write_many([(path, b"small")]) == [None]
        assert len(storage.replicas_of(path)) == 3
    assert len(storage.fs.listdir("/small")) == 5


@slow
def test_a_lone_small_file_goes_around_a_dead_node_and_takes_an_append(new_storage, link):
    storage = new_storage(settings=link)
    storage.fs.write_bytes("/file", b"old")
    assert len(storage.replicas_of("/file")) == 3
    storage.datanode("node1").kill()
    storage.fs.write_bytes("/file", DATA[:777])
    assert len(storage.replicas_of("/file")) == 2
    storage.cluster.start("datanode")
    storage.wait_until_healed("/file", DATA[:777])
    with storage.fs.open("/file", "ab") as file:
        file.write(DATA[777:200_000])
    storage.wait_until_healed("/file", DATA[:200_000])
