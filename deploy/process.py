"""One daemon as a background process of this machine."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from howdah.common import presence
from howdah.common.durable import make_folder
from howdah.common.errors import HowdahError

_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 15
_POLL_S = 0.01


class DaemonProcess:
    """Whoever holds `folder` is the daemon, whichever command started it."""

    def __init__(
        self, role: str, node: str, folder: Path, home: Path, settings: Mapping[str, object]
    ) -> None:
        self.role = role
        self.node = node
        self.folder = folder
        self.settings = dict(settings)  # This daemon's own, on top of cluster.yaml.
        self._home = home
        self._child: subprocess.Popen[bytes] | None = None

    def __str__(self) -> str:
        return f"{self.role} of {self.node}" if self.node else self.role

    @property
    def pid(self) -> int | None:
        return presence.holder(self.folder)

    @property
    def ports(self) -> dict[str, int] | None:
        """None until it is ready."""
        return presence.announced_ports(self.folder)

    @property
    def log(self) -> Path:
        return self.folder / "daemon.log"

    def start(self) -> None:
        """Does nothing if it is running, and does not wait for it."""
        if self.pid or self._is_starting():
            return
        make_folder(self.folder)
        definitions = [f"-D{key}={value}" for key, value in self.settings.items()]
        command = ["daemon", self.role, "--dir", str(self.folder), *definitions]
        environment = os.environ | {"HOWDAH_HOME": str(self._home)}
        environment.pop("HOWDAH_TOKEN", None)
        with self._output.open("wb") as output:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", "howdah.cli.howdah", *command],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def is_ready(self) -> bool:
        """Raises, with the daemon's last words, if it has stopped instead."""
        if self.ports is not None:
            return True
        if self.pid or self._is_starting():
            return False
        last_words = self._output.read_text(errors="replace").strip().removeprefix("howdah: ")
        raise HowdahError(f"the {self} stopped: {last_words}\nIts log is {self.log}")

    def send_signal(self, number: int) -> None:
        pid = self._child.pid if self._child and self._is_starting() else self.pid
        if pid:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self) -> None:
        """`kill -9`, and waits until it is gone."""
        self.send_signal(signal.SIGKILL)
        _holds_within(_STOP_TIMEOUT_S, self.is_gone)

    def is_gone(self) -> bool:
        return not (self._is_starting() or self.pid)

    @property
    def _output(self) -> Path:
        return self.folder / "daemon.out"

    def _is_starting(self) -> bool:
        return self._child is not None and self._child.poll() is None


def start_all(daemons: Sequence[DaemonProcess]) -> None:
    """Returns once all are ready."""
    for daemon in daemons:
        daemon.start()
    wait_until_ready(daemons, DaemonProcess.is_ready)


def wait_until_ready(
    daemons: Sequence[DaemonProcess], is_ready: Callable[[DaemonProcess], bool]
) -> None:
    def unready() -> list[DaemonProcess]:
        return [daemon for daemon in daemons if not is_ready(daemon)]

    if not _holds_within(_START_TIMEOUT_S, lambda: not unready()):
        late = "; ".join(f"the {daemon} (see {daemon.log})" for daemon in unready())
        raise HowdahError(f"not ready after {_START_TIMEOUT_S} s: {late}")


def stop_all(daemons: Sequence[DaemonProcess]) -> None:
    """Returns once they and their descendants are gone."""
    descendants = [process for daemon in daemons for process in _descendants(daemon)]
    for daemon in daemons:
        daemon.send_signal(signal.SIGTERM)
        daemon.send_signal(signal.SIGCONT)  # A frozen process acts on nothing else.
    _holds_within(_STOP_TIMEOUT_S, lambda: all(daemon.is_gone() for daemon in daemons))
    for daemon in daemons:
        daemon.kill()
    _holds_within(_STOP_TIMEOUT_S, lambda: not any(map(_is_alive, descendants)))


def _descendants(daemon: DaemonProcess) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        if pid := daemon.pid:
            return psutil.Process(pid).children(recursive=True)
    return []


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _holds_within(timeout_s: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True
