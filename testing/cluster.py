"""A real cluster for tests: its own processes, ports and folder."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from howdah.common.config import Config
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import write_client_home
from howdah.deploy.local import LocalDaemons
from howdah.deploy.process import DaemonProcess, start_all

if TYPE_CHECKING:
    from howdah.client import FileSystem


class LocalCluster:
    """What `howdah up` starts, for the length of a `with` block.

    with LocalCluster(tmp_path, nodes=3) as cluster:
        cluster.run("hdfs", "dfs", "-put", "words.txt", "/")
        cluster.daemon("datanode", "node2").kill()
        cluster.start()  # Whatever is down.
    """

    def __init__(
        self,
        home: Path,
        nodes: int = 1,
        settings: Mapping[str, object] | None = None,
        *,
        ha: bool = False,
        mounts: Sequence[str] = (),
    ) -> None:
        self.home = home
        self._daemons = LocalDaemons(home)
        self._daemons.configure(nodes, settings, usual_ports=False, ha=ha, mounts=mounts)

    @property
    def config(self) -> Config:
        return self._daemons.config

    @property
    def environment(self) -> dict[str, str]:
        """For a command that should use this cluster."""
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        inherited = {key: value for key, value in os.environ.items() if key != "HOWDAH_TOKEN"}
        return inherited | {"HOWDAH_HOME": str(self.home), "PATH": path}

    def start(self, *roles: str) -> None:
        """Starts what is down: of these roles, or else all, and then waits until it takes jobs."""
        if roles:
            start_all(self.daemons(*roles))
        else:
            self._daemons.up()

    def stop(self) -> None:
        self._daemons.down()

    def daemon(self, role: str, node: str = "") -> DaemonProcess:
        """A worker is on node1, node2, … The members of a pair are nn1, nn2, rm1 and rm2."""
        return self._daemons.daemon(role, node)

    def daemons(self, *roles: str) -> list[DaemonProcess]:
        return [daemon for daemon in self._daemons.all() if not roles or daemon.role in roles]

    def active(self, role: str) -> DaemonProcess:
        """Waits until one member of that role's pair is active."""
        from howdah.client.failover import standings

        def names() -> list[str]:
            return [it.name for it in standings(self.config, role) if it.state == "active"]

        return self.daemon(role, wait_until(names, f"an active {role}")[0])

    def filesystem(self, user: str | None = None) -> FileSystem:
        from howdah.client import FileSystem

        return FileSystem(config=self.config_for(user) if user else self.config)

    def config_for(self, user: str) -> Config:
        """A client's configuration with that user's token."""
        home = self.home / "users" / user
        write_client_home(self.config, home, Authority.load(self.config).issue(user, 24 * 3600))
        return Config.load(home)

    def run(
        self, *command: object, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command such as `hdfs dfs -ls`, and captures its output as text."""
        options = {"env": self.environment, "capture_output": True, "text": True, **options}
        done: subprocess.CompletedProcess[str] = subprocess.run(
            list(map(str, command)), check=False, **options
        )
        if check and done.returncode:
            raise AssertionError(f"{done.args} exited with {done.returncode}:\n{done.stderr}")
        return done

    @contextmanager
    def as_default(self) -> Iterator[None]:
        """Makes this the cluster that `Config.load()` finds in this process."""
        from unittest.mock import patch

        with patch.dict(os.environ, self.environment, clear=True):
            yield

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


def wait_until[T](condition: Callable[[], T | None], what: str = "", timeout_s: float = 60) -> T:
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    pause_s = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout_s} s for {what or condition}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.2)
    return value
