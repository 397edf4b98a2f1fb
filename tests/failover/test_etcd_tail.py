"""The journal's rules in etcd, as sequences of events."""

import json
from contextlib import suppress
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howdah.common.errors import NotFound, Standby, Unavailable
from howdah.common.journal.etcd_tail import VALUE_BYTES_MAX, EtcdTail
from howdah.common.journal.frames import NewerFormat
from tests.fakes.etcd import FakeEtcd, Link

LARGE = bytes(range(256)) * (5 * VALUE_BYTES_MAX // 256)  # It takes two transactions.


@pytest.fixture
def etcd():
    return FakeEtcd()


def member(etcd):
    tail = EtcdTail(Link(etcd), "test")
    tail.seed(history=100, txid=0)
    return tail


def elect(tail, number, seen=None):
    return tail.take_over(seen or tail.look(), number, tail.etcd.grant(2))


def read(tail, after_txid=0):
    return list(chain.from_iterable(tail.batches(after_txid, tail.look().head.txid)))


def test_an_older_epoch_can_neither_write_nor_confirm(etcd):
    old, new = member(etcd), member(etcd)
    head = old.append(elect(old, 1), [b"a"])
    etcd.expire_leases()
    old.confirm(head)  # The lease guards nothing.
    new.append(elect(new, 2), [b"b"])
    with pytest.raises(Standby):
        old.append(head, [b"b"])
    with pytest.raises(Standby):
        old.confirm(head)
    assert read(new) == [b"a", b"b"]


def test_nobody_takes_over_without_the_last_record_or_alongside_another(etcd):
    old, new = member(etcd), member(etcd)
    head = elect(old, 1)
    etcd.expire_leases()
    seen = new.look()
    old.append(head, [b"late"])
    assert elect(new, 2, seen) is None
    seen = new.look()
    assert elect(new, 2, seen)
    assert elect(old, 1, seen) is None


def test_half_a_batch_is_never_read_and_does_not_spoil_the_next(etcd):
    old, new = member(etcd), member(etcd)
    head = elect(old, 1)
    old.etcd.faults = [None, "request"]
    with pytest.raises(Unavailable):
        old.append(head, [LARGE])
    assert etcd.records()
    assert read(new) == []
    etcd.expire_leases()
    new.append(elect(new, 2), [b"small"])
    assert read(new) == [b"small"]


def test_a_trimmed_or_damaged_record_is_a_gap_and_never_skipped(etcd):
    tail = member(etcd)
    head = elect(tail, 1)
    for batch in ([b"1"], [b"2", b"3"], [b"4"], [b"5"]):
        head = tail.append(head, batch)
    tail.trim(2)
    assert read(tail, after_txid=2) == [b"3", b"4", b"5"]
    with pytest.raises(NotFound, match="record 1"):
        read(tail)
    key = sorted(etcd.records())[1]
    etcd.values[key] = etcd.values[key][:-1] + b"x"
    with pytest.raises(NotFound, match="record 4"):
        read(tail, after_txid=2)


def test_a_newer_format_is_refused(etcd):
    tail = member(etcd)
    etcd.values["/howdah/test/head"] = json.dumps({"version": 2, "novel": 1}).encode()
    with pytest.raises(NewerFormat):
        tail.look()


@settings(max_examples=25)
@given(
    batches=st.lists(st.lists(st.binary() | st.just(LARGE), min_size=1, max_size=2), max_size=4),
    faults=st.lists(st.sampled_from([None, "request", "reply"]), max_size=12),
)
def test_each_batch_applies_once_whatever_is_lost(batches, faults):
    tail = member(etcd := FakeEtcd())
    head = elect(tail, 1)
    tail.etcd.faults = faults
    waiting = list(batches)
    while waiting:
        with suppress(Unavailable):
            head = tail.append(head, waiting[0])
            del waiting[0]
    assert read(tail) == list(chain.from_iterable(batches))
    assert all(len(value) < 2**20 for value in etcd.values.values())


def test_reading_goes_on_from_page_to_page(etcd):
    tail = member(etcd)
    head, records = elect(tail, 1), [b"%d" % number for number in range(200)]
    for record in records:
        head = tail.append(head, [record])
    assert read(tail, after_txid=7) == records[7:]
