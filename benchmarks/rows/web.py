"""The console's largest pages, and WebHDFS beside the native client."""

import time
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks import inputs
from benchmarks.bench import Bench, Comparison, Figure, Results, median
from benchmarks.inputs import WrongOutput
from benchmarks.systems import Howdah
from howdah.client.hdfs.base import checked
from howdah.common.security.credentials import current_token
from howdah.common.settings.job import SPLIT_BYTES_MAX
from howdah.deploy.console import console_url
from howdah.mapreduce import Job
from howdah.mapreduce.run.submit import submit
from howdah.testing.cluster import wait_until

_FILES = 100_000
_TASKS = 10_000
_TRANSFER_MB = 1000
_LINE = b"a line of twenty b.\n"


def folder_page(bench: Bench) -> Results:
    howdah, folder = bench.howdah, bench.howdah.new_path()
    with howdah.cluster.filesystem() as files:
        checked(files.write_many((f"{folder}/{number:06}", b"") for number in range(_FILES)))
        seconds = _page_seconds(howdah, f"/files{folder}", f"{_FILES - 200:,} after these")
        files.delete(folder, recursive=True)
    yield Figure(f"console: a folder of {_FILES:,} files", seconds, "s", at_most=1)


def job_page(bench: Bench) -> Results:
    """A map for each line. The page is timed near the job's end, and again from its history."""
    howdah, source = bench.howdah, bench.howdah.new_path()
    with howdah.cluster.filesystem() as files:
        files.write_bytes(source, _LINE * _TASKS)
    params, config = {SPLIT_BYTES_MAX.key: len(_LINE)}, howdah.cluster.config
    with submit(Job, source, howdah.new_path(), params=params, config=config) as job:
        page = f"/apps/{job.status().id}"
        wait_until(lambda: job.status().maps.done >= 0.9 * _TASKS, "the maps", timeout_s=600)
        running = _page_seconds(howdah, page, "map running", runs=1)
        job.wait()
    ended = _page_seconds(howdah, page, f"of {_TASKS:,} done")
    yield Figure(f"console: a job of {_TASKS:,} tasks, running", running, "s", at_most=1)
    yield Figure(f"console: a job of {_TASKS:,} tasks, ended", ended, "s", at_most=1)


def webhdfs(bench: Bench) -> Results:
    howdah, source = bench.howdah, inputs.make(bench.inputs, inputs.records, _TRANSFER_MB)
    curl = ["curl", "-sSfL", "--noproxy", "*", "-u", f":{current_token(howdah.cluster.config)}"]
    root = f"{console_url(howdah.cluster.config)}/webhdfs/v1"

    def upload(*, is_native: bool) -> float:
        path = howdah.new_path()
        if is_native:
            seconds = howdah.time_dfs("-put", source, path)
        else:
            seconds = howdah.time(*curl, "-T", source, f"{root}{path}?op=CREATE")
        with bench.scratch() as scratch:
            howdah.command(*curl, "-o", scratch / "copy", f"{root}{path}?op=OPEN")
            inputs.check_same(source, scratch / "copy")
        howdah.dfs("-rm", "-skipTrash", path)
        return seconds

    native = {"`dfs -put`": median(lambda: upload(is_native=True), 3)}
    seconds = median(lambda: upload(is_native=False), 3)
    yield Comparison("WebHDFS, curl writes 1 GB", seconds, native, must=0.5)
    path = howdah.stored(source)
    native = {"`dfs -cat`": median(lambda: howdah.time_dfs("-cat", path), 5)}
    seconds = median(lambda: howdah.time(*curl, f"{root}{path}?op=OPEN"), 5)
    yield Comparison("WebHDFS, curl reads 1 GB", seconds, native, must=0.5)


def _page_seconds(howdah: Howdah, path: str, expected: str, runs: int = 5) -> float:
    """From the request to the page's last byte, on a daemon that has had a visitor before."""
    config, opener = howdah.cluster.config, build_opener(ProxyHandler({}))
    headers = {"Authorization": f"Bearer {current_token(config)}"}

    def fetch(path: str) -> str:
        with opener.open(Request(console_url(config) + path, headers=headers)) as response:
            return str(response.read().decode())

    def measure() -> float:
        began = time.perf_counter()
        if expected not in fetch(path):
            raise WrongOutput(f"{path} does not say {expected!r}")
        return time.perf_counter() - began

    fetch("/queues")
    return median(measure, runs)
