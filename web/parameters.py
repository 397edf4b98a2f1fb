"""A query's parameters, checked. As in Hadoop, the case of a name does not matter."""

from contextlib import suppress

from aiohttp import web

from howdah.common.errors import InvalidRequest

INT64_MAX = 2**63 - 1


class Parameters:
    def __init__(self, request: web.Request) -> None:
        self._values = {name.lower(): value for name, value in request.query.items()}

    def text(self, name: str, default: str = "") -> str:
        return self._values.get(name.lower()) or default

    def required(self, name: str) -> str:
        if value := self.text(name):
            return value
        raise InvalidRequest(f'the parameter "{name}" is missing')

    def texts(self, name: str) -> list[str]:
        return [item.strip() for item in self.text(name).split(",") if item.strip()]

    def flag(self, name: str) -> bool:
        value = self.text(name, "false").lower()
        if value not in ("true", "false"):
            raise self._wrong(name, "true or false")
        return value == "true"

    def number(self, name: str, *, minimum: int = 0, maximum: int = INT64_MAX) -> int | None:
        if not (typed := self.text(name)):
            return None
        with suppress(ValueError):
            if minimum <= (value := int(typed)) <= maximum:
                return value
        raise self._wrong(name, f"a whole number from {minimum} to {maximum}")

    def mode(self, name: str) -> int | None:
        if not (typed := self.text(name)):
            return None
        with suppress(ValueError):
            if 0 <= (value := int(typed, 8)) <= 0o1777:
                return value
        raise self._wrong(name, "an octal mode from 0 to 1777")

    def _wrong(self, name: str, expected: str) -> InvalidRequest:
        typed = self.text(name)[:80]
        return InvalidRequest(f'the parameter "{name}" must be {expected}, not {typed!r}')
