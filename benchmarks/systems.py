"""The systems under test, behind one interface: a shell, and a way to run a job."""

import itertools
import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from howdah.common.settings.cluster import DEFAULT_FS
from howdah.deploy import hadoop_home
from howdah.testing.cluster import LocalCluster

PEER_SCRIPT = Path(__file__).parent / "peers/hadoop"
_HDFS_URI = "hdfs://127.0.0.1:18020"
_names = itertools.count()


class System:
    name: str
    #: The options with which its shell copies many files at once.
    in_parallel: tuple[object, ...] = ()
    _shell: list[object]
    _environment: Mapping[str, str] = os.environ

    def __init__(self) -> None:
        self._stored: set[Path] = set()

    def command(self, *arguments: object, **options: Any) -> bytes:
        options.setdefault("stdout", subprocess.PIPE)
        words = list(map(str, arguments))
        done = subprocess.run(words, env=self._environment, stderr=subprocess.PIPE, **options)
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr.decode()[-4000:]}")
        return done.stdout

    def time(self, *arguments: object) -> float:
        """The whole command's seconds, with its output thrown away."""
        os.sync()  # Or it would pay for the writes of whatever ran before.
        began = time.perf_counter()
        self.command(*arguments, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    def dfs(self, *arguments: object) -> bytes:
        return self.command(*self._shell, *arguments)

    def time_dfs(self, *arguments: object) -> float:
        return self.time(*self._shell, *arguments)

    def stored(self, source: Path) -> str:
        """Where the file system holds this local file or folder, put there on first use."""
        if source not in self._stored:
            self.dfs("-put", *self.in_parallel, source, f"/{source.name}")
            self._stored.add(source)
        return f"/{source.name}"

    def new_path(self) -> str:
        return f"/out{next(_names)}"

    def take(self, path: str, target: Path) -> Path:
        """Moves a file or folder out of the file system."""
        self.dfs("-get", *self.in_parallel, path, target)
        self.dfs("-rm", "-r", "-skipTrash", path)
        return target


class Howdah(System):
    name = "Howdah"
    _shell: list[object] = ["hdfs", "dfs"]  # noqa: RUF012

    def __init__(self, home: Path, settings: Mapping[str, object] | None = None) -> None:
        super().__init__()
        self.cluster = LocalCluster(home, nodes=3, settings=settings)
        self._environment = self.cluster.environment

    def start(self) -> float:
        return self.time("howdah", "up", "--nodes", 3)

    def stop(self) -> None:
        self.cluster.stop()
        shutil.rmtree(self.cluster.home)


class Hadoop(System):
    name = "Hadoop"
    in_parallel = ("-t", 16)
    _shell: list[object] = [PEER_SCRIPT, "dfs"]  # noqa: RUF012

    def start(self) -> float:
        return self.time(PEER_SCRIPT, "start", 3)

    def stop(self) -> None:
        self.command(PEER_SCRIPT, "stop")

    def install(self) -> None:
        self.command(PEER_SCRIPT, "install")

    def uri(self, path: str) -> str:
        return _HDFS_URI + path

    def client_seconds(self, mode: str, path: str, *arguments: object) -> dict[str, float]:
        """What the Java client takes for each step of a mode that Jobs.java lists."""
        report = self.command(PEER_SCRIPT, "job", mode, self.uri(path), *arguments)
        steps = map(str.split, report.decode().splitlines())
        return {name: float(seconds) for name, seconds in steps}

    def other(self, peer: str, job: str, *paths: object) -> list[float]:
        """Spark's, Dask's or DuckDB's own times."""
        return list(map(float, self.command(PEER_SCRIPT, "other", peer, job, *paths).split()))


class HadoopOnHowdah(Hadoop):
    """The same clients with the same settings, and only another address and a token."""

    name = Howdah.name

    def __init__(self, howdah: Howdah) -> None:
        super().__init__()
        self.install()
        self._root = howdah.cluster.config[DEFAULT_FS]
        # Their XML has the replication of whichever HDFS was started last.
        self._shell = [PEER_SCRIPT, "dfs", "-fs", self._root, "-D", "dfs.replication=3"]
        self._environment = os.environ | hadoop_home.export(howdah.cluster.config)

    def uri(self, path: str) -> str:
        return self._root + path
