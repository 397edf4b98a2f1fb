"""Numbers, times and states as the pages put them."""

import re
import stat
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from markupsafe import Markup

from howdah.client.hdfs.status import FileStatus
from howdah.client.jobs.client import state_of
from howdah.proto import mapreduce_pb2
from howdah.proto.resourcemanager_pb2 import ApplicationReport
from howdah.web.attempts import elapsed_ms, now_ms

_CODE = Markup("<code>{}</code>")
_DAY_MS = 86_400_000
_LAST_MS = 253_402_300_799_000  # The end of the year 9999. Users can set any time on a file.
_UNITS_S = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 6)
    amount = count / 1024**power
    digits = f"{amount:.1f}".removesuffix(".0") if amount < 100 else f"{amount:.0f}"
    return f"{digits} {' KMGTPE'[power] + 'i' if power else ''}B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(time_ms: float, parts: int = 2) -> str:
    if time_ms < 1000:
        return f"{time_ms:.0f} ms"
    if time_ms < 10_000 and parts > 1:
        return f"{time_ms / 1000:.1f}".removesuffix(".0") + " s"
    rest = int(time_ms // 1000)
    amounts: list[tuple[int, str]] = []
    for unit, seconds in _UNITS_S:
        amount, rest = divmod(rest, seconds)
        if amount or amounts:
            amounts.append((amount, unit))
    return " ".join(f"{amount} {unit}" for amount, unit in amounts[:parts] if amount)


def moment(time_ms: int) -> str:
    when = datetime.fromtimestamp(min(max(time_ms, 0), _LAST_MS) // 1000, UTC)
    return f"{when:%Y-%m-%d %H:%M:%S} UTC"


def ago(time_ms: int) -> str:
    age_ms = now_ms() - time_ms
    if not -60_000 < age_ms < 30 * _DAY_MS:
        return moment(time_ms).split()[0]
    return "just now" if age_ms < 5000 else f"{duration(age_ms, parts=1)} ago"


def percent(part: float, whole: float = 1) -> float:
    """From 0 to 100, whatever it is given."""
    return round(min(100 * part / whole, 100), 2) if part > 0 and whole > 0 else 0


def state(
    subject: ApplicationReport | mapreduce_pb2.JobStatus | mapreduce_pb2.AttemptStatus,
) -> str:
    value = state_of(subject) if isinstance(subject, ApplicationReport) else subject.state
    return mapreduce_pb2.State.Name(value).lower()


def short_id(container: str) -> str:
    """Without the application's id, which all on a page have in common."""
    return "_".join(container.split("_")[-2:])


def sentence(message: str) -> str:
    """Errors are worded to follow a command's name."""
    return message[:1].upper() + message[1:] + "." * message[-1:].isalnum()


def headline(diagnostics: str) -> str:
    """The exception of a traceback, which follows its last frame. Otherwise the first line."""
    tail = diagnostics.rpartition('\n  File "')
    lines = tail[2].splitlines()[bool(tail[1]) :]
    return next((line for line in lines if line[:1].strip()), "")


def prose(text: str) -> Markup:
    """Escapes the text, and sets what is between backticks as code."""
    pieces = enumerate(re.split("`([^`]+)`", text))
    return Markup().join(_CODE.format(piece) if at % 2 else piece for at, piece in pieces)


def mode(status: FileStatus) -> str:
    return stat.filemode(status.mode | (stat.S_IFDIR if status.is_dir else stat.S_IFREG))


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "counted": counted,
    "duration": duration,
    "elapsed": lambda started_ms, finished_ms: duration(elapsed_ms(started_ms, finished_ms)),
    "headline": headline,
    "megabytes": lambda count: size(count * 1024 * 1024),
    "mode": mode,
    "moment": moment,
    "number": "{:,}".format,
    "percent": percent,
    "prose": prose,
    "segment": lambda name: quote(name, safe=""),
    "sentence": sentence,
    "short_id": short_id,
    "size": size,
    "state": state,
}
