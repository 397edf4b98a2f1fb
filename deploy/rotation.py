"""Replaces a cluster's signing key and CAs in two steps, between which old and new both work.

Each step changes only the owner's files, and can be run again. The daemons then restart in turn.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from howdah.common.config import Config
from howdah.common.durable import exists
from howdah.common.security import certificates, credentials
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import write_secret
from howdah.deploy import pairs

_CAS = (
    (credentials.CA_FILE, credentials.CA_KEY_FILE),
    (credentials.ETCD_CA_FILE, credentials.ETCD_CA_KEY_FILE),
)


def begin(config: Config) -> None:
    _change(config, Authority.add_key, certificates.succeed_ca)


def finish(config: Config) -> None:
    _change(config, Authority.drop_old_keys, certificates.drop_old_ca)
    # The old key may have signed it.
    (config.home / credentials.TOKEN_FILE).unlink(missing_ok=True)
    credentials.current_token(config)


def issue_identity(home: Path, hosts: Iterable[str] = ()) -> bytes:
    ca, key = ((home / name).read_bytes() for name in _CAS[0])
    return certificates.new_identity(ca, key, hosts)


def _change(
    config: Config,
    change_keys: Callable[[Authority], None],
    change_ca: Callable[[bytes, bytes], tuple[bytes, bytes]],
) -> None:
    home, authority = config.home, Authority.load(config)
    for ca, key in ((home / ca, home / key) for ca, key in _CAS):
        if exists(ca):
            ca_pem, key_pem = change_ca(ca.read_bytes(), key.read_bytes())
            write_secret(ca, ca_pem)  # First: whichever key is on disk must find its certificate.
            write_secret(key, key_pem)
    if exists(home / credentials.CA_FILE):
        write_secret(home / credentials.IDENTITY_FILE, issue_identity(home))
    if exists(home / credentials.ETCD_CA_FILE):
        (home / credentials.ETCD_IDENTITY_FILE).unlink(missing_ok=True)
        pairs.make_etcd_secrets(config)
    change_keys(authority)
    write_secret(home / credentials.KEYS_FILE, authority.dump_keys())
