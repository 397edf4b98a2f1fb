"""A keeper starts one container, and sees to it that none of its processes outlives it.

Orphans fall to the keeper however they fork or change session. Over its socket it reads a
`Program` as a line of JSON, answers with a line holding its own id and the container's, and, once
every process is gone, with the exit code. The end of input means stop, so the NodeManager's death
needs no handling of its own.
"""

import json
import os
import signal
import socket
import time
from contextlib import suppress

from howdah.nodemanager.processes import tree
from howdah.nodemanager.processes.forking import Signals, fork
from howdah.nodemanager.processes.program import Program


def keep(link: socket.socket) -> int:
    with link.makefile("rb") as orders:
        order = orders.readline()
    if not order.endswith(b"\n"):
        return 0
    program = Program(**json.loads(order))
    tree.name_process("howdah-keeper")
    tree.adopt_orphans()
    signals = Signals(signal.SIGCHLD, signal.SIGTERM)

    def become_container() -> int:
        signals.release()
        link.close()
        os.setsid()
        if program.uid is not None:
            tree.become_account(program.uid)
        tree.die_with_parent()  # After the change of account, which would undo it.
        tree.name_process("python")
        return program.run()

    pid = fork(become_container)
    _tell(link, [os.getpid(), pid])
    while not _has_ended(pid):
        is_hung_up, came = signals.wait(link)
        if is_hung_up or signal.SIGTERM in came:
            _ask_to_stop(pid, signals, program.grace_s)
            break
    _tell(link, _end_all(pid))
    return 0


def _has_ended(pid: int) -> bool:
    """Reaps orphans, but not the container: while it is a zombie, its group's id stays its own."""
    while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        if ended.si_pid == pid:
            return True
        os.waitpid(ended.si_pid, 0)
    return False


def _ask_to_stop(pid: int, signals: Signals, grace_s: float) -> None:
    _signal_group(pid, signal.SIGTERM)
    deadline = time.monotonic() + grace_s
    while not _has_ended(pid) and (left_s := deadline - time.monotonic()) > 0:
        signals.wait(None, left_s)


def _end_all(pid: int) -> int:
    """The container's exit code, in the shell's way: 128 + N after signal N."""
    _signal_group(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(ChildProcessError):  # No child is left. Usually that is so at once.
        while True:
            os.waitpid(-1, os.WNOHANG)
            tree.kill_children()
    return code if code >= 0 else 128 - code


def _signal_group(pid: int, number: signal.Signals) -> None:
    try:
        os.killpg(pid, number)
    except ProcessLookupError:  # It has yet to make its group.
        os.kill(pid, number)


def _tell(link: socket.socket, news: object) -> None:
    with suppress(ConnectionError):
        link.sendall(json.dumps(news).encode() + b"\n")
