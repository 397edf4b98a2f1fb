"""Starts workers from a copy of the master, made before it used gRPC: that survives no fork."""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, Pipe, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from howdah.client.yarn.container import Container
from howdah.common.config import Config
from howdah.common.errors import HowdahError
from howdah.mapreduce.worker import loop

#: A worker's end goes unannounced while a process that it forked lives on.
_LOOK_INTERVAL_S = 1.0


class _Launch(NamedTuple):
    folder: Path
    environment: Mapping[str, str]


class Workers:
    """The master's hold on their parent, which kills them all when the master is gone."""

    def __init__(self, submitter: Connection) -> None:
        """The parent keeps `submitter` open, so a submitter that is hung up on can clear up."""
        _warm_up()
        self._link, theirs = Pipe()
        self._parent = os.fork()
        if not self._parent:
            try:
                self._link.close()
                _serve(theirs, submitter)
            finally:
                os._exit(0)
        theirs.close()

    def fileno(self) -> int:
        """Readable once `next_exit` will not wait."""
        return self._link.fileno()

    def start(self, worker: int, folder: Path, environment: Mapping[str, str]) -> None:
        self._order(worker, _Launch(folder, environment))

    def kill(self, worker: int) -> None:
        self._order(worker, None)

    def next_exit(self) -> tuple[int, int]:
        """A worker, and its exit code as a shell gives it."""
        try:
            worker, code = self._link.recv()
        except EOFError, ConnectionError:
            raise HowdahError("the process that starts the job's tasks has ended") from None
        return worker, 128 - code if code < 0 else code

    def close(self) -> None:
        """Returns once every worker is gone."""
        self._link.close()
        os.waitpid(self._parent, 0)

    def _order(self, worker: int, launch: _Launch | None) -> None:
        with suppress(ConnectionError):  # `next_exit` tells of it.
            self._link.send((worker, launch))


def _warm_up() -> None:
    """Imports now what every worker would import on first use."""
    import_module("grpc._channel")
    Config.load()
    pa.array([1])  # Arrow imports pandas, or looks for it, on its first conversion.
    gc.freeze()  # A collection in a worker would copy every page that it visits.
    gc.enable()


def _serve(master: Connection, submitter: Connection) -> None:
    running: dict[int, BaseProcess] = {}
    try:
        while True:
            wait([master, *(process.sentinel for process in running.values())], _LOOK_INTERVAL_S)
            for worker in [worker for worker in running if not running[worker].is_alive()]:
                master.send((worker, _end(running.pop(worker))))
            if not master.poll():
                continue
            worker, launch = master.recv()
            if launch:
                process = multiprocessing.get_context("fork").Process(
                    target=_work, args=(launch, [master, submitter])
                )
                process.start()
                running[worker] = process
            elif worker in running:
                _kill(running[worker])
    finally:
        for each in running.values():
            _end(each)


def _work(launch: _Launch, inherited: list[Connection]) -> None:
    os.setsid()  # So that whatever the task starts can be stopped with it.
    for connection in inherited:
        connection.close()
    os.chdir(launch.folder)
    os.environ.update(launch.environment)
    sys.path.insert(0, str(launch.folder))
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    pa.set_cpu_count(Container.current().vcores)
    sys.exit(loop.main([]))


def _end(process: BaseProcess) -> int | None:
    """Its exit code. Whatever it left behind goes too."""
    _kill(process)
    process.join()
    return process.exitcode


def _kill(process: BaseProcess) -> None:
    assert process.pid
    process.kill()  # It may not have its own group yet.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
