"""Who is whose child, from Linux's /proc."""

import ctypes
import os
import signal
from collections.abc import Collection, Iterator

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_prctl = ctypes.CDLL(None, use_errno=True).prctl


def adopt_orphans() -> None:
    """From now on a descendant whose parent ends becomes this process's child, not init's."""
    _set_option(_PR_SET_CHILD_SUBREAPER, 1)


def forbid_new_privileges() -> None:
    """For this process and all below it. One that `sudo` had raised could not be killed."""
    _set_option(_PR_SET_NO_NEW_PRIVS, 1)


def become_account(uid: int) -> None:
    """For good, and in no group but its own."""
    os.setgroups([])
    os.setresgid(uid, uid, uid)
    os.setresuid(uid, uid, uid)
    _set_option(_PR_SET_DUMPABLE, 1)  # Or its own entries in /proc would stay root's.


def die_with_parent() -> None:
    _set_option(_PR_SET_PDEATHSIG, signal.SIGKILL)


def name_process(name: str) -> None:
    """For `top` and `pstree`: forks all have their parent's command line."""
    with open("/proc/self/comm", "w") as file:
        file.write(name)


def processes() -> Iterator[tuple[int, int]]:
    """The id of each, and an inode number that tells it from others that have had the id."""
    with os.scandir("/proc") as entries:
        yield from ((int(entry.name), entry.inode()) for entry in entries if entry.name.isdecimal())


def read_proc(pid: int, name: str) -> bytes:
    """Empty if the process is gone, or hidden from this account."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read(4096)
    except OSError:
        return b""


def parent_of(pid: int) -> int:
    """0 if the process is gone."""
    fields = read_proc(pid, "stat").rpartition(b")")[2].split(maxsplit=2)
    return int(fields[1]) if fields else 0


def kill_children(spared: Collection[int] = ()) -> bool:
    """Kills and reaps them, and says whether there were any.

    A child keeps its id until it is reaped, so no stranger can be hit.
    """
    me = os.getpid()
    children = [pid for pid, _ in processes() if pid not in spared and parent_of(pid) == me]
    for pid in children:
        os.kill(pid, signal.SIGKILL)
    for pid in children:
        os.waitpid(pid, 0)
    return bool(children)


def _set_option(option: int, value: int) -> None:
    if _prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
