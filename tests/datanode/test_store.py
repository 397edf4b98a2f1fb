import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.common.blocks import checksums
from howdah.common.blocks.checksums import ChecksumError
from howdah.common.errors import ConfigError
from howdah.common.fs_errors import NoReplica
from howdah.datanode import reports
from howdah.datanode.scanner import Progress, Scanner
from howdah.datanode.storage.batch import store_blocks
from howdah.datanode.storage.pools import Pools
from howdah.datanode.storage.replica import State
from howdah.datanode.storage.writer import Fenced
from howdah.datanode.throttle import Throttle
from tests.datanode.forgetful_disk import ForgetfulDisk
from tests.datanode.stores import POOL, flip_bit, open_store, put, read, some_bytes, whole_block

DATA = some_bytes(5000)


@pytest.fixture
def disk():
    return ForgetfulDisk()


@pytest.fixture
def store(tmp_path, disk):
    store = open_store(tmp_path, disk)
    yield store
    store.check_invariants()


@settings(max_examples=40)
@given(
    own_chunk=st.sampled_from([1, 100, 512]),
    sent_chunk=st.sampled_from([100, 512]),
    packets=st.lists(
        st.tuples(st.sampled_from([0, 0, 1, 512]), st.sampled_from([1, 100, 512, 700]))
    ),
)
def test_overlapping_and_unaligned_packets_make_one_replica(
    tmp_path_factory, own_chunk, sent_chunk, packets
):
    store = open_store(tmp_path_factory.mktemp("store"), ForgetfulDisk())
    writer, length = store.create(1, 1, own_chunk, 0), 0
    for overlap, size in packets:
        start = max(length - overlap, 0)
        data = memoryview(DATA[start : start + size])
        writer.write(start, data, checksums.compute(data, sent_chunk), sent_chunk)
        length = max(length, start + len(data))
        assert read(store, 1) == DATA[:length]
    store.finalize(writer)
    store.release(writer)
    assert read(store, 1) == DATA[:length]


def test_a_reader_is_undisturbed_by_an_append_to_its_last_chunk(store):
    put(store, 1, DATA[:100])
    with store.open_reader(1) as reader:
        store.reopen(1, 1, 2, 100, to_append=True).write(100, memoryview(DATA[100:]))
        assert [bytes(data) for _, data, _ in reader.verified(0, 100)] == [DATA[:100]]


def test_recovery_fences_the_writer_and_every_older_stamp(store):
    writer = store.create(1, 1, 512, 0)
    writer.write(0, memoryview(DATA))
    assert store.begin_recovery(1, 5).length == len(DATA)
    assert store.begin_recovery(2, 5) is None
    for late in (
        lambda: writer.write(len(DATA), memoryview(b"x")),
        lambda: store.finalize(writer),
        lambda: store.reopen(1, 1, 4, 0),
        lambda: store.create(2, 1, 512, 0),
        lambda: store.finish_recovery(1, 4, 10),
    ):
        with pytest.raises(Fenced):
            late()
    store.finish_recovery(1, 5, 1000)
    store.finish_recovery(1, 5, 1000)
    assert store.summary(1) == (5, 1000, State.FINALIZED, False)
    assert read(store, 1) == DATA[:1000]


def test_an_outdated_replica_is_not_served(store):
    put(store, 1, DATA, stamp=3)
    with pytest.raises(NoReplica, match="outdated"):
        store.open_reader(1, stamp_min=4)


def test_late_commands_spare_a_newer_replica(store):
    put(store, 1, DATA, stamp=3)
    store.delete(1, 2)
    with pytest.raises(FileExistsError):
        store.stage(1, 2, 512, 0)
    assert read(store, 1) == DATA
    store.delete(1, 3)
    assert store.summary(1) is None
    assert store.volumes.all[0].used_bytes == 0


def test_an_unfinished_copy_leaves_the_old_replica(store):
    put(store, 1, DATA[:100])
    writer = store.stage(1, 2, 512, 0)
    writer.write(0, memoryview(DATA))
    store.release(writer)
    assert read(store, 1) == DATA[:100]
    assert sorted(os.listdir(store.get(1).folder)) == ["blk_1", "blk_1_1.meta"]


def test_truncating_into_a_new_block_keeps_the_old(store):
    put(store, 1, DATA)
    store.copy_prefix(1, 2, 7, 777)
    assert (read(store, 1), read(store, 2)) == (DATA, DATA[:777])


def test_truncating_gives_damage_no_new_checksum(store):
    put(store, 1, DATA)
    flip_bit(store.get(1).data_path, 600)
    with pytest.raises(ChecksumError):
        store.finish_recovery(1, 2, 700)


def test_damage_to_synced_bytes_never_shortens_a_replica(tmp_path, store, disk):
    writer = store.create(1, 1, 512, 0)
    writer.write(0, memoryview(DATA))
    writer.sync()
    flip_bit(store.get(1).data_path, len(DATA) - 1)
    restarted = open_store(tmp_path, disk)
    assert restarted.get(1).length == len(DATA)
    with pytest.raises(ChecksumError):
        read(restarted, 1)


def test_a_failed_sync_is_never_retried_and_trusted(tmp_path, store, disk):
    writer = store.create(1, 1, 512, 0)
    writer.write(0, memoryview(DATA[:1000]))
    writer.sync()
    writer.write(1000, memoryview(DATA[1000:]))
    disk.errors["sync"] = errno.EIO
    with pytest.raises(OSError, match="EIO"):
        writer.sync()
    disk.errors.clear()
    with pytest.raises(OSError, match="has failed"):
        store.finalize(writer)
    assert store.summary(1) is None
    assert read(open_store(tmp_path, disk), 1) == DATA[:1000]


def test_a_full_disk_refuses_the_write_and_stays_in_use(store, disk):
    put(store, 1, DATA)
    disk.errors["write"] = errno.ENOSPC
    with pytest.raises(OSError, match="ENOSPC"):
        store_blocks(store, [whole_block(2, DATA), whole_block(3, DATA)])
    disk.errors.clear()
    put(store, 2, DATA)
    assert [replica.block_id for replica in store.replicas()] == [1, 2]


def test_writes_go_around_a_broken_disk_and_stop_at_the_last_full_one(tmp_path):
    broken = ForgetfulDisk()
    store = open_store(tmp_path, broken, ForgetfulDisk(), capacity_bytes=2 * len(DATA))
    broken.errors["create"] = errno.EROFS
    put(store, 1, DATA)
    put(store, 2, DATA)
    assert store.volumes.working == store.volumes.all[1:]
    with pytest.raises(OSError, match="no disk has room"):
        put(store, 3, DATA)


def test_the_replicas_of_a_vanished_disk_are_reported_lost(tmp_path):
    pools = Pools(open_store(tmp_path, ForgetfulDisk(), ForgetfulDisk()).volumes)
    pools.volumes.join("cluster")
    store, changed = pools.store(POOL), []
    put(store, 1, DATA)
    put(store, 2, DATA)
    store.on_change = changed.append
    shutil.rmtree(store.get(1).volume.root)
    pools.check_disks()
    assert (changed, store.summary(1), read(store, 2)) == ([1], None, DATA)
    shutil.rmtree(store.get(2).volume.root)
    with pytest.raises(ConfigError, match="no disk works"):
        pools.check_disks()


def test_newer_formats_are_refused(tmp_path, store, disk):
    put(store, 1, DATA)
    flip_bit(store.get(1).meta_path, 6)
    with pytest.raises(ConfigError, match="newer Howdah"):
        read(store, 1)
    (tmp_path / "disk0/VERSION").write_text(json.dumps({"version": 2}))
    with pytest.raises(ConfigError, match="newer Howdah"):
        open_store(tmp_path, disk)


def test_a_batch_shares_its_syncs(store, disk):
    store_blocks(store, [whole_block(n, DATA) for n in range(100)])
    assert disk.syncs == 2
    assert all(read(store, n) == DATA for n in range(100))


def test_the_scanner_resumes_and_finds_each_kind_of_damage(store):
    for block_id in range(6):
        put(store, block_id, DATA)
    flip_bit(store.get(0).data_path, 4999)
    flip_bit(store.get(2).meta_path, 40)
    os.truncate(store.get(3).data_path, 512)
    Path(store.get(4).meta_path).unlink()
    scanner = Scanner(store, store.volumes.all[0], bytes_per_s=0, period_s=1)
    scanner._save(Progress(started_s=1, next_block_id=1))
    scanner.scan()
    assert [n for n in range(6) if store.summary(n).is_corrupt] == [2, 3, 4]
    scanner.scan()
    assert [n for n in range(6) if store.summary(n).is_corrupt] == [0, 2, 3, 4]


def test_pages_of_a_full_report_cover_every_id(store, monkeypatch):
    monkeypatch.setattr(reports, "PAGE_REPLICAS", 2)
    news = reports.News(store, lambda: None)
    assert [page.HasField("range") for page in news.full_report()] == [True]
    store_blocks(store, [whole_block(n, DATA) for n in (3, 5, 8, 9, 12)])
    pages = [(p.range.start_id, p.range.end_id, p.block_ids) for p in news.full_report()]
    assert pages == [(0, 8, [3, 5]), (8, 12, [8, 9]), (12, 0, [12])]


def test_news_tells_only_the_latest_state(store):
    wakes = []
    news = reports.News(store, lambda: wakes.append(1))
    store.on_change = news.changed
    put(store, 1, DATA)
    put(store, 2, DATA)
    store.delete(1, 1)
    report = news.take()
    assert (report.block_ids, report.deleted_ids, len(wakes)) == ([2], [1], 1)
    assert news.take() is None


def test_a_throttle_keeps_its_rate_and_saves_up_little():
    throttle = Throttle(1000)
    delays = [throttle.delay_s(500, now=100) for _ in range(3)]
    assert delays == pytest.approx([0.4, 0.9, 1.4])
    assert throttle.delay_s(500, now=200) == pytest.approx(0.4)
