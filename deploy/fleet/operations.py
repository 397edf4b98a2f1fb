"""What an operator does to the hosts. Each operation can be run again after a failure."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from howdah.client import FileSystem, failover
from howdah.client.hdfs.admin import Admin
from howdah.common.addresses import split_address
from howdah.common.config import FILE_NAME, Config
from howdah.common.errors import ConfigError, InvalidRequest, NotFound
from howdah.common.members import PREFIXES, is_highly_available
from howdah.common.security import credentials
from howdah.common.settings import cluster
from howdah.common.settings.deploy import HOST_PYTHON, HOSTS
from howdah.common.settings.kinds import Raw
from howdah.deploy import rotation, setup
from howdah.deploy.fleet import release
from howdah.deploy.fleet.hosts import Host, completed, listed_hosts, with_host
from howdah.deploy.fleet.remote import ask, on_each, run_script
from howdah.deploy.roles import MODULES, WORKER_ROLES
from howdah.deploy.users import wait_until_writable
from howdah.proto.hdfs_pb2 import DatanodeInfo

_RETIREMENT_POLL_S = 0.5


class Fleet:
    """`say` is told of each step as it begins."""

    def __init__(self, config: Config, say: Callable[[str], None]) -> None:
        if config[cluster.LOCAL_NODES]:
            raise ConfigError(
                f"{config.home} is a cluster of `howdah up`: set HOWDAH_HOME to a new folder"
            )
        self._say = say
        self._adopt(config)

    def select(self, names: Sequence[str]) -> list[Host]:
        """No names mean all."""
        known = [host.name for host in self.hosts]
        if unknown := [name for name in names if name not in known]:
            raise NotFound(f"there is no host {unknown[0]!r}, only {', '.join(known)}")
        return [host for host in self.hosts if not names or host.name in names]

    def deploy(self, hosts: Sequence[Host], dependencies: Path | None) -> None:
        """Daemons that are running keep their code and their settings until they restart."""
        packed = release.pack(dependencies)
        self._say(f"Installing Howdah {packed.name} on {_names(hosts)}")

        def install(host: Host) -> None:
            script = packed.install_script(host.folder, host.config[HOST_PYTHON])
            run_script(host, script, packed.archive)

        on_each(hosts, install)
        self.place(hosts)
        self.start(hosts)

    def place(self, hosts: Sequence[Host]) -> None:
        self._adopt(setup.prepare(self.config))
        self._say(f"Placing settings and credentials on {_names(hosts)}")
        placed = self.select([host.name for host in hosts])
        on_each(placed, lambda host: ask(host, "place", files=_files(host)))

    def start(self, hosts: Sequence[Host]) -> None:
        """All together, since a master of a pair is ready only once etcd has a quorum."""
        self._say(f"Starting what is down on {_names(hosts)}")
        on_each(hosts, lambda host: ask(host, "start", roles=host.roles))
        if len(hosts) == len(self.hosts):
            wait_until_writable(self._patient_config)

    def stop(self, hosts: Sequence[Host]) -> None:
        """NodeManagers first, so that they can still report as they stop, and etcd last."""
        self._say(f"Stopping {_names(hosts)}")
        stages = [["nodemanager"], [role for role in MODULES if role != "etcd"], ["etcd"]]
        with ExitStack() as stack:  # So that a host which is off keeps no stage from running.
            for roles in reversed(stages):
                stack.callback(on_each, hosts, partial(ask, action="stop", roles=roles))

    def restart(self, hosts: Sequence[Host], roles: Sequence[str] = ()) -> None:
        """One daemon at a time, and none while the one before is not back."""
        self.place(hosts)
        for role in roles or MODULES:
            having = [host for host in hosts if role in host.roles]
            actives = self.active_addresses(role)
            for host in sorted(having, key=lambda host: host.address in actives):
                self._say(f"Restarting the {role} on {host.name}")
                ask(host, "stop", roles=[role])
                ask(host, "start", roles=[role])
                if role == "namenode":
                    wait_until_writable(self._patient_config)

    def active_addresses(self, role: str) -> list[str]:
        """Of the hosts whose member of a pair is active."""
        if role not in failover.ROLES or not is_highly_available(self.config):
            return []
        members = failover.all_standings(self.config, role)
        return [split_address(it.address)[0] for it in members if it.state == "active"]

    def add(self, name: str, entry: dict[str, Raw], dependencies: Path | None) -> None:
        if name in self.config[HOSTS]:
            raise InvalidRequest(f"{name} is listed already; `howdah deploy up {name}` sets it up")
        self._adopt(with_host(self.config, name, entry))
        self.deploy(self.select([name]), dependencies)
        if "datanode" in self.select([name])[0].roles:
            with FileSystem(config=self._patient_config) as files:
                Admin(files).return_to_service([name])  # It may have been retired before.

    def retire(self, name: str) -> None:
        """Waits for its blocks to be copied and its applications to end, however long it takes."""
        (host,) = self.select([name])
        if masters := [role for role in host.roles if role not in WORKER_ROLES]:
            raise InvalidRequest(
                f"{name} runs a {masters[0]}; docs/operations.md says how to move it"
            )
        others = {other: entry for other, entry in self.config[HOSTS].items() if other != name}
        smaller = completed(self.config.override({HOSTS.key: others}))
        if "datanode" in host.roles:
            self._say(f"Copying the blocks of {name} to other hosts")
            self._decommission(name)
        self._say(f"Waiting for the applications on {name}")
        ask(host, "drain")
        ask(host, "leave")
        smaller.save()
        self._adopt(smaller)

    def _decommission(self, name: str) -> None:
        with FileSystem(config=self._patient_config) as files:
            admin = Admin(files)
            admin.decommission([name])
            while any(
                node.id.host_name == name and node.admin_state != DatanodeInfo.DECOMMISSIONED
                for node in admin.datanodes()
            ):
                time.sleep(_RETIREMENT_POLL_S)

    def _adopt(self, config: Config) -> None:
        self.config = completed(config)
        self.hosts = listed_hosts(self.config)

    @property
    def _patient_config(self) -> Config:
        patience_s = self.config[cluster.RETRY_PATIENCE_S]
        return self.config.override({cluster.CONNECT_PATIENCE_S.key: patience_s})


def _files(host: Host) -> dict[str, str]:
    """What a host's `HOWDAH_HOME` holds. Neither CA's key is among them."""
    home = host.config.home
    shared = [credentials.KEYS_FILE, credentials.CA_FILE]
    if PREFIXES.keys() & set(host.roles) and is_highly_available(host.config):
        shared += [credentials.ETCD_CA_FILE, credentials.ETCD_IDENTITY_FILE]
    return {
        **{name: (home / name).read_text() for name in shared},
        credentials.IDENTITY_FILE: rotation.issue_identity(home, [host.address]).decode(),
        FILE_NAME: host.config.dump(),
    }


def _names(hosts: Sequence[Host]) -> str:
    return ", ".join(host.name for host in hosts) if len(hosts) <= 8 else f"{len(hosts)} hosts"
