"""The etcd role: one member of etcd, and a keeper of the checkpoints that let etcd be trimmed."""

import asyncio
import logging
import re
import shutil
from contextlib import suppress
from functools import cache

from howdah.common.addresses import join_address, split_address
from howdah.common.daemon import Daemon
from howdah.common.errors import ConfigError, HowdahError, InvalidRequest, Unavailable
from howdah.common.failover import shelf
from howdah.common.journal.etcd import Etcd
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.shared import Mirror
from howdah.common.members import (
    KEEPER_PORT_OFFSET,
    PEER_PORT_OFFSET,
    beside,
    member_name,
    own_number,
)
from howdah.common.security.credentials import ETCD_CA_FILE, ETCD_IDENTITY_FILE
from howdah.common.settings.failover import ETCD_ADDRESSES, ETCD_QUOTA_BYTES
from howdah.common.transport import open_port

log = logging.getLogger(__name__)

_SHELF_NAME = re.compile(r"\w[\w.-]{0,200}")
_PROBE_TIMEOUT_S = 1.0
_PROBE_PAUSE_S = 0.1
_LOG_LINE_BYTES_MAX = 16 * 1024 * 1024


def require_installed() -> None:
    if not shutil.which("etcd"):
        raise ConfigError("high availability needs etcd on the PATH: apt install etcd-server")


async def serve(daemon: Daemon) -> None:
    require_installed()
    addresses = daemon.config[ETCD_ADDRESSES]
    if not addresses:
        raise ConfigError(f"list every member of etcd in {ETCD_ADDRESSES.key}")
    number = own_number(daemon.config, addresses)
    member = Etcd(daemon.config, _PROBE_TIMEOUT_S, [addresses[number - 1]])
    port = split_address(addresses[number - 1])[1]

    @cache
    def find_shelf(name: str) -> Mirror:
        if not _SHELF_NAME.fullmatch(name):
            raise InvalidRequest(f"{name!r} is not the name of a journal")
        folders = FolderStore([daemon.folder / "checkpoints" / name])
        folders.recover(accept_loss=True)  # These are spare copies.
        return Mirror(folders)

    async def announce() -> None:
        while not await asyncio.to_thread(_answers, member):
            await asyncio.sleep(_PROBE_PAUSE_S)
        daemon.ready(etcd=port, keeper=port + KEEPER_PORT_OFFSET)

    async with (
        daemon.serving({shelf.SERVICE: shelf.Shelf(find_shelf)}, port + KEEPER_PORT_OFFSET),
        asyncio.TaskGroup() as tasks,
    ):
        tasks.create_task(announce())
        await _run(_flags(daemon, addresses, number))


def _flags(daemon: Daemon, addresses: list[str], number: int) -> dict[str, object]:
    own, home = addresses[number - 1], daemon.config.home
    with open_port(daemon.bind_host, split_address(own)[1]) as trial:
        listening = join_address(*trial.getsockname()[:2])  # etcd binds to no host by its name.
    peers = [
        f"{member_name('etcd', each)}=https://{beside(address, PEER_PORT_OFFSET)}"
        for each, address in enumerate(addresses, 1)
    ]
    security = {
        "client-cert-auth": "true",
        "trusted-ca-file": home / ETCD_CA_FILE,
        "cert-file": home / ETCD_IDENTITY_FILE,
        "key-file": home / ETCD_IDENTITY_FILE,
    }
    return {
        "name": member_name("etcd", number),
        "data-dir": daemon.folder / "data",
        "listen-client-urls": f"https://{listening}",
        "advertise-client-urls": f"https://{own}",
        "listen-peer-urls": f"https://{beside(listening, PEER_PORT_OFFSET)}",
        "initial-advertise-peer-urls": f"https://{beside(own, PEER_PORT_OFFSET)}",
        "initial-cluster": ",".join(peers),
        "quota-backend-bytes": daemon.config[ETCD_QUOTA_BYTES],
        "snapshot-count": 10_000,  # etcd keeps this many requests in memory, whatever their size.
        "pre-vote": "true",  # A member that was cut off does not unseat the leader on its return.
        "logger": "zap",
        "log-level": "warn",
        **security,
        **{f"peer-{name}": value for name, value in security.items()},
    }


async def _run(flags: dict[str, object]) -> None:
    """Until cancelled. The kernel ends etcd if this process is killed."""
    process = await asyncio.create_subprocess_exec(
        *("setpriv", "--pdeathsig", "KILL", "etcd"),
        *(f"--{name}={value}" for name, value in flags.items()),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        limit=_LOG_LINE_BYTES_MAX,
    )
    assert process.stdout
    last_words = ""
    try:
        async for line in process.stdout:
            log.warning("%s", last_words := line.decode(errors="replace").rstrip())
        raise HowdahError(f"etcd exited with status {await process.wait()}: {_cause(last_words)}")
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


def _cause(last_words: str) -> str:
    if "has already been bootstrapped" in last_words:
        return (
            "this member's folder is empty, and the others have known it with data. "
            'Follow "Replacing an etcd member" in docs/high-availability.md'
        )
    return last_words


def _answers(member: Etcd) -> bool:
    with suppress(Unavailable):
        member.scan("/howdah", "/howdah/", limit=1)
        return True
    return False
