"""Runs clients and jobs on a deployed site while faults come and go, and judges the history."""

import json
import random
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from howdah.testing.cluster import wait_until
from tests.chaos import client, history
from tests.chaos.faults import FAULTS, full_disk, kill
from tests.system.site import HOSTS, OPERATOR

#: Short enough for a fault of a few seconds to set off repair, and the journal's trimming.
SETTINGS = {
    "dfs.blocksize": "1m",
    "dfs.heartbeat.interval": "1s",
    "dfs.namenode.stale.datanode.interval": "3s",
    "dfs.namenode.dead.datanode.interval": "5s",
    "dfs.namenode.lease-soft-limit-sec": "4s",
    "dfs.namenode.reconstruction.pending.timeout-sec": "10s",
    "dfs.client.socket-timeout": "4s",
    "dfs.datanode.du.reserved": "0",
    "howdah.ha.tail-size": "64k",
    "howdah.rpc.connect-patience": "20s",
    "howdah.rpc.retry-patience": "20s",
    "yarn.nm.liveness-monitor.expiry-interval-ms": "6s",
    "yarn.am.liveness-monitor.expiry-interval-ms": "12s",
    "yarn.nodemanager.disk-health-checker.interval-ms": "1s",
}
_HOLDS_S = (0.5, 1, 3, 3, 4, 8)  # A lease is 2 s.
_CALM_S = 1.0
_WIND_DOWN_S = 120
_CLIENT = ["python", "-P", client.__file__]


class Outcome(NamedTuple):
    faults: Counter
    operations: list
    violations: list

    def __str__(self):
        counts = Counter((it.kind, bool(it.error)) for it in self.operations if it.value != "exact")
        kinds = sorted({kind for kind, _ in counts})
        return "\n".join(
            [
                f"{self.faults.total()} faults: {dict(self.faults)}",
                *(f"{it}: {counts[it, False]} answered, {counts[it, True]} failed" for it in kinds),
                f"{len(self.violations)} violations",
                *self.violations[:20],
            ]
        )


def run_schedule(site, seed, fault_count, records: Path):
    """Faults come one or two at a time, and every kind comes once before any comes again."""
    chance, faults, deaths = random.Random(seed), Counter(), []
    kinds = [it for _ in range(fault_count) for it in chance.sample(FAULTS, len(FAULTS))]
    del kinds[fault_count:]
    prepare(site)
    with workload(site, seed, records):
        while kinds:
            together = [kinds.pop(0) for _ in range(min(chance.choice([1, 2, 2]), len(kinds)))]
            excused = []
            with ExitStack() as stack:
                for fault in together:
                    what = stack.enter_context(fault(site, chance))
                    print(f"{time.monotonic():.3f} {fault.__name__}: {what}", flush=True)
                    faults[fault.__name__] += 1
                    excused += [what] * (fault in (kill, full_disk))
                time.sleep(chance.choice(_HOLDS_S))
            deaths += revive(site, excused)
            time.sleep(_CALM_S)
    operations, violations = judge(site, records)
    return Outcome(faults, operations, [*deaths, *violations])


def revive(site, excused=()):
    """Starts what is down, as systemd would. Only a kill or a full disk may end a daemon."""
    down = [(host, role) for host in HOSTS for role in site.roles[host] if not site.pid(host, role)]
    deaths = [
        f"the {role} on {host} stopped: "
        + (site.daemon_folder(host, role) / "daemon.out").read_text()
        for host, role in down
        if host not in excused and f"the {role} on {host}" not in excused
    ]
    if down:
        site.run("howdah", "deploy", "start", *sorted({host for host, _ in down}))
    return deaths


def prepare(site):
    """Clears what an earlier run left."""
    site.run(*_CLIENT, "prepare")


@contextmanager
def workload(site, seed, records, *, with_jobs=True):
    """Two of the clients are on the masters' hosts, so a partition has clients on both sides."""
    places = {name: name for name in client.WRITERS} | ({"jobs": OPERATOR} if with_jobs else {})
    with ExitStack() as stack:
        processes = []
        for name, host in places.items():
            output = stack.enter_context((records / f"{name}.jsonl").open("w"))
            process = site.start(
                *_CLIENT, name, seed, on=host, stdin=subprocess.PIPE, stdout=output
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        wait_for_progress(records, places)
        yield
        wait_for_progress(records, places)
        for process in processes:
            process.stdin.close()
        assert [process.wait(_WIND_DOWN_S) for process in processes] == [0] * len(processes)


def wait_for_progress(records, names):
    """Until each of these clients has begun a change from now on, and had it acknowledged."""
    since_s = time.monotonic()

    def has_progressed(name):
        changes = [it for it in history.load([records / f"{name}.jsonl"]) if it.kind != "read"]
        return any(it.began_s > since_s and it.kind != "scan" and not it.error for it in changes)

    for name in names:
        wait_until(lambda name=name: has_progressed(name), f"{name} to get on", _WIND_DOWN_S)


def judge(site, records):
    """Reads back every name that was ever written. Returns the history and its violations."""
    operations = history.load(sorted(records.glob("*.jsonl")))
    names = {it.name: not it.error for it in operations if it.kind in ("write", "append", "job")}
    (audit := records / "audit").write_text(
        site.run(*_CLIENT, "auditor", input=json.dumps(names)).stdout
    )
    final = history.load([audit])
    unreadable = [f"unreadable at the end: {it}" for it in final if it.error]
    return operations + final, [*unreadable, *history.check(operations + final)]
