import asyncio
import random
import threading
from pathlib import Path

import pytest

from howdah.common.errors import FatalError, NotFound
from howdah.common.journal import frames
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.journal import Journal
from howdah.common.journal.survey import JournalDamaged, Survey
from tests.fakes.disk import FakeDisk, PowerCut

A, B = Path("/a"), Path("/b")
FIRST_SEGMENT = "edits-00000000000000000001"


def reopen(disk, folders=(A,), **options):
    """The store, and its whole history. A checkpoint's chunks are the records so far."""
    store = FolderStore(folders, disk)
    survey = store.recover(**options)
    return store, [*survey.checkpoint_chunks(), *(record for _, record in survey.records())]


def filled(folders=(A,)):
    disk = FakeDisk()
    store, _ = reopen(disk, folders)
    for record in (b"one", b"two", b"three"):
        store.write([record])
    return disk, store


@pytest.mark.parametrize("folders", [(A,), (A, B)])
def test_crashes_at_any_step_lose_nothing_acknowledged(folders):
    for seed in range(150):
        rng, disk = random.Random(seed), FakeDisk(seed)
        acknowledged, in_flight = [], []
        for life in range(6):
            disk.steps_left = rng.randrange(40)
            try:
                store, history = reopen(disk, folders)
                assert history in (acknowledged, acknowledged + in_flight), seed
                acknowledged, in_flight = history, []
                while True:
                    if rng.random() < 0.25:
                        store.save_checkpoint(len(acknowledged), acknowledged)
                    in_flight = [rng.randbytes(life * 9) for _ in range(rng.randint(1, 3))]
                    store.write(in_flight)
                    acknowledged, in_flight = acknowledged + in_flight, []
            except PowerCut:
                if rng.random() < 0.7:  # Otherwise only the process died.
                    disk.cut_power()


def test_a_flipped_bit_anywhere_is_refused_or_harmless():
    disk, store = filled()
    store.roll()
    seal_at = len(disk.read(A / FIRST_SEGMENT)) - len(frames.frame(4, []))
    for offset in range(seal_at):
        disk.flip_bit(A / FIRST_SEGMENT, offset)
        with pytest.raises(JournalDamaged, match="went on to at least 3"):
            reopen(disk)
        disk.flip_bit(A / FIRST_SEGMENT, offset)
    disk.flip_bit(A / FIRST_SEGMENT, seal_at)
    assert reopen(disk)[1] == [b"one", b"two", b"three"]


def test_another_folder_covers_for_damage_and_heals_it():
    disk, _ = filled((A, B))
    disk.flip_bit(A / FIRST_SEGMENT, 50)
    assert reopen(disk, (A, B))[1] == reopen(disk, (A,))[1] == [b"one", b"two", b"three"]


def test_a_stale_folder_does_not_hide_damage_in_the_current_one():
    disk, store = filled((A, B))
    disk.failing.add(B)
    for record in (b"four", b"five"):
        store.write([record])
    disk.failing.clear()
    disk.flip_bit(A / FIRST_SEGMENT, disk.read(A / FIRST_SEGMENT).index(b"four"))
    with pytest.raises(JournalDamaged):
        reopen(disk, (A, B))


def test_an_older_checkpoint_covers_for_a_damaged_one():
    disk, store = filled()
    store.save_checkpoint(3, [b"one", b"two", b"three"])
    store.write([b"four"])
    store.save_checkpoint(4, [b"one", b"two", b"three", b"four"])
    disk.flip_bit(A / "checkpoint-00000000000000000004", 50)
    assert reopen(disk)[1] == [b"one", b"two", b"three", b"four"]


def test_a_damaged_first_checkpoint_is_not_taken_for_an_empty_folder():
    disk = FakeDisk()
    reopen(disk)[0].save_checkpoint(0, [b"formatted"])
    disk.flip_bit(A / "checkpoint-00000000000000000000", 50)
    with pytest.raises(JournalDamaged, match="no checkpoint"):
        reopen(disk)


def test_accepting_the_loss_keeps_what_came_before_and_a_copy_of_the_rest():
    disk, store = filled()
    store.roll()
    store.write([b"four"])
    disk.flip_bit(A / FIRST_SEGMENT, disk.read(A / FIRST_SEGMENT).index(b"two"))
    store, history = reopen(disk, accept_loss=True)
    store.write([b"new"])
    assert history == [b"one"]
    assert reopen(disk)[1] == [b"one", b"new"]
    assert b"three" in disk.read(A / f"{FIRST_SEGMENT}.before-recovery")


def test_a_failed_sync_is_never_retried():
    disk, store = filled()
    disk.failing.add(A)
    with pytest.raises(FatalError):
        store.write([b"four"])
    disk.failing.clear()
    with pytest.raises(FatalError):
        store.write([b"four"])


def test_folders_of_two_clusters_are_not_mixed():
    disk, _ = filled()
    reopen(disk, (B,))[0].write([b"other"])
    with pytest.raises(JournalDamaged, match="different histories"):
        reopen(disk, (A, B))


def test_a_folder_that_went_on_alone_is_not_spliced_with_the_one_it_replaced():
    disk, store = filled((A, B))
    disk.failing.add(B)
    for record in (b"four", b"five"):
        store.write([record])
    disk.failing.clear()
    reopen(disk, (B,))[0].write([b"another four", b"another five"])  # A's disk was not mounted.
    with pytest.raises(JournalDamaged, match="different histories"):
        reopen(disk, (A, B))


def test_a_write_that_reached_one_folder_and_no_caller_is_no_second_history():
    disk, _ = filled((A, B))
    path = A / FIRST_SEGMENT
    content = disk.read(path)
    file = disk.create(path)
    file.append(content + frames.frame(4, [b"unheard of"]))
    reopen(disk, (B,))[0].write([b"four"])
    assert reopen(disk, (A, B))[1] == [b"one", b"two", b"three", b"four"]


def test_a_newer_format_is_refused(monkeypatch):
    monkeypatch.setattr(frames, "VERSION", 2)
    disk, _ = filled()
    monkeypatch.undo()
    with pytest.raises(frames.NewerFormat):
        reopen(disk)


def test_a_follower_reads_on_or_is_told_to_take_a_checkpoint():
    disk, store = filled()
    assert list(store.records_after(1)) == [(2, b"two"), (3, b"three")]
    for txid in (3, 4, 5):
        store.save_checkpoint(txid, [b"state"])
        store.write([b"more"])
    with pytest.raises(NotFound):
        store.records_after(1)
    survey = Survey([A], disk)
    assert (survey.base_txid, list(survey.checkpoint_chunks())) == (5, [b"state"])


def test_a_follower_that_keeps_up_is_served_without_the_disk(monkeypatch):
    disk, store = filled()
    assert list(store.records_after(3)) == []
    store.write([b"four", b"five"])
    with monkeypatch.context() as patch:
        patch.setattr(disk, "read", None)
        assert list(store.records_after(3)) == [(4, b"four"), (5, b"five")]
    large = bytes(1024 * 1024)
    for record in (b"six", large, b"eight"):
        store.write([record])
    for _ in range(2):  # The second is a retry.
        assert list(store.records_after(5)) == [(6, b"six"), (7, large), (8, b"eight")]


def test_only_a_quick_local_disk_is_waited_for_in_place(monkeypatch):
    store, threads = FolderStore([A], FakeDisk(0)), []
    store.recover()
    store.write = lambda records: threads.append(threading.current_thread())

    async def main():
        journal = Journal(store)
        for limit_s, store.is_shared in [(60, False), (0, False), (60, True), (60, True)]:
            monkeypatch.setattr("howdah.common.journal.journal.QUICK_WRITE_S", limit_s)
            await journal.synced(journal.append(b"edit"))

    asyncio.run(main())
    assert [each is threading.main_thread() for each in threads] == [False, True, False, False]


def test_concurrent_appends_share_a_sync(tmp_path):
    store = FolderStore([tmp_path / "journal"])
    assert store.recover().is_empty
    batches = []
    write = store.write
    store.write = lambda records: (batches.append(len(records)), write(records))

    async def edit(journal, number):
        await journal.synced(journal.append(b"%d" % number))

    async def main():
        journal = Journal(store)
        await asyncio.gather(*(edit(journal, number) for number in range(100)))
        await journal.roll()

    asyncio.run(main())
    assert batches == [100]
    assert list(Survey(store.folders).records()) == [(n + 1, b"%d" % n) for n in range(100)]
