"""A command's stderr: `reporter:` lines set counters and status, and the rest is its log."""

import re
import sys
from collections import Counter

from howdah.mapreduce.task.attempt import Progress

_LINE_BYTES_MAX = 64 * 1024  # A longer one is taken in parts.
_TAIL_BYTES = 4000
_COUNTER = re.compile(r"([^,]*),([^,]*),([+-]?[0-9]{1,18})")


class Reporter:
    def __init__(self, progress: Progress, prefix: str) -> None:
        #: The end of the log.
        self.tail = b""
        self._progress = progress
        self._reports = re.compile(rb"^%b(.*)\n" % re.escape(prefix.encode()), re.MULTILINE)
        self._begun = b""

    def take(self, block: bytes) -> None:
        """An empty block is the end."""
        text = self._begun + block
        cut = text.rfind(b"\n") + 1
        if text[cut:] and (not block or len(text) - cut > _LINE_BYTES_MAX):
            text, cut = text + b"\n", len(text) + 1
        self._begun = text[cut:]
        parts = self._reports.split(text[:cut])
        self._log(b"".join(parts[0::2]))
        reports = parts[1::2]
        # A command may count for every record, but in few ways. The last status must come last.
        for report, repeats in reversed(Counter(reversed(reports)).items()):
            self._obey(report, repeats)

    def _obey(self, report: bytes, repeats: int) -> None:
        verb, _, rest = report.decode(errors="backslashreplace").partition(":")
        rest = rest.strip()
        if verb == "status":
            self._progress.set_status(rest)
        elif verb == "counter" and rest.isprintable() and (match := _COUNTER.fullmatch(rest)):
            self._progress.counters.add((match[1], match[2]), int(match[3]) * repeats)
        else:
            self._log(b"Ignored, being neither counter:GROUP,NAME,N nor status:TEXT: %b\n" % report)

    def _log(self, text: bytes) -> None:
        self.tail = (self.tail + text)[-_TAIL_BYTES:]
        sys.stderr.buffer.write(text)
        sys.stderr.buffer.flush()
