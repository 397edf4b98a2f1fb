"""The first thing that a local job's master runs, in a temporary folder of its own."""

import gc
import os
import shutil
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from howdah.common.collector import collect_rarely


def main(arguments: list[str]) -> NoReturn:
    """Takes the job's id, and the descriptor of a connection to the submitter."""
    job, submitter, folder = arguments[0], Connection(int(arguments[1])), os.getcwd()
    os.set_inheritable(submitter.fileno(), False)
    try:
        collect_rarely()
        gc.disable()  # Until `Workers` has made its imports, which are most of a small job's time.
        import asyncio
        import logging

        from howdah.mapreduce.master.local.processes import Workers
        from howdah.mapreduce.master.local.program import serve

        with closing(Workers(submitter)) as workers:
            logging.getLogger("howdah").setLevel(logging.ERROR)
            sys.path.insert(0, folder)
            # Not `asyncio.run`, which would wait for a thread that is stuck in the job's code.
            status = asyncio.new_event_loop().run_until_complete(serve(job, submitter, workers))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    sys.stdout.flush()
    with suppress(OSError):
        submitter.send_bytes(status.SerializeToString())
    os._exit(0)
