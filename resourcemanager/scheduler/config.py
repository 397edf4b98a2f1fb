"""Reads and checks the scheduler's settings, the queue tree above all."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.security.authority import Principal
from howdah.common.settings import resourcemanager as settings
from howdah.common.settings.kinds import Raw

DEFAULT_QUEUE = "default"
_NAME = re.compile(r"[\w-]{1,64}")
_COMMON_KEYS = {"queues", "state", "submit", "administer", "maximum-capacity"}
_USER_KEYS = {"user-limit-factor", "minimum-user-limit-percent"}
_KEYS = {
    "capacity": _COMMON_KEYS | _USER_KEYS | {"capacity"},
    "fair": _COMMON_KEYS | _USER_KEYS | {"weight", "minimum-share"},
    "fifo": _COMMON_KEYS - {"queues"},
}


@dataclass(frozen=True, slots=True)
class QueueConfig:
    """Shares are fractions of the whole cluster."""

    path: str
    weight: float = 1  # Against its siblings; under the capacity policy, its capacity.
    guaranteed: float = 1  # What it gets when every queue is busy.
    minimum: float = 0
    maximum: float = 1
    user_maximum: float = 1
    user_minimum_fraction: float = 1  # Of the queue, while users compete in it.
    is_stopped: bool = False
    submitters: frozenset[str] = frozenset("*")
    administrators: frozenset[str] = frozenset()
    children: tuple[QueueConfig, ...] = ()

    def is_run_by(self, principal: Principal) -> bool:
        return principal.is_superuser or _is_listed(principal, self.administrators)

    def is_open_to(self, principal: Principal) -> bool:
        return _is_listed(principal, self.submitters) or self.is_run_by(principal)


@dataclass(frozen=True, slots=True)
class SchedulerConfig:
    policy: str
    root: QueueConfig
    master_share_max: float
    priority_max: int
    locality_delay_s: float
    preempts: bool
    preemption_grace_s: float

    @classmethod
    def read(cls, config: Config) -> SchedulerConfig:
        policy = config[settings.SCHEDULER]
        queues = config[settings.QUEUES] or {DEFAULT_QUEUE: {}}
        if policy == "fifo" and len(queues) > 1:
            raise _wrong("root", "the fifo policy has one queue; choose capacity or fair")
        root = QueueConfig("root")
        return cls(
            policy,
            QueueConfig("root", children=_children(root, queues, policy)),
            config[settings.MASTER_SHARE_MAX],
            config[settings.PRIORITY_MAX],
            config[settings.LOCALITY_DELAY_S],
            config[settings.PREEMPTION_ENABLED],
            config[settings.PREEMPTION_GRACE_S],
        )


class _Fields:
    """One queue's settings, as typed."""

    def __init__(self, path: str, raw: Raw, policy: str) -> None:
        if raw and not isinstance(raw, dict):
            raise _wrong(path, f"expected lines of the form `key: value`, not {raw!r}")
        self.path = path
        self.raw: dict[str, Raw] = raw if isinstance(raw, dict) else {}
        for key in self.raw.keys() - _KEYS[policy]:
            known = get_close_matches(key, _KEYS[policy], n=1) or sorted(_KEYS[policy])
            raise _wrong(path, f"the {policy} policy has no {key!r}; try {', '.join(known)}")

    def number(self, key: str, default: float, maximum: float = 1e6) -> float:
        typed = self.raw.get(key, str(default))
        try:
            if 0 <= (value := float(str(typed).removesuffix("%"))) <= maximum:
                return value
        except ValueError:
            pass
        raise _wrong(self.path, f"{key} must be a number from 0 to {maximum:g}, not {typed!r}")

    def fraction(self, key: str, default_percent: float) -> float:
        return self.number(key, default_percent, 100) / 100

    def names(self, key: str, default: frozenset[str]) -> frozenset[str]:
        if key not in self.raw:
            return default
        typed = self.raw[key]
        items = typed.split(",") if isinstance(typed, str) else typed
        if isinstance(items, dict) or not all(isinstance(item, str) for item in items):
            raise _wrong(self.path, f"{key} must list users and groups, as in [ana, group:staff]")
        return frozenset(str(item).strip() for item in items)

    def is_stopped(self) -> bool:
        state = str(self.raw.get("state", "running")).lower()
        if state not in ("running", "stopped"):
            raise _wrong(self.path, f"state must be running or stopped, not {state!r}")
        return state == "stopped"


def _children(parent: QueueConfig, raw: Raw, policy: str) -> tuple[QueueConfig, ...]:
    if not isinstance(raw, dict):
        raise _wrong(parent.path, "queues must be a mapping from each name to its settings")
    for name in raw:
        if not _NAME.fullmatch(name) or name == "root":
            raise _wrong(parent.path, f"{name!r} cannot name a queue: use letters, digits, - and _")
    siblings = [_Fields(f"{parent.path}.{name}", value, policy) for name, value in raw.items()]
    if policy == "fair":
        weights = [fields.number("weight", 1) for fields in siblings]
        if sum(fields.fraction("minimum-share", 0) for fields in siblings) > 1 + 1e-6:
            raise _wrong(parent.path, "the minimum shares of its queues add up to over 100")
    else:
        weights = _capacities(parent.path, siblings)
    total = sum(weights) or 1
    return tuple(
        _queue(parent, fields, weight / total, policy)
        for fields, weight in zip(siblings, weights, strict=True)
    )


def _capacities(path: str, siblings: list[_Fields]) -> list[float]:
    """Queues that state none divide the rest."""
    stated = [fields.number("capacity", 0, 100) for fields in siblings if "capacity" in fields.raw]
    rest, unstated = 100 - sum(stated), len(siblings) - len(stated)
    if rest < -0.1 or (rest > 0.1 and stated and not unstated):
        raise _wrong(path, f"the capacities of its queues add up to {sum(stated):g}, not 100")
    default = max(rest, 0) / max(unstated, 1)
    return [fields.number("capacity", default, 100) for fields in siblings]


def _queue(parent: QueueConfig, fields: _Fields, weight: float, policy: str) -> QueueConfig:
    maximum = parent.maximum * fields.fraction("maximum-capacity", 100)
    guaranteed = parent.guaranteed * weight
    if not maximum:
        raise _wrong(fields.path, "maximum-capacity is 0; to close a queue, set `state: stopped`")
    if policy == "capacity" and maximum < guaranteed - 1e-6:
        raise _wrong(fields.path, "maximum-capacity is below its capacity")
    has_user_factor = "user-limit-factor" in fields.raw
    values: dict[str, Any] = {
        "path": fields.path,
        "weight": weight,
        "guaranteed": min(guaranteed, maximum),
        "minimum": parent.guaranteed * fields.fraction("minimum-share", 0),
        "maximum": maximum,
        "user_maximum": guaranteed * fields.number("user-limit-factor", 1)
        if has_user_factor
        else 1,
        "user_minimum_fraction": fields.fraction("minimum-user-limit-percent", 100),
        "is_stopped": parent.is_stopped or fields.is_stopped(),
        "submitters": fields.names("submit", parent.submitters),
        "administrators": parent.administrators | fields.names("administer", frozenset()),
    }
    children = _children(QueueConfig(**values), fields.raw.get("queues") or {}, policy)
    if children and fields.raw.keys() & _USER_KEYS:
        raise _wrong(fields.path, "user limits belong on the queues that take applications")
    return QueueConfig(**values, children=children)


def _is_listed(principal: Principal, names: frozenset[str]) -> bool:
    groups = (f"group:{group}" for group in principal.groups)
    return not names.isdisjoint(["*", principal.user, *groups])


def _wrong(path: str, problem: str) -> ConfigError:
    return ConfigError(f"{settings.QUEUES.key}, in {path}: {problem}")
