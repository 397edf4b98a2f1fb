"""What the clients recorded, and whether a correct cluster could have answered so.

Each client writes only its own names, one operation at a time, and reads everybody's. Every write
gives a name a value that it has never had, so a read says which write it saw. A write that ended
in an error may have applied, may yet apply, or may never.
"""

import json
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import accumulate
from typing import NamedTuple

#: Errors that a write of a correct client can get only from its own earlier try.
_ECHOES = ("FileExistsError", "FileNotFoundError")


class Operation(NamedTuple):
    """The kinds are `write`, `read`, `append`, `scan` (of a log) and `job`."""

    kind: str
    name: str
    began_s: float
    ended_s: float
    value: object = None  # Written or seen. A name's first is 0, and its writes count up.
    error: str = ""


def load(paths):
    lines = [line for path in paths for line in path.read_text().split("\n")[:-1]]
    return [Operation(*json.loads(line)) for line in lines]


def check(history):
    """The violations, in words."""
    by_name = defaultdict(lambda: defaultdict(list))
    for operation in history:
        by_name[operation.name][operation.kind].append(operation)
    found = []
    for operations in by_name.values():
        found += _check_register(operations["write"], operations["read"])
        found += _check_log(operations["append"], operations["scan"])
        found += [f"wrong output: {job}" for job in operations["job"] if job.value == "wrong"]
    return found


def _check_register(writes, reads):
    yield from (f"applied twice: {it}" for it in writes if it.error.startswith(_ECHOES))
    written = {write.value: write for write in writes}
    reads = [read for read in reads if not read.error]
    for read in reads:
        write = written.get(read.value)
        if read.value != 0 and (not write or write.began_s > read.ended_s):
            yield f"never written: {read}"
    # What has been acknowledged or seen, nobody may go back on. A write in doubt can land late.
    certain = {0, *(write.value for write in writes if not write.error)}
    known = [it for it in [*writes, *reads] if not it.error and it.value in written]
    known.sort(key=lambda it: it.ended_s)
    times = [it.ended_s for it in known]
    floors = [0, *accumulate((it.value for it in known), max)]
    for read in reads:
        floor = floors[bisect_left(times, read.began_s)]
        if read.value in certain and read.value < floor:
            yield f"stale or lost: {read}, when it had reached {floor}"


def _check_log(appends, scans):
    began_s = {append.value: append.began_s for append in appends}
    for scan in (scan for scan in scans if not scan.error):
        counts, where = Counter(scan.value), f"{scan.name} at {scan.began_s:.3f}"
        due = [it.value for it in appends if not it.error and it.ended_s < scan.began_s]
        if twice := [record for record, count in counts.items() if count > 1]:
            yield f"applied twice: {twice} in {where}"
        if lost := [record for record in due if record not in counts]:
            yield f"stale or lost: {lost} in {where}"
        if alien := [it for it in counts if began_s.get(it, math.inf) > scan.ended_s]:
            yield f"never written: {alien} in {where}"
        if scan.value != sorted(scan.value):
            yield f"out of order: {where}"
