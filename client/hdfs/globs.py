"""Hadoop's glob syntax: `*`, `?`, `[a-z]`, `[^a]`, `{one,two}`, and a backslash to escape."""

import re
from collections.abc import Callable

from howdah.common.errors import InvalidRequest, LimitExceeded

ALTERNATIVES_MAX = 10_000

_SPECIAL = re.compile(r"[*?\[\]{}\\]")
_TOKEN = re.compile(r"\\.|\[[!^]?+(?:\\.|[^\]\\/])++\]|.", re.DOTALL)
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


def escape(path: str) -> str:
    """A pattern that matches only this path."""
    return _SPECIAL.sub(r"\\\g<0>", path)


def unescape(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern)


def has_wildcard(pattern: str) -> bool:
    return any(token[0] in "*?[{" for token in _TOKEN.findall(pattern))


def expand_braces(pattern: str) -> list[str]:
    """`a{b,c/d}` gives `ab` and `ac/d`."""
    enclosing: list[tuple[list[str], list[str]]] = []  # Per open brace: (prefixes, choices).
    current = [""]
    for token in _TOKEN.findall(pattern):
        if token == "{":
            enclosing.append((current, []))
            current = [""]
        elif token in (",", "}") and enclosing:
            prefixes, choices = enclosing[-1]
            choices += current
            if len(prefixes) * len(choices) > ALTERNATIVES_MAX:
                raise LimitExceeded(f"{pattern} has more than {ALTERNATIVES_MAX:,} alternatives")
            current = [""]
            if token == "}":
                enclosing.pop()
                current = [prefix + choice for prefix in prefixes for choice in choices]
        else:
            current = [text + token for text in current]
    if enclosing:
        raise _illegal("Unclosed group", pattern)
    return current


def matcher(pattern: str) -> Callable[[str], bool]:
    """Tests whole names against a pattern."""
    either = "|".join(map(_translate, expand_braces(pattern)))
    try:
        match = re.compile(either, re.DOTALL).fullmatch
    except re.error as error:
        raise _illegal(error.msg.capitalize(), pattern) from None
    return lambda name: match(name) is not None


def _translate(pattern: str) -> str:
    runs = [""]  # What lies between the stars.
    for token in _TOKEN.findall(pattern):
        if token == "*":
            runs.append("")
        elif token == "[":
            raise _illegal("Unclosed character class", pattern)
        elif token[0] == "[":
            runs[-1] += _character_class(token[1:-1])
        else:
            runs[-1] += "." if token == "?" else re.escape(token[-1])
    if len(runs) == 1:
        return runs[0]
    # Each run takes its first match for good, so that many stars cannot backtrack for ever.
    return runs[0] + "".join(f"(?>.*?{run})" for run in runs[1:-1]) + ".*" + runs[-1]


def _character_class(body: str) -> str:
    negated = body[0] in "!^"
    members = re.findall(r"\\.|.", body[negated:], re.DOTALL)
    inside = "".join("-" if member == "-" else re.escape(member[-1]) for member in members)
    return f"[{'^' * negated}{inside}]"


def _illegal(reason: str, pattern: str) -> InvalidRequest:
    return InvalidRequest(
        f"Illegal file pattern: {reason} in {pattern}; a backslash makes a character literal"
    )
