"""What the warm parent and the keepers share: forking, and waiting for signals or a socket."""

import os
import select
import signal
import socket
import traceback
from collections.abc import Callable, Collection


def fork(child: Callable[[], int]) -> int:
    """Runs `child` in a new process, which exits with its result and never returns here."""
    if pid := os.fork():
        return pid
    code = os.EX_SOFTWARE
    try:
        code = child()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


class Signals:
    """Turns signals into something that can be waited for beside a socket."""

    def __init__(self, *numbers: signal.Signals) -> None:
        self._numbers = numbers
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._writing, warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda *_: None)

    def wait(
        self, link: socket.socket | None, timeout_s: float | None = None
    ) -> tuple[bool, Collection[int]]:
        """Whether `link` is readable, and the signals that came."""
        watched = [self._reading, link.fileno()] if link else [self._reading]
        readable, _, _ = select.select(watched, [], [], timeout_s)
        came = os.read(self._reading, 4096) if self._reading in readable else b""
        return link is not None and link.fileno() in readable, came

    def release(self) -> None:
        """For a forked child, which must not wake its parent."""
        signal.set_wakeup_fd(-1)
        for number in self._numbers:
            signal.signal(number, signal.SIG_DFL)
        os.close(self._reading)
        os.close(self._writing)
