"""`-chmod`, `-chown` and `-chgrp`."""

import re
import stat
from collections import defaultdict

from howdah.cli.fs.call import Call
from howdah.cli.generic import UsageError

_OCTAL = re.compile(r"\+?[01]?[0-7]{3}")
_CLAUSE = re.compile(r"([ugoa]*)([-+=])([rwxXt]*)")
_WHO = {"u": 0o700, "g": 0o070, "o": 0o1007, "a": 0o1777}
_WHAT = {"r": 0o444, "w": 0o222, "x": 0o111, "t": stat.S_ISVTX}
_NAME = r"[-+\w./@]+"


def chmod(call: Call) -> None:
    typed, *patterns = call.arguments
    changed_mode(typed, 0, is_dir=False)  # A wrong mode is refused before any path is looked at.

    for batch in call.batches(patterns, recursive=call.has("-R")):
        by_mode = defaultdict(list)
        for item in batch:
            mode = changed_mode(typed, item.status.mode, is_dir=item.is_dir)
            if mode != item.status.mode:
                by_mode[mode].append(item)
        for mode, items in by_mode.items():
            call.succeeded(items, batch[0].fs.chmod_many([item.path for item in items], mode))


def changed_mode(typed: str, mode: int, *, is_dir: bool) -> int:
    if _OCTAL.fullmatch(typed.strip()):
        return int(typed, 8)
    letters = _WHAT | {"X": _WHAT["x"] if is_dir or mode & _WHAT["x"] else 0}
    for clause in typed.split(","):
        match = _CLAUSE.fullmatch(clause.strip())
        if not match:
            raise UsageError(f"chmod : mode '{typed}' does not match the expected pattern.")
        who = _union(_WHO, match[1] or "a")
        bits = who & _union(letters, match[3])
        mode = {"+": mode | bits, "-": mode & ~bits, "=": mode & ~who | bits}[match[2]]
    return mode


def _union(bits_of: dict[str, int], letters: str) -> int:
    bits = 0
    for letter in letters:
        bits |= bits_of[letter]
    return bits


def chown(call: Call) -> None:
    typed = call.arguments[0]
    match = re.fullmatch(f"({_NAME})?(?::({_NAME})?)?", typed.strip())
    if not match:
        raise UsageError(f"'{typed}' does not match expected pattern for [owner][:group].")
    if not any(match.groups()):
        raise UsageError(f"'{typed}' does not specify owner or group.")
    _change_ownership(call, match[1], match[2])


def chgrp(call: Call) -> None:
    typed = call.arguments[0]
    if not re.fullmatch(_NAME, typed.strip()):
        raise UsageError(f"'{typed}' does not match expected pattern for group")
    _change_ownership(call, None, typed.strip())


def _change_ownership(call: Call, owner: str | None, group: str | None) -> None:
    for batch in call.batches(call.arguments[1:], recursive=call.has("-R")):
        items = [
            item
            for item in batch
            if owner not in (None, item.status.owner) or group not in (None, item.status.group)
        ]
        call.succeeded(items, batch[0].fs.chown_many([item.path for item in items], owner, group))
