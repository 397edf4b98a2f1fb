"""Turns a fresh fork into a container's first process."""

import atexit
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

_CANNOT_EXECUTE = 126
_SHELL = "/bin/sh"


class Program(NamedTuple):
    command: str
    entry_point: str  # `module:function`. If set, it runs in place of `command`.
    arguments: list[str]
    environment: dict[str, str]
    work_folder: str
    log_folder: str
    vcores: int
    grace_s: float  # From SIGTERM to SIGKILL.
    uid: int | None = None  # The account to run under, if not the keeper's.

    def run(self) -> int:
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW
            log = os.open(os.path.join(self.log_folder, name), flags, 0o600)
            os.dup2(log, descriptor)
            os.close(log)
        os.chdir(self.work_folder)
        os.environ.clear()
        os.environ.update(self.environment)
        return self._call() if self.entry_point else self._execute()

    def _execute(self) -> int:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these; exec keeps that.
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execv(_SHELL, [_SHELL, "-c", self.command, "sh", *self.arguments])
        except OSError as error:
            print(f"cannot run the command: {error.strerror}", file=sys.stderr)
            return _CANNOT_EXECUTE

    def _call(self) -> int:
        """Ends as a child of `multiprocessing` does, without tearing the interpreter down."""
        self._forget_parent()
        module, _, function = self.entry_point.partition(":")
        try:
            sys.exit(getattr(import_module(module), function)(self.arguments))
        except SystemExit as ending:
            code = _exit_code(ending.code)
        except BaseException as error:
            below_here = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, below_here)
            code = 1
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        return code

    def _forget_parent(self) -> None:
        """Redoes what Python and the preloaded libraries settled as they started."""
        sys.argv = [self.entry_point, *self.arguments]
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        sys.path[:0] = [self.work_folder, *map(os.path.abspath, search_path)]
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tempfile.tempdir = None
        time.tzset()
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        if arrow := sys.modules.get("pyarrow"):
            arrow.set_cpu_count(max(self.vcores, 1))


def _exit_code(result: object) -> int:
    if result is None or isinstance(result, int):
        return (result or 0) & 0xFF
    print(result, file=sys.stderr)
    return 1
