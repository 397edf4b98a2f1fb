"""Moves lines from a source to a store, and decides when a file is rolled."""

import os
import select
import threading
from typing import NamedTuple

from howdah.common.errors import LimitExceeded
from howdah.transfer.ingest.files import LINE_BYTES_MAX, READ_BYTES, Files
from howdah.transfer.ingest.store import Store

_POLL_S = 0.2


class Rolling(NamedTuple):
    size: int
    interval_s: float

    def is_due(self, store: Store) -> bool:
        return store.size >= self.size or store.age_s >= self.interval_s


def ingest_files(
    files: Files, store: Store, rolling: Rolling, stop: threading.Event, *, once: bool
) -> None:
    """Until `stop` is set or, with `once`, until all that is there has been stored."""
    while True:
        for lines in files.read(is_last=once):
            store.write(lines)
            if rolling.is_due(store):
                store.roll(files.cursors)
            if stop.is_set():
                break
        is_blocked = files.is_blocked
        if once or stop.is_set() or is_blocked or rolling.is_due(store) or not store.size:
            store.roll(files.cursors)
            files.release()
            store.roll(files.cursors)
        has_made_room = is_blocked and not files.is_blocked
        if stop.is_set() or (once and not has_made_room):
            return
        stop.wait(0 if once else _POLL_S)


def ingest_pipe(descriptor: int, store: Store, rolling: Rolling, stop: threading.Event) -> None:
    """Until its end, or until `stop` is set."""
    begun = bytearray()
    while not stop.is_set() and len(begun) <= LINE_BYTES_MAX:
        if select.select([descriptor], [], [], _POLL_S)[0]:
            if not (data := os.read(descriptor, READ_BYTES)):
                break
            if cut := data.rfind(b"\n") + 1:
                store.write(bytes(begun) + data[:cut])
                begun.clear()
            begun += data[cut:]
        if rolling.is_due(store):
            store.roll([])
    if begun:
        store.write(bytes(begun) + b"\n")
    store.roll([])
    if len(begun) > LINE_BYTES_MAX:
        raise LimitExceeded("the input has a line of over 64 MiB")
