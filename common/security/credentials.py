"""What a caller presents, and whom it trusts."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from howdah.common.config import FILE_NAME, Config
from howdah.common.errors import ConfigError
from howdah.common.security.tokens import Identifier, Token
from howdah.common.settings.cluster import TLS_ENABLED, TOKEN_LIFETIME_S
from howdah.common.settings.deploy import HOSTS
from howdah.common.settings.tables import S3_ACCESS_KEY, S3_SECRET_KEY

# Under HOWDAH_HOME. A client needs the first two; the rest are the cluster's secrets.
TOKEN_FILE = "credentials/token"
CA_FILE = "credentials/ca.pem"
KEYS_FILE = "credentials/keys.json"
CA_KEY_FILE = "credentials/ca.key"
IDENTITY_FILE = "credentials/daemon.pem"
# etcd has a CA of its own, so that a worker's certificate cannot write the journal.
ETCD_CA_FILE = "credentials/etcd/ca.pem"
ETCD_CA_KEY_FILE = "credentials/etcd/ca.key"
ETCD_IDENTITY_FILE = "credentials/etcd/member.pem"

#: The name in every server's certificate. Trust comes from the CA, so nothing depends on DNS.
TLS_NAME = "howdah"


class Credentials:
    """`trusted_pem` is the certificate that peers must chain to; without one, links are plain."""

    def __init__(
        self, token: str, trusted_pem: bytes | None, renew: Callable[[], str] | None = None
    ) -> None:
        self.trusted_pem = trusted_pem
        self._renew = renew
        self._adopt(token)

    @classmethod
    def load(cls, config: Config) -> Credentials:
        """From `HOWDAH_TOKEN` or else the token file, which its owner or provider keeps fresh."""
        if not config.has_cluster:
            raise ConfigError(
                f"no cluster is configured in {config.home}: "
                "run `howdah up`, or set HOWDAH_HOME to a cluster's folder"
            )
        if token := os.environ.get("HOWDAH_TOKEN"):
            return cls(token, trusted_pem(config))
        return cls(current_token(config), trusted_pem(config), lambda: current_token(config))

    @property
    def user(self) -> str:
        return self._identifier.user

    def token(self) -> str:
        if self._renew and _is_half_spent(self._identifier):
            self._adopt(self._renew())
        return self._token

    def _adopt(self, token: str) -> None:
        self._identifier = Token.decode(token).identifier
        self._token = token.strip()


def trusted_pem(config: Config) -> bytes | None:
    return (config.home / CA_FILE).read_bytes() if config[TLS_ENABLED] else None


def write_secret(path: Path, content: bytes) -> None:
    """Atomically, and never readable by another account."""
    from howdah.common.durable import replace_file

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, content, mode=0o600)


def write_client_home(config: Config, folder: Path, token: str) -> None:
    """A `HOWDAH_HOME` that reaches the cluster as the token's user, and holds no other secret."""
    private = (HOSTS.key, S3_ACCESS_KEY.key, S3_SECRET_KEY.key)
    shared = Config({key: raw for key, raw in config.values.items() if key not in private})
    files = {FILE_NAME: shared.dump().encode(), TOKEN_FILE: token.encode()}
    if pem := trusted_pem(config):
        files[CA_FILE] = pem
    (folder / TOKEN_FILE).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o600)


def current_token(config: Config) -> str:
    path = config.home / TOKEN_FILE
    token = path.read_text() if path.exists() else ""
    is_owner = os.access(config.home / KEYS_FILE, os.R_OK)
    if is_owner and (not token or _is_half_spent(Token.decode(token).identifier)):
        from howdah.common.security.authority import Authority

        authority = Authority.load(config)
        token = authority.issue(authority.superuser, config[TOKEN_LIFETIME_S])
        write_secret(path, token.encode())
    if not token:
        raise ConfigError(
            f"no token in {path} or in HOWDAH_TOKEN: ask the cluster's owner for one "
            "(`howdah token issue USER`)"
        )
    return token


def _is_half_spent(identifier: Identifier) -> bool:
    return time.time() * 1000 > (identifier.issued_ms + identifier.expires_ms) / 2
