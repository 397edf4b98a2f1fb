"""One client of a chaos run: `client.py NAME SEED`, which prints each operation as a line of JSON.

It needs nothing but an installed Howdah. It works until its input ends. As `auditor`, it reads
every name that its input lists, once, and as `jobs` it runs word counts.
"""

import json
import random
import select
import sys
import time
from collections import Counter
from functools import partial
from itertools import count

from howdah.client import FileSystem
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, InternalError
from howdah.examples.wordcount import WordCount
from howdah.mapreduce.run.submit import submit

WRITERS = ("operator", "h1", "h2")
_PAUSE_S = 0.15
_JOB_PAUSE_S = 2.0
_PATIENCES_S = (0.5, 0.5, 20)
_OPERATIONS_PER_CONNECTION = 10  # A new connection tries the first NameNode, whatever it now is.
_RECORD_BYTES = 700  # Straddles the checksums' chunks.
_RECORDS_PER_LOG = 50
_SIZES = (0, 1000, 70_000, 70_000, 1_200_000)
#: A file's life, as the values that its name takes.
ABSENT, WHOLE, RENAMED, DELETED = 0, 1, 2, 3


def record(kind, name, action, value=None):
    """Whether it went well. A read's value is what `action` returns."""
    began_s, error = time.monotonic(), ""
    try:
        result = action()
        value = result if value is None else value
    except InternalError:
        raise
    except EXPECTED as failure:
        error = f"{type(failure).__name__}: {failure}"
    print(json.dumps([kind, name, began_s, time.monotonic(), value, error]), flush=True)
    return not error


def content_of(name):
    chance = random.Random(name)
    return chance.randbytes(chance.choice(_SIZES))


def read(files, name):
    """Records what the name now holds."""
    if name.endswith("/clock"):
        return record("read", name, lambda: files.stat(name).modified_ms - 1)
    if "/log" in name:
        return record("scan", name, lambda: scan_log(files, name))
    return record("read", name, lambda: look_at_file(files, name))


def scan_log(files, name):
    """A record that a failed append left torn counts for nothing, and a garbled one as -1."""
    try:
        pieces = files.read_bytes(name).split(b"<")[1:]
    except FileNotFoundError:
        return []
    whole = [b"<" + piece for piece in pieces if piece.endswith(b">")]
    return [int(it[1:9]) if it == log_record(int(it[1:9])) else -1 for it in whole]


def log_record(number):
    return (b"<%08d" % number).ljust(_RECORD_BYTES - 1, b"%d" % (number % 10)) + b">"


def look_at_file(files, name):
    """One listing says how far it has come. Wrong bytes give a value that nobody wrote."""
    try:
        entries = {status.path.rpartition("/")[2] for status in files.listdir(name)}
    except FileNotFoundError:
        return ABSENT
    if "second" not in entries and "first" not in entries:
        return ABSENT if "draft" in entries else DELETED
    entry, stage = ("second", RENAMED) if "second" in entries else ("first", WHOLE)
    is_exact = len(entries) == 1 and files.read_bytes(f"{name}/{entry}") == content_of(name)
    return stage if is_exact else "garbled"


class Writer:
    def __init__(self, name, seed):
        self.root = f"/chaos/{name}"
        self.chance = random.Random(f"{name} {seed}")
        self.ticks, self.records, self.numbers = count(1), count(), count()
        self.stages = {}  # Of the files whose every step so far was acknowledged.
        self.log = 0

    def step(self, files):
        steps = [self.tick, self.append, self.create, self.advance, self.look, self.look]
        self.chance.choice(steps)(files)

    def tick(self, files):
        name, value = f"{self.root}/clock", next(self.ticks)
        record("write", name, partial(files.set_times, name, modified_ms=value + 1), value)

    def append(self, files):
        name, number = f"{self.root}/log{self.log}", next(self.records)

        def write():
            with files.open(name, "ab") as file:
                file.write(log_record(number))

        record("append", name, write, number)
        self.log = (number + 1) // _RECORDS_PER_LOG

    def create(self, files):
        name = f"{self.root}/file{next(self.numbers)}"

        def write():
            with files.open(f"{name}/draft", "xb") as file:
                file.write(content_of(name))
            files.rename(f"{name}/draft", f"{name}/first")

        if record("write", name, write, WHOLE):
            self.stages[name] = WHOLE

    def advance(self, files):
        if not self.stages:
            return
        name = self.chance.choice(sorted(self.stages))
        if self.stages.pop(name) == RENAMED:
            record("write", name, partial(files.delete, f"{name}/second"), DELETED)
        elif record(
            "write", name, partial(files.rename, f"{name}/first", f"{name}/second"), RENAMED
        ):
            self.stages[name] = RENAMED

    def look(self, files):
        root = f"/chaos/{self.chance.choice(WRITERS)}"
        recent = self.chance.randrange(2 * len(self.stages) + 1)
        read(files, f"{root}/clock")
        read(files, f"{root}/{self.chance.choice([f'log{self.log}', f'file{recent}'])}")


def is_told_to_stop(pause_s):
    return bool(select.select([sys.stdin], [], [], pause_s)[0])


def work(name, seed):
    writer = Writer(name, seed)
    while True:
        # An impatient client leaves operations in doubt, and asks again in the thick of a fault.
        seconds = writer.chance.choice(_PATIENCES_S)
        patience = {"howdah.rpc.connect-patience": seconds, "howdah.rpc.retry-patience": seconds}
        with FileSystem(config=Config.load().override(patience)) as files:
            for _ in range(_OPERATIONS_PER_CONNECTION):
                if is_told_to_stop(_PAUSE_S):
                    return
                writer.step(files)


def job_inputs():
    chance = random.Random(0)
    words = [f"w{number}" for number in range(500)]
    return {f"/words/{part}": " ".join(chance.choices(words, k=20_000)) for part in range(3)}


def prepare():
    with FileSystem() as files:
        files.delete("/chaos", recursive=True, missing_ok=True)
        for name in WRITERS:
            files.mkdirs(f"/chaos/{name}/clock")
            files.set_times(f"/chaos/{name}/clock", modified_ms=1)
        for path, text in job_inputs().items():
            files.write_bytes(path, text.encode(), overwrite=True)


def judge_output(files, name):
    counts = Counter(" ".join(job_inputs().values()).split())
    parts = [files.read_bytes(status.path) for status in files.glob(f"{name}/part-*")]
    lines = sorted(b"".join(parts).decode().splitlines())
    is_exact = lines == sorted(f"{word}\t{times}" for word, times in counts.items())
    return "exact" if is_exact and files.exists(f"{name}/_SUCCESS") else "wrong"


def run_jobs():
    for number in count():
        name = f"/chaos/jobs/{number}"
        record(
            "job", name, lambda it=name: submit(WordCount, "/words", it, reducers=2).wait(), "ran"
        )
        if is_told_to_stop(_JOB_PAUSE_S):
            return


def audit(names):
    """After the faults, everything must be readable. A job that failed may have left no output."""
    with FileSystem() as files:
        for name, is_acknowledged in names.items():
            if "/jobs/" not in name:
                read(files, name)
            elif is_acknowledged or files.exists(name):
                record("job", name, partial(judge_output, files, name))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["prepare"]:
            prepare()
        case ["auditor"]:
            audit(json.load(sys.stdin))
        case ["jobs", _]:
            run_jobs()
        case [name, seed]:
            work(name, seed)
