"""Lets users into a cluster, and shuts them out."""

import re
import time
from pathlib import Path

from howdah.client import FileSystem
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.mount_points import make_mount_points
from howdah.client.yarn.client import YarnClient
from howdah.common.config import FILE_NAME, Config
from howdah.common.errors import InvalidRequest
from howdah.common.fs_paths import home_folder
from howdah.common.security.authority import Authority
from howdah.common.security.credentials import write_client_home
from howdah.common.settings.cluster import SUPERUSER, TOKEN_LIFETIME_S
from howdah.proto.rpc_pb2 import Revocation

_USER_NAME = re.compile(r"\w[\w.@-]{0,63}")
_SAFE_MODE_TIMEOUT_S = 60


def wait_until_writable(config: Config) -> None:
    """And sees to it that the mount points and the owner's home folder exist."""
    with FileSystem(config=config) as files:
        Admin(files).wait_out_of_safe_mode(_SAFE_MODE_TIMEOUT_S)
        make_mount_points(files)
        make_home_folder(files, config[SUPERUSER])


def make_home_folder(files: FileSystem, user: str) -> None:
    folder = home_folder(user)
    if not files.exists(folder):
        files.mkdirs(folder)
        files.chown(folder, user)


def admit(config: Config, user: str, lifetime_s: float | None) -> str:
    """Returns the user's new token."""
    if not _USER_NAME.fullmatch(user):
        raise InvalidRequest(f"a user's name is up to 64 letters, digits and _.@-, not {user!r}")
    authority = Authority.load(config)
    with FileSystem(config=config) as files:
        make_home_folder(files, user)
    return authority.issue(user, config[TOKEN_LIFETIME_S] if lifetime_s is None else lifetime_s)


def hand_over(config: Config, user: str, lifetime_s: float | None, folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        raise InvalidRequest(f"{folder} already holds a configuration; name a new folder")
    write_client_home(config, folder, admit(config, user, lifetime_s))


def has_home_folder(config: Config, user: str) -> bool:
    with FileSystem(config=config) as files:
        return files.exists(home_folder(user))


def revoke(config: Config, user: str) -> None:
    if user == Authority.load(config).superuser:
        raise InvalidRequest(f"{user} owns the cluster and holds its keys, so needs no token")
    revocation = Revocation(user=user, issued_until_ms=int(time.time() * 1000))
    with FileSystem(config=config) as files, YarnClient(config) as yarn:
        try:
            Admin(files).revoke_tokens(revocation)
        finally:  # A NameNode that is down must not leave the user's jobs running.
            yarn.revoke_tokens(revocation)
