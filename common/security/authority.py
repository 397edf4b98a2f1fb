"""Signs and checks tokens and capabilities. Only daemons and the cluster's owner hold its keys."""

import hmac
import json
import os
import struct
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from howdah.common.config import Config
from howdah.common.errors import AccessDenied, ConfigError, Unauthenticated
from howdah.common.security.credentials import KEYS_FILE
from howdah.common.security.tokens import Identifier, Token
from howdah.common.settings.cluster import SUPERUSER, USER_GROUPS

_KEYS_VERSION = 1
_DAEMON = "howdah-daemon"
_SEAL = struct.Struct(">BIQ")  # Version, key id, expiry in ms; then the payload and the HMAC.
_SEAL_VERSION = 1
_DIGEST = "sha256"
_DIGEST_BYTES = 32


class Principal(NamedTuple):
    """Whom a valid token names."""

    user: str
    groups: frozenset[str] = frozenset()
    is_superuser: bool = False
    is_daemon: bool = False
    application: str = ""  # Set if the token was issued for one application's containers.

    def require_daemon(self) -> None:
        if not self.is_daemon:
            raise AccessDenied(f"only the cluster's daemons may make this call, not {self.user}")

    def require_superuser(self, action: str) -> None:
        if not self.is_superuser:
            raise AccessDenied(f"{action} needs superuser privilege, which {self.user} lacks")


class Authority:
    def __init__(
        self,
        keys: Mapping[int, bytes],
        superuser: str,
        members: Mapping[str, list[str]] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.superuser = superuser
        #: By user, the time up to which tokens are void. Daemons journal it.
        self.revoked_until_ms: dict[str, int] = {}
        self._keys = keys  # The highest id signs; all verify.
        self._key_id = max(keys)
        self._keys_file: Path | None = None
        self._members = members or {}
        self._clock = clock
        self._signed = lru_cache(maxsize=4096)(self._check_signature)

    @classmethod
    def load(cls, config: Config) -> Authority:
        path = config.home / KEYS_FILE
        authority = cls(_read_keys(path), config[SUPERUSER], _members(config))
        authority._keys_file = path
        return authority

    @classmethod
    def generate(cls, superuser: str) -> Authority:
        """One with a fresh key: a new cluster's, or an ApplicationMaster's own."""
        return cls({1: os.urandom(_DIGEST_BYTES)}, superuser)

    @property
    def is_rotating(self) -> bool:
        return len(self._keys) > 1

    def add_key(self) -> None:
        """One that signs from now on, unless the last rotation has yet to be finished."""
        if not self.is_rotating:
            self._key_id += 1
            self._keys = {**self._keys, self._key_id: os.urandom(_DIGEST_BYTES)}

    def drop_old_keys(self) -> None:
        self._keys = {self._key_id: self._keys[self._key_id]}
        self._signed.cache_clear()

    def dump_keys(self) -> bytes:
        keys = {key_id: key.hex() for key_id, key in self._keys.items()}
        return json.dumps({"version": _KEYS_VERSION, "keys": keys}).encode()

    def issue(
        self, user: str, lifetime_s: float, *, application: str = "", daemon: bool = False
    ) -> str:
        issued_ms = max(self._now_ms(), self.revoked_until_ms.get(user, 0) + 1)
        identifier = Identifier(
            user=user,
            renewer=application,
            real_user=_DAEMON if daemon else "",
            issued_ms=issued_ms,
            expires_ms=issued_ms + int(lifetime_s * 1000),
            sequence=int.from_bytes(os.urandom(3)),
            key_id=self._key_id,
        )
        return Token(identifier, self._sign(self._key_id, identifier.pack())).encode()

    def revoke(self, user: str, issued_until_ms: int) -> None:
        self.revoked_until_ms[user] = max(issued_until_ms, self.revoked_until_ms.get(user, 0))

    def authenticate(self, token: str) -> Principal:
        if not token:
            raise Unauthenticated("the request carries no token")
        identifier, principal = self._signed(token)
        remedy = "ask the cluster's owner for a new one"
        if identifier.expires_ms < self._now_ms():
            raise Unauthenticated(f"the token of {principal.user} has expired; {remedy}")
        revoked = identifier.issued_ms <= self.revoked_until_ms.get(principal.user, -1)
        if revoked and not principal.is_daemon:
            raise Unauthenticated(f"the token of {principal.user} was revoked; {remedy}")
        return principal

    def token_of(self, packed_identifier: bytes) -> Token:
        """For a handshake in which the caller proves that it knows the password. Never send it."""
        try:
            identifier = Identifier.unpack(packed_identifier)
        except ValueError:
            raise Unauthenticated("the token is malformed") from None
        if not self._knows(identifier.key_id):
            raise Unauthenticated("the token is not from this cluster, or is older than its keys")
        return Token(identifier, self._sign(identifier.key_id, identifier.pack()))

    def principal(self, user: str) -> Principal:
        groups = frozenset(group for group, users in self._members.items() if user in users)
        return Principal(user, groups, is_superuser=user == self.superuser)

    def seal(self, purpose: str, payload: bytes, lifetime_s: float) -> bytes:
        """A capability: proof that a daemon vouched for `payload`, which anyone can read."""
        expires_ms = self._now_ms() + int(lifetime_s * 1000)
        body = _SEAL.pack(_SEAL_VERSION, self._key_id, expires_ms) + payload
        return body + self._sign(self._key_id, _for_purpose(purpose, body))

    def unseal(self, purpose: str, sealed: bytes) -> bytes:
        body, signature = sealed[:-_DIGEST_BYTES], sealed[-_DIGEST_BYTES:]
        if len(body) < _SEAL.size:
            raise Unauthenticated(f"the request carries no {purpose} token")
        _, key_id, expires_ms = _SEAL.unpack_from(body)
        if not self._verifies(key_id, _for_purpose(purpose, body), signature):
            raise Unauthenticated(f"the {purpose} token is not from this cluster")
        if expires_ms < self._now_ms():
            raise Unauthenticated(f"the {purpose} token has expired")
        return body[_SEAL.size :]

    def life_left_s(self, sealed: bytes) -> float:
        """Of a capability that `unseal` has taken."""
        expires_ms: int = _SEAL.unpack_from(sealed)[-1]
        return (expires_ms - self._now_ms()) / 1000

    def _check_signature(self, token: str) -> tuple[Identifier, Principal]:
        identifier, password = Token.decode(token)
        if not self._verifies(identifier.key_id, identifier.pack(), password):
            raise Unauthenticated(
                "the token is not from this cluster, or is older than its keys; "
                "is HOWDAH_TOKEN left over from another?"
            )
        return identifier, self.principal(identifier.user)._replace(
            is_daemon=identifier.real_user == _DAEMON, application=identifier.renewer
        )

    def _sign(self, key_id: int, message: bytes) -> bytes:
        return hmac.digest(self._keys[key_id], message, _DIGEST)

    def _verifies(self, key_id: int, message: bytes, signature: bytes) -> bool:
        return self._knows(key_id) and hmac.compare_digest(self._sign(key_id, message), signature)

    def _knows(self, key_id: int) -> bool:
        if key_id == max(self._keys) + 1 and self._keys_file:  # A rotation may have begun.
            self._keys = {**_read_keys(self._keys_file), **self._keys}
        return key_id in self._keys

    def _now_ms(self) -> int:
        return int(self._clock() * 1000)


def _read_keys(path: Path) -> dict[int, bytes]:
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        raise ConfigError(
            f"{path} is missing: `howdah up` or `howdah init` makes a cluster's keys, "
            "and only its owner and its daemons hold them"
        ) from None
    if stored["version"] != _KEYS_VERSION:
        raise ConfigError(f"{path} is from a newer Howdah; upgrade this one")
    return {int(key_id): bytes.fromhex(key) for key_id, key in stored["keys"].items()}


def _for_purpose(purpose: str, body: bytes) -> bytes:
    # An identifier starts with a zero byte and a purpose does not, so neither passes for the other.
    return purpose.encode() + b"\0" + body


def _members(config: Config) -> dict[str, list[str]]:
    return {
        group: [
            str(user).strip() for user in (users.split(",") if isinstance(users, str) else users)
        ]
        for group, users in config[USER_GROUPS].items()
    }
