"""The warm parent, keepers and memory meter, on real processes and without a cluster."""

import asyncio
import itertools
import json
import os
import signal
import subprocess
import sys
import textwrap
import threading

import psutil
import pytest

from howdah.nodemanager.processes.launcher import Launcher
from howdah.nodemanager.processes.memory import MemoryMeter
from howdah.nodemanager.processes.program import Program
from howdah.testing.cluster import wait_until
from tests.nodemanager.processes import SCATTER, is_alive, scattered, wait_until_gone

MB = 1024 * 1024


class Rig:
    """A launcher on a loop of its own, with blocking methods."""

    def __init__(self, folder, preload):
        self.folder = folder
        self._numbers = itertools.count()
        self._ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(preload)])
        self._thread.start()
        self._ready.wait()

    async def _serve(self, preload):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        environment = {"ONLY_THE_PARENTS": "1"}
        self._launcher = Launcher(preload, environment, self.folder / "parent.log")
        self._warming = asyncio.create_task(self._launcher.keep_warm())
        self._ready.set()
        await self._closing.wait()

    def close(self):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def start(self, command="", *arguments, python=None, vcores=1):
        work = self.folder / str(next(self._numbers))
        work.mkdir()
        if python:
            (work / "user.py").write_text(textwrap.dedent(python))
        program = Program(
            command, "user:main" if python else "", [*map(str, arguments)],
            {"PATH": os.defpath}, str(work), str(work), vcores, grace_s=0.1,
        )  # fmt: skip
        process = self._await(self._launcher.launch(program))
        process.read = lambda name: (work / name).read_text()
        return process

    def stop(self, process):
        self._loop.call_soon_threadsafe(process.stop)
        return self.wait(process)

    def wait(self, process):
        code = self._await(process.wait())
        self._loop.call_soon_threadsafe(process.close)
        return code

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        return self.wait(process), process.read("stdout"), process.read("stderr")

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    preload = ["numpy.random", "pyarrow", "no_such_module"]
    rig = Rig(tmp_path_factory.mktemp("rig"), preload)
    yield rig
    rig.close()


def test_a_command_gets_its_arguments_as_text(rig):
    code, out, err = rig.run('printf "%s|" "$@"; echo oops >&2; exit 3', "a b", "$(id)")
    assert (code, out, err) == (3, "a b|$(id)|", "oops\n")


def test_a_signal_shows_in_the_exit_code(rig):
    assert rig.run("kill -SEGV $$")[0] == 128 + signal.SIGSEGV


def test_a_closed_pipe_ends_a_writer_quietly(rig):
    assert rig.run("yes | head -1") == (0, "y\n", "")


def test_a_container_inherits_nothing_but_modules(rig):
    code, out, _ = rig.run("", "x", vcores=3, python="""
        import gc, json, os, sys

        def main(arguments):
            print(json.dumps({
                "arguments": arguments,
                "environment": list(os.environ),
                "descriptors": len(os.listdir("/proc/self/fd")) - 1,
                "stdin": sys.stdin.read(),
                "leads_group": os.getpgrp() == os.getpid(),
                "is_frozen": gc.get_freeze_count() > 0 and gc.isenabled(),
                "arrow_threads": sys.modules["pyarrow"].cpu_count(),
            }))
    """)  # fmt: skip
    assert code == 0
    assert json.loads(out) == {
        "arguments": ["x"],
        "environment": ["PATH"],
        "descriptors": 3,
        "stdin": "",
        "leads_group": True,
        "is_frozen": True,
        "arrow_threads": 3,
    }


def test_each_container_has_its_own_random_numbers(rig):
    python = "import numpy, random\ndef main(_): print(numpy.random.rand(), random.random())"
    first, second = (rig.run(python=python)[1].split() for _ in range(2))
    assert len({*first, *second}) == 4


def test_a_module_that_cannot_be_preloaded_is_logged_and_stops_nothing(rig):
    assert rig.run("true")[0] == 0
    assert (rig.folder / "parent.log").read_text().splitlines()[0] == (
        "cannot preload no_such_module: ModuleNotFoundError: No module named 'no_such_module'"
    )


def test_a_traceback_starts_in_the_users_code(rig):
    code, _, err = rig.run(python="def main(_): raise KeyError('mine')")
    assert code == 1
    assert "user.py" in err.splitlines()[1]
    assert err.endswith("KeyError: 'mine'\n")


def test_an_entry_point_ends_after_its_threads_and_exit_handlers(rig):
    assert rig.run(python="""
        import atexit, threading

        def main(_):
            atexit.register(print, "handler", end="")
            first = threading.current_thread()
            threading.Thread(target=lambda: (first.join(), print("thread"))).start()
            return 7
    """) == (7, "thread\nhandler", "")  # fmt: skip


def test_nothing_outlives_a_container_that_exits(rig, tmp_path):
    assert rig.run(SCATTER, tmp_path / "pids")[0] == 0
    assert not any(map(is_alive, scattered(tmp_path / "pids")))


def test_a_stop_ends_every_descendant_and_nothing_else(rig, tmp_path):
    bystander = rig.start("exec sleep 600")
    process = rig.start(f"trap '' TERM; {SCATTER} wait", tmp_path / "pids")
    pids = scattered(tmp_path / "pids")
    assert all(map(is_alive, pids))
    assert rig.stop(process) == 128 + signal.SIGKILL
    assert not any(map(is_alive, pids))
    assert is_alive(bystander.pid)
    assert rig.stop(bystander) == 128 + signal.SIGTERM


def test_a_killed_keeper_leaves_nothing_either(rig, tmp_path):
    bystander = rig.start("exec sleep 600")
    process = rig.start(f"{SCATTER} wait", tmp_path / "pids")
    pids = scattered(tmp_path / "pids")
    os.kill(process.keeper_pid, signal.SIGKILL)
    assert rig.wait(process) is None
    wait_until_gone(pids)
    assert rig.stop(bystander) == 128 + signal.SIGTERM


def test_a_dead_parent_is_replaced_and_its_containers_go_on(tmp_path):
    rig = Rig(tmp_path, [])
    try:
        earlier = rig.start("exec sleep 600")
        psutil.Process(earlier.keeper_pid).parent().kill()
        assert rig.run("echo later") == (0, "later\n", "")
        assert rig.stop(earlier) == 128 + signal.SIGTERM
    finally:
        rig.close()


def test_the_parent_imports_no_grpc_of_its_own():
    check = "import sys, howdah.nodemanager.processes.parent; sys.exit('grpc' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_memory_is_summed_over_escaped_processes_and_shared_pages_count_once(rig):
    process = rig.start(python="""
        import mmap, os, signal

        def main(_):
            shared = b"x" * (40 << 20)
            with open("file", "w+b") as file:
                file.truncate(80 << 20)
                mapped = mmap.mmap(file.fileno(), 0)
            mapped[::4096]
            for _ in range(2):
                if not os.fork():
                    os.setsid()
                    if os.fork():
                        os._exit(0)
                    own = b"y" * (30 << 20)
                    os.write(1, b"+")
                    signal.pause()
            signal.pause()
    """)  # fmt: skip
    wait_until(lambda: process.pid and _has_written(process, "++"))
    meter = MemoryMeter()
    meter.look({})
    assert meter.look({process.keeper_pid: 160 * MB}) == []
    (excess,) = meter.look({process.keeper_pid: 90 * MB})
    assert sum(size > 30 * MB for size in excess.bytes_by_pid.values()) == 2
    rig.stop(process)


def _has_written(process, text):
    try:
        return process.read("stdout") == text
    except FileNotFoundError:
        return False
