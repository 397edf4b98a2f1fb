"""The warm parent: imports the named modules once, then forks a keeper for each container.

It is started by exec with a clean environment. All that it ever receives is a socket for each
keeper, so it holds no secret that a later container could inherit.
"""

import gc
import os
import signal
import socket
import sys
from functools import partial
from importlib import import_module

from howdah.nodemanager.processes import keeper, tree
from howdah.nodemanager.processes.forking import Signals, fork


def main(modules: list[str]) -> None:
    """Standard input is the NodeManager's socket."""
    requests = socket.socket(fileno=os.dup(0))
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    tree.name_process("howdah-warm")
    tree.adopt_orphans()
    tree.forbid_new_privileges()
    _warm(modules)
    signals = Signals(signal.SIGCHLD)
    keepers: set[int] = set()

    def become_keeper(link: int) -> int:
        signals.release()
        requests.close()
        return keeper.keep(socket.socket(fileno=link))

    while True:
        is_requested, _ = signals.wait(requests)
        _reap(keepers)
        if is_requested:
            _, links, _, _ = socket.recv_fds(requests, 1, 1)
            if not links:
                os._exit(0)  # The NodeManager is gone. Each keeper sees that for itself.
            keepers.add(fork(partial(become_keeper, links[0])))
            os.close(links[0])


def _warm(modules: list[str]) -> None:
    gc.disable()  # Freed objects would leave holes in pages that every container shares.
    for module in modules:
        try:
            import_module(module)
        except Exception as error:
            print(f"cannot preload {module}: {type(error).__name__}: {error}", file=sys.stderr)
    if len(os.listdir("/proc/self/task")) > 1:
        print("a preloaded module started a thread, so containers may hang", file=sys.stderr)
    sys.stdout.flush()
    gc.freeze()  # A collection in a container would copy every page that it visits.
    gc.enable()


def _reap(keepers: set[int]) -> None:
    """A keeper that was killed leaves its container's processes here."""
    while keepers:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        keepers.discard(pid)
        while status and tree.kill_children(spared=keepers):
            pass


if __name__ == "__main__":
    main(sys.argv[1:])
