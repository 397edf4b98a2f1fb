"""Starts workers from a warm parent that has never used gRPC. This module imports little."""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections.abc import Mapping
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess

_CONTEXT = multiprocessing.get_context("forkserver")


def warm_up() -> None:
    """Returns at once, while the parent imports."""
    _CONTEXT.set_forkserver_preload(["howdah.mapreduce.preload", __name__])
    forkserver.ensure_running()


def start(entry_point: str, folder: str, environment: Mapping[str, str]) -> BaseProcess:
    process = _CONTEXT.Process(target=_enter, args=(entry_point, folder, dict(environment)))
    process.start()
    return process


def _enter(entry_point: str, folder: str, environment: dict[str, str]) -> None:
    os.setsid()  # So that whatever the task starts can be stopped with it.
    os.chdir(folder)
    os.environ.update(environment)
    sys.path.insert(0, folder)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    import_module("pyarrow").set_cpu_count(int(environment["HOWDAH_CONTAINER_VCORES"]))
    module, _, function = entry_point.partition(":")
    sys.exit(getattr(import_module(module), function)([]))
