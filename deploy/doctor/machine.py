"""What can be seen from one machine: its daemons, ports, disks and certificates."""

import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509

from howdah.common import transport
from howdah.common.addresses import advertised_host, split_address
from howdah.common.config import Config
from howdah.common.errors import ConfigError, Unavailable, describe
from howdah.common.federation import name_service, name_services
from howdah.common.security import credentials
from howdah.common.settings import cluster, datanode, namenode, nodemanager
from howdah.deploy.doctor import Finding
from howdah.deploy.fleet.hosts import LISTENERS, addresses_in
from howdah.deploy.fleet.release import release_name
from howdah.deploy.process import DaemonProcess

_CONNECT_TIMEOUT_S = 3.0
_FREE_BYTES_MIN = 256 * 1024 * 1024
_EXPIRY_WARNING = timedelta(days=30)
_CERTIFICATES = (credentials.CA_FILE, credentials.IDENTITY_FILE, credentials.ETCD_IDENTITY_FILE)
_SERVING_GRPC = (cluster.NAMENODE_ADDRESS, cluster.RESOURCEMANAGER_ADDRESS)


def examine(config: Config, daemons: Sequence[DaemonProcess]) -> Iterator[Finding]:
    for daemon in daemons:
        yield from _check_daemon(config, daemon)
    yield from _check_disks(config, daemons)
    yield from _check_certificates(config.home)
    yield from _check_reach(config)


def check_release(expected: str) -> Iterator[Finding]:
    if (installed := release_name()) != expected:
        problem = f"it has Howdah {installed}, and the operator has {expected}"
        yield Finding("version", problem, "run `howdah deploy`, then `howdah deploy restart`")


def _check_daemon(config: Config, daemon: DaemonProcess) -> Iterator[Finding]:
    if not (pid := daemon.pid):
        start = "howdah up" if config[cluster.LOCAL_NODES] else "howdah deploy start"
        yield Finding("daemon", f"the {daemon} is down", f"see {daemon.log}, and run `{start}`")
        own = name_service(config.override(daemon.settings)).config
        yield from _check_ports(own, daemon.role)
        return
    with suppress(psutil.NoSuchProcess):
        if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
            yield Finding("daemon", f"the {daemon} is frozen", f"run `kill -CONT {pid}`")
        elif daemon.ports is None:
            remedy = f"{daemon.log} says what it is waiting for"
            yield Finding("daemon", f"the {daemon} is not ready", remedy)


def _check_ports(config: Config, role: str) -> Iterator[Finding]:
    """Of a daemon that is down. Where a pair shares a machine, one port is the other member's."""
    for setting, _ in LISTENERS.get(role, []):
        addresses = map(split_address, addresses_in(config, setting))
        ports = [port for host, port in addresses if host == advertised_host(config)]
        try:
            if len(ports) == 1:
                transport.open_port(config[cluster.BIND_HOST], ports[0]).close()
        except ConfigError as error:
            remedy = f"stop what `ss -ltnp` shows there, or change the port in {setting.key}"
            yield Finding("port", str(error), remedy)


def _check_disks(config: Config, daemons: Sequence[DaemonProcess]) -> Iterator[Finding]:
    configured = {
        "namenode": config[namenode.NAME_FOLDERS],
        "datanode": config[datanode.DATA_DIRS],
        "nodemanager": [*config[nodemanager.LOCAL_DIRS], config[nodemanager.LOG_DIR]],
    }
    by_device: dict[int, Path] = {}
    for daemon in daemons:
        for name in ["", *configured.get(daemon.role, [])]:
            folder = daemon.folder / name
            existing = next(it for it in (folder, *folder.parents) if os.path.exists(it))
            by_device.setdefault(existing.stat().st_dev, existing)
    for folder in by_device.values():
        if not os.access(folder, os.W_OK):
            remedy = "check how the disk is mounted, and who owns the folder"
            yield Finding("disk", f"{folder} cannot be written", remedy)
        elif (free_bytes := shutil.disk_usage(folder).free) < _FREE_BYTES_MIN:
            remedy = "free some space there, or add nodes and run `hdfs balancer`"
            yield Finding("disk", f"{folder} has only {free_bytes >> 20} MB free", remedy)


def _check_certificates(home: Path) -> Iterator[Finding]:
    now = datetime.now(UTC)
    for path in filter(Path.exists, (home / name for name in _CERTIFICATES)):
        try:
            certificate = x509.load_pem_x509_certificate(path.read_bytes())
        except ValueError:
            remedy = "restore it from the owner's copy, as `howdah deploy` does"
            yield Finding("certificate", f"{path} holds no certificate", remedy)
            continue
        if now < certificate.not_valid_before_utc:
            yield Finding("certificate", f"{path} is not valid yet", "set this machine's clock")
        elif now + _EXPIRY_WARNING > (end := certificate.not_valid_after_utc):
            problem = f"{path} is valid only until {end:%Y-%m-%d}"
            yield Finding("certificate", problem, "run `howdah rotate begin`")


def _check_reach(config: Config) -> Iterator[Finding]:
    addresses = dict.fromkeys(
        address
        for service in name_services(config)
        for setting in _SERVING_GRPC
        for address in addresses_in(service.config, setting)
    )
    with ThreadPoolExecutor() as pool:
        yield from filter(None, pool.map(lambda address: _reach(config, address), addresses))


def _reach(config: Config, address: str) -> Finding | None:
    try:
        socket.create_connection(split_address(address), _CONNECT_TIMEOUT_S).close()
    except OSError as error:
        remedy = "check the address, the route to it, and the firewalls at both ends"
        if isinstance(error, ConnectionRefusedError):
            remedy = "start the master that should listen there"
        return Finding("reachability", f"cannot reach {address}: {describe(error)}", remedy)
    try:
        if trusted_pem := credentials.trusted_pem(config):
            transport.connect("master", address, trusted_pem, _CONNECT_TIMEOUT_S).close()
    except Unavailable as error:
        if "CERTIFICATE_VERIFY_FAILED" not in str(error):
            return Finding("reachability", str(error), "restart the master there")
        remedy = "ask the owner for new credentials; `howdah deploy restart` gives a host its own"
        return Finding("trust", f"{address} is not of the CA in {config.home}", remedy)
    return None
