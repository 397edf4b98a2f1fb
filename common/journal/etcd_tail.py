"""The recent records of one journal in etcd, and the right to add to them (docs/formats/etcd.md).

All safety rests on one key, the head, which only ever changes by compare-and-swap. It names the
epoch and the last record, so a writer of an older epoch can add nothing, and nobody begins an
epoch without having read every record. The leader key and its lease only start elections.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from howdah.common.errors import NotFound, Standby
from howdah.common.journal import frames
from howdah.common.journal.etcd import Etcd

VERSION = 1
VALUE_BYTES_MAX = 256 * 1024
_VALUES_PER_COMMIT = 4  # etcd refuses a request past 1.5 MiB.
_VALUES_PER_SCAN = 64


class Head(NamedTuple):
    history: int  # Tells this journal from any that etcd held before. Epochs count on from it.
    epoch: int
    member: int  # Who began the epoch.
    txid: int

    def pack(self) -> bytes:
        return json.dumps({"version": VERSION, **self._asdict()}).encode()

    @classmethod
    def unpack(cls, value: bytes) -> Head:
        fields = json.loads(value)
        if (version := fields.pop("version")) > VERSION:
            raise frames.NewerFormat(
                f"the journal in etcd has format {version}, and this Howdah reads up to {VERSION}: "
                "run the release that wrote it"
            )
        return cls(**fields)


class View(NamedTuple):
    head: Head | None  # None until the journal is seeded.
    leader: int  # The member whose lease has not run out, or 0.


class EtcdTail:
    """Blocks on etcd. A call that raised Unavailable can be made again, and applies once."""

    def __init__(self, etcd: Etcd, journal: str) -> None:
        self.etcd = etcd
        root = f"/howdah/{journal}"
        self._head, self._leader = f"{root}/head", f"{root}/leader"
        self._records = f"{root}/records/"

    def look(self) -> View:
        values = dict(self.etcd.scan(self._head, f"{self._leader}\0", limit=2))
        head = Head.unpack(values[self._head]) if self._head in values else None
        return View(head, int(values.get(self._leader, 0)))

    def seed(self, history: int, txid: int) -> None:
        """Begins a journal whose records up to `txid` are in a checkpoint, unless one exists."""
        self.etcd.commit({self._head: None}, {self._head: Head(history, history, 0, txid).pack()})

    def batches(self, after_txid: int, until_txid: int) -> Iterator[list[bytes]]:
        """The records in order. Raises NotFound where a checkpoint is needed to go on."""
        values = self._values(self._bound(after_txid), self._bound(until_txid))
        for name, pieces in groupby(values, lambda pair: pair[0].rpartition("-")[0]):
            first = int(name.rpartition("-")[2])
            records = frames.unpack(first, b"".join(value for _, value in pieces), name)
            if first > after_txid + 1 or records is None:
                break
            yield records[after_txid + 1 - first :]
            after_txid = first + len(records) - 1
        if after_txid < until_txid:
            raise NotFound(f"etcd no longer holds record {after_txid + 1}")

    def take_over(self, seen: View, member: int, lease: int) -> Head | None:
        """Begins an epoch, unless anything has changed since `seen`."""
        assert seen.head
        head = seen.head._replace(epoch=seen.head.epoch + 1, member=member)
        leader = b"%d" % seen.leader if seen.leader else None
        is_done = self.etcd.commit(
            {self._head: seen.head.pack(), self._leader: leader},
            {self._head: head.pack(), self._leader: b"%d" % member},
            leases={self._leader: lease},
            cleared=(self._bound(head.txid), f"{self._records}~"),  # A batch left half written.
        )
        return head if is_done else None

    def reclaim(self, member: int, lease: int) -> bool:
        """For an active whose lease ran out, if nobody has taken its place."""
        return self.etcd.commit(
            {self._leader: None}, {self._leader: b"%d" % member}, leases={self._leader: lease}
        )

    def append(self, head: Head, records: Sequence[bytes]) -> Head:
        """All or none: the last transaction moves the head. Raises Standby in a later epoch."""
        after = head._replace(txid=head.txid + len(records))
        content = frames.pack(head.txid + 1, records)
        name = f"{self._records}{after.txid:020}-{head.txid + 1}"
        pieces = [
            (f"{name}-{index:05}", content[start : start + VALUE_BYTES_MAX])
            for index, start in enumerate(range(0, len(content), VALUE_BYTES_MAX))
        ]
        for start in range(0, len(pieces), _VALUES_PER_COMMIT):
            values = dict(pieces[start : start + _VALUES_PER_COMMIT])
            if start + _VALUES_PER_COMMIT >= len(pieces):
                values[self._head] = after.pack()
            if not self.etcd.commit({self._head: head.pack()}, values):
                self.confirm(after)  # An earlier try got through, and only its reply was lost.
                break
        return after

    def confirm(self, head: Head) -> None:
        """Raises Standby unless the epoch was still the newest after this call began."""
        if self.look().head != head:
            raise Standby("the other member of the pair has taken over")

    def trim(self, txid: int) -> None:
        """Drops the batches that end at or before a checkpoint which two hosts have."""
        self.etcd.discard(self._records, self._bound(txid))

    def _bound(self, txid: int) -> str:
        """Sorts between the batches that end by `txid` and those that end after it."""
        return f"{self._records}{txid + 1:020}"

    def _values(self, start: str, end: str) -> Iterator[tuple[str, bytes]]:
        while start < end:
            page = self.etcd.scan(start, end, _VALUES_PER_SCAN)
            yield from page
            start = f"{page[-1][0]}\0" if len(page) == _VALUES_PER_SCAN else end
