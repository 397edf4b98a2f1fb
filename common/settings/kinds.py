"""How a setting is declared, and how its value is parsed from what the user typed."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from howdah.common.errors import ConfigError

if TYPE_CHECKING:
    from ipaddress import IPv4Network, IPv6Network


#: A value as typed: text from `-D`, or text, lists and mappings from YAML.
type Raw = str | list[Raw] | dict[str, Raw]

#: The settings imported so far, by key and by each older name.
DECLARED: dict[str, Setting[Any]] = {}

_BYTES_PER = {unit: 1024**power for power, unit in enumerate(["", "k", "m", "g", "t", "p", "e"])}
_SECONDS_PER = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


class Setting[T]:
    """`parse` raises ValueError for what it cannot take; `expects` completes "must be …"."""

    def __init__(
        self,
        key: str,
        default: Raw,
        about: str,
        expects: str,
        parse: Callable[[Any], T],
        old_names: Sequence[str] = (),
    ) -> None:
        self.key = key
        self.default = default
        self.about = about
        self.expects = expects
        self.old_names = old_names
        self._parse = parse
        DECLARED.update(dict.fromkeys([key, *old_names], self))

    def parse(self, raw: Raw) -> T:
        try:
            return self._parse(raw)
        except ValueError, TypeError, KeyError, AttributeError, OverflowError:
            raise ConfigError(f"{self.key} must be {self.expects}, not {raw!r}") from None


def text(key: str, default: str, about: str, *, old_names: Sequence[str] = ()) -> Setting[str]:
    return Setting(key, default, about, "text", str.__str__, old_names)


def choice(key: str, default: str, about: str, *, among: Sequence[str]) -> Setting[str]:
    folded = {option.lower(): option for option in among}
    return Setting(
        key, default, about, f"one of {', '.join(among)}", lambda raw: folded[raw.lower()]
    )


def flag(key: str, default: bool, about: str, *, old_names: Sequence[str] = ()) -> Setting[bool]:
    truths = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

    def parse(raw: str) -> bool:
        return truths[raw.strip().lower()]

    return Setting(key, str(default).lower(), about, "true or false", parse, old_names)


def integer(
    key: str,
    default: int,
    about: str,
    *,
    minimum: int = 0,
    maximum: float = math.inf,
    old_names: Sequence[str] = (),
) -> Setting[int]:
    def parse(raw: str) -> int:
        return _within(int(raw), minimum, maximum)

    expects = f"a whole number {_range(minimum, maximum)}"
    return Setting(key, str(default), about, expects, parse, old_names)


def port(key: str, default: int, about: str) -> Setting[int]:
    return integer(key, default, about, maximum=65535)


def number(
    key: str,
    default: float,
    about: str,
    *,
    minimum: float = 0,
    maximum: float = math.inf,
    old_names: Sequence[str] = (),
) -> Setting[float]:
    def parse(raw: str) -> float:
        return _within(float(raw), minimum, maximum)

    expects = f"a number {_range(minimum, maximum)}"
    return Setting(key, str(default), about, expects, parse, old_names)


def size(
    key: str, default: str, about: str, *, minimum: int = 0, old_names: Sequence[str] = ()
) -> Setting[int]:
    """In bytes."""

    def parse(raw: str) -> int:
        return _within(parse_size(raw), minimum, math.inf)

    expects = "a size such as 4096, 64k or 128m" + (f", at least {minimum}" if minimum else "")
    return Setting(key, default, about, expects, parse, old_names)


def duration(
    key: str, default: str, about: str, *, bare_unit: str = "s", old_names: Sequence[str] = ()
) -> Setting[float]:
    """In seconds. A bare number is in `bare_unit`, which is Hadoop's for that key."""

    def parse(raw: str) -> float:
        return parse_duration(raw, bare_unit)

    expects = f"a time such as 500ms, 30s, 10m, 2h or 7d (a bare number is in {bare_unit})"
    return Setting(key, default, about, expects, parse, old_names)


def texts(
    key: str, default: Sequence[str], about: str, *, old_names: Sequence[str] = ()
) -> Setting[list[str]]:
    return Setting(key, ",".join(default), about, "a list, or text with commas", _items, old_names)


def addresses(key: str, default: str, about: str) -> Setting[str]:
    """With commas between them, as a channel takes them."""

    def parse(raw: str | list[str]) -> str:
        return ",".join(_items(raw))

    return Setting(key, default, about, "host:port, or a list of those", parse)


def networks(key: str, about: str) -> Setting[list[IPv4Network | IPv6Network]]:
    def parse(raw: str | list[str]) -> list[IPv4Network | IPv6Network]:
        from ipaddress import ip_network

        return list(map(ip_network, _items(raw)))

    return Setting(key, "", about, "a list of networks such as 10.1.0.0/16", parse)


def mapping(key: str, default: dict[str, Raw], about: str) -> Setting[dict[str, Raw]]:
    return Setting(key, default, about, "a mapping, in cluster.yaml", dict.copy)


def parse_size(typed: str) -> int:
    """Binary multiples, however spelled: 128m, 128 MB and 128MiB are the same."""
    amount, unit = _split_unit(typed)
    multiple = _BYTES_PER.get(unit.removesuffix("ib").removesuffix("b"))
    if multiple is None:
        raise ValueError(f"{typed!r} is not a size")
    return int(float(amount) * multiple) if "." in amount else int(amount) * multiple


def parse_duration(typed: str, bare_unit: str = "s") -> float:
    amount, unit = _split_unit(typed)
    seconds = _SECONDS_PER.get(unit or bare_unit)
    if seconds is None:
        raise ValueError(f"{typed!r} is not a time")
    return _within(float(amount) * seconds, 0, math.inf)


def _items(raw: str | list[str]) -> list[str]:
    items = raw.split(",") if isinstance(raw, str) else list.copy(raw)
    return [item.strip() for item in items if item.strip()]


def _split_unit(typed: str) -> tuple[str, str]:
    typed = typed.strip().lower()
    amount = typed.rstrip(_LETTERS)
    return amount, typed[len(amount) :]


def _within[Number: (int, float)](value: Number, minimum: float, maximum: float) -> Number:
    if not minimum <= value <= maximum:
        raise ValueError(value)
    return value


def _range(minimum: float, maximum: float) -> str:
    return f"from {minimum} up" if maximum == math.inf else f"from {minimum} to {maximum}"
