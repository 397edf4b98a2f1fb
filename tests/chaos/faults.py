"""The faults. Each is a context manager that takes the site and a source of chance, does its harm,
and yields a description. Its exit takes the cause away, and leaves recovery to the cluster."""

import os
import signal
from collections import defaultdict
from contextlib import contextmanager, suppress

import psutil

from tests.system.network import run
from tests.system.site import HOSTS, OPERATOR

#: Masters are fewer than workers, and have more to get wrong.
_ROLE_WEIGHTS = {"namenode": 4, "resourcemanager": 2, "etcd": 2, "datanode": 3, "nodemanager": 2}
_MIB = 1024 * 1024


def choose_daemon(site, chance):
    (role,) = chance.choices(list(_ROLE_WEIGHTS), list(_ROLE_WEIGHTS.values()))
    return chance.choice([host for host in HOSTS if role in site.roles[host]]), role


def family(site, host, role):
    """The daemon and its descendants: etcd itself, or the containers."""
    with suppress(psutil.NoSuchProcess):
        if pid := site.pid(host, role):
            return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def send(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def frozen(site, host, role):
    send(processes := family(site, host, role), signal.SIGSTOP)
    try:
        yield
    finally:
        send(processes, signal.SIGCONT)


@contextmanager
def kill(site, chance):
    host, role = choose_daemon(site, chance)
    send(family(site, host, role)[:1], signal.SIGKILL)
    yield f"the {role} on {host}"


@contextmanager
def freeze(site, chance):
    host, role = choose_daemon(site, chance)
    with frozen(site, host, role):
        yield f"the {role} on {host}"


@contextmanager
def partition(site, chance):
    """One host from all others, from some, or two from the rest."""
    machines = [*HOSTS, OPERATOR]
    few = chance.sample(HOSTS[:3], 1) + chance.sample(HOSTS[3:], chance.randrange(2))
    rest = [machine for machine in machines if machine not in few]
    rest = chance.sample(rest, chance.choice([2, len(rest), len(rest)]))
    with site.network.cut([link for a in few for b in rest for link in ((a, b), (b, a))]):
        yield f"{few} from {sorted(rest)}"


@contextmanager
def one_way_partition(site, chance):
    host, is_deaf = chance.choice(HOSTS), chance.random() < 0.5
    others = [machine for machine in [*HOSTS, OPERATOR] if machine != host]
    others = sorted(chance.sample(others, chance.choice([2, len(others)])))
    with site.network.cut([(it, host) if is_deaf else (host, it) for it in others]):
        yield f"{host} {'hears nothing from' if is_deaf else 'is not heard by'} {others}"


@contextmanager
def corruption(site, chance):
    """Flips a bit in a few replicas, each of a block that has two more just like it."""
    copies, spoilt = defaultdict(list), 0
    for host in HOSTS:
        for folder, _, names in os.walk(site.daemon_folder(host, "datanode")):
            for name in names:
                if name.startswith("blk_") and name[4:].isdecimal():
                    copies[name].append(os.path.join(folder, name))
    chance = type(chance)(chance.random())  # What is on the disks must not shift the schedule.
    for name in chance.sample(sorted(copies), min(5, len(copies))):
        with suppress(FileNotFoundError):
            spoilt += _spoil_one(copies[name], chance)
    yield f"{spoilt} replicas"


def _spoil_one(paths, chance):
    contents = set()
    for path in paths:
        with open(path, "rb") as file:
            contents.add(file.read())
    content = contents.pop()
    if len(paths) < 3 or contents or not content:
        return False
    with open(chance.choice(paths), "r+b") as file:
        offset = file.seek(chance.randrange(len(content)))
        file.write(bytes([content[offset] ^ 1]))
    return True


@contextmanager
def full_disk(site, chance):
    """Shrinks the host's disk to a little over what it holds, and fills the rest."""
    disk = site.home(host := chance.choice(HOSTS))
    usage, ballast = psutil.disk_usage(disk), disk / f"ballast{os.urandom(4).hex()}"
    run("mount", "-o", f"remount,size={usage.used + 8 * _MIB}", disk, check=False)
    try:
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(_MIB))
        yield host
    finally:
        ballast.unlink(missing_ok=True)
        run("mount", "-o", f"remount,size={usage.total}", disk)


FAULTS = (kill, freeze, partition, one_way_partition, corruption, full_disk)
