"""`howdah ingest`"""

import fcntl
import hashlib
import logging
import os
import re
import signal
import socket
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from howdah.cli.cluster.options import new_parser
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config, parse_definitions
from howdah.common.durable import make_folder
from howdah.common.errors import InvalidRequest
from howdah.common.settings.tables import ROLL_BYTES, ROLL_INTERVAL_S
from howdah.transfer.ingest.files import RotatingLog, Spool
from howdah.transfer.ingest.loop import Rolling, ingest_files, ingest_pipe
from howdah.transfer.ingest.store import Store

_PIPE = "-"


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    chosen = {ROLL_BYTES.key: options.roll_size, ROLL_INTERVAL_S.key: options.roll_interval}
    config = Config.load().override(
        parse_definitions(options.definitions) | {key: raw for key, raw in chosen.items() if raw}
    )
    rolling = Rolling(config[ROLL_BYTES], config[ROLL_INTERVAL_S])
    source = None if options.source == _PIPE else _checked_source(options.source, options.once)
    name = options.name or _usual_name(source)
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise InvalidRequest(f"a name has letters, digits, dots and dashes, unlike {name!r}")
    logging.basicConfig(format="howdah ingest: %(message)s")
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    is_local = options.local or not config.has_cluster
    with FileSystems(config, local=is_local, any_url=True) as file_systems:
        fs, folder = file_systems.resolve(options.output)
        with _alone(config, f"{fs.qualify(folder)} as {name}"):
            store = Store(fs, folder, name, options.folders)
            origin = source or "standard input"
            print(f"howdah ingest: storing {origin} in {fs.qualify(folder)}", file=sys.stderr)
            if not source:
                ingest_pipe(sys.stdin.fileno(), store, rolling, stop)
                return 0
            kind = Spool if source.is_dir() else RotatingLog
            with closing(kind(source, list(store.cursors))) as files:
                ingest_files(files, store, rolling, stop, once=options.once)
    return 0


def _parser() -> ArgumentParser:
    parser = new_parser("ingest", "Gathers lines into files for jobs.", definitions="a setting")
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a log to follow, a spool folder, or - for standard input")
    add("output", metavar="OUT", help="a folder, which many sources can share")
    add(
        "--roll-size",
        metavar="SIZE",
        help=f"close a file at this size; default: {ROLL_BYTES.default}",
    )
    add(
        "--roll-interval",
        metavar="TIME",
        help=f"or at this age; default: {ROLL_INTERVAL_S.default}",
    )
    add("--folders", default="%Y-%m-%d", metavar="PATTERN", help="in UTC; default: %(default)s")
    add("--name", help="of this source's files and state; default: from the host and the path")
    add("--once", action="store_true", help="store what is there now, and exit")
    add("--local", action="store_true", help="write to this machine's disk")
    return parser


def _checked_source(typed: str, once: bool) -> Path:
    source = Path(os.path.abspath(typed))
    if not once and not source.exists() and source.parent.is_dir():
        print(f"howdah ingest: waiting for {source} to appear", file=sys.stderr)
    elif not source.is_file() and not source.is_dir():
        raise InvalidRequest(f"{source} is neither a file nor a folder; for a pipe, give {_PIPE}")
    return source


def _usual_name(source: Path | None) -> str:
    parts = [socket.gethostname(), *([source.name, _digest(str(source))] if source else ["stdin"])]
    return re.sub(r"[^\w.-]", "_", "-".join(parts))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


@contextmanager
def _alone(config: Config, destination: str) -> Iterator[None]:
    """Two that shared a state would store every line twice."""
    make_folder(folder := config.home / "ingest")
    with (folder / f"{_digest(destination)}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InvalidRequest(
                f"another ingest is writing to {destination}; for another source, give --name"
            ) from None
        yield
