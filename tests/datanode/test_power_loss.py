"""The power fails at every step of each kind of change. What was acknowledged must survive."""

import itertools
import random
from contextlib import suppress

import pytest

from howdah.datanode.storage.batch import store_blocks
from howdah.datanode.storage.replica import State
from tests.datanode.forgetful_disk import ForgetfulDisk
from tests.datanode.stores import open_store, put, read, some_bytes, whole_block
from tests.fakes.disk import PowerCut

DATA = some_bytes(9000)


def write_sync_close_append(store, promise, rng):
    writer = store.create(1, 1, rng.choice([16, 512, 8192]), 0)
    *ends, closed_at, appended_to = sorted(rng.sample(range(1, len(DATA)), 6))
    for end in ends:
        writer.write(0, memoryview(DATA[:end]))
        if rng.random() < 0.7:
            writer.sync()
            promise(1, 1, end)
    writer.write(0, memoryview(DATA[:closed_at]))
    store.finalize(writer)
    promise(1, 1, closed_at)
    store.release(writer)
    writer = store.reopen(1, 1, 2, closed_at, to_append=True)
    promise(1, 2, closed_at)
    writer.write(closed_at, memoryview(DATA[closed_at:appended_to]))
    store.finalize(writer)
    promise(1, 2, appended_to, is_final=True)
    store.release(writer)


def truncate_then_append(store, promise, rng):
    length = rng.randrange(1, len(DATA))
    put(store, 1, DATA, chunk_bytes=rng.choice([16, 8192]))
    promise(1, 1, length)
    store.finish_recovery(1, 2, length)
    promise(1, 2, length)
    writer = store.reopen(1, 2, 3, length, to_append=True)
    writer.write(length, memoryview(DATA[length:]))
    store.release(writer)


def replace_an_outdated_replica(store, promise, rng):
    put(store, 1, DATA[:100])
    writer = store.stage(1, 2, 512, 0)
    writer.write(0, memoryview(DATA))
    store.finalize(writer)
    promise(1, 2, len(DATA), is_final=True)
    store.release(writer)


def store_batches(store, promise, rng):
    for block_ids in (range(2), range(4090, 4100)):
        store_blocks(store, [whole_block(n, DATA[: 700 + n % 7]) for n in block_ids])
        for n in block_ids:
            promise(n, 1, 700 + n % 7, is_final=True)


def cut_at_every_step(root, scenario, seed):
    for step in itertools.count():
        disk, promised = ForgetfulDisk(f"{seed} {step}"), {}

        def promise(block_id, stamp, length, is_final=False, promised=promised):
            promised[block_id] = stamp, length, is_final

        disk.steps_left, has_ended = step, False
        with suppress(PowerCut):
            scenario(open_store(root / str(step), disk), promise, random.Random(seed))
            has_ended = True
        disk.cut_power()
        check(open_store(root / str(step), disk), promised)
        if has_ended:
            assert promised
            return


def check(store, promised):
    store.check_invariants()
    for block_id, (stamp, length, is_final) in promised.items():
        replica = store.get(block_id, stamp)
        assert replica.length >= length
        assert replica.state is State.FINALIZED or not is_final
    for replica in store.replicas():
        survived = DATA[: replica.length]
        assert read(store, replica.block_id) == survived
        store.finish_recovery(replica.block_id, 9, replica.length)
        assert read(store, replica.block_id) == survived


SCENARIOS = [write_sync_close_append, truncate_then_append, replace_an_outdated_replica]


@pytest.mark.parametrize("scenario", [*SCENARIOS, store_batches])
def test_what_was_acknowledged_survives(tmp_path, scenario):
    cut_at_every_step(tmp_path, scenario, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_what_was_acknowledged_survives_on_many_seeds(tmp_path, scenario):
    for seed in range(1, 30):
        cut_at_every_step(tmp_path / str(seed), scenario, seed)


def test_a_disk_that_ignores_syncs_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(ForgetfulDisk, "sync", lambda self, descriptor: self._step("sync"))
    with pytest.raises((AssertionError, OSError)):
        cut_at_every_step(tmp_path, write_sync_close_append, seed=0)
