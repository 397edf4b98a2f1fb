"""A whole cluster on this machine, one process per daemon, all under one `HOWDAH_HOME`."""

import fcntl
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.federation import mount_table, name_service, name_services
from howdah.common.machine import measure_machine
from howdah.common.members import is_highly_available, member_numbers
from howdah.common.settings.cluster import LOCAL_NODES, NODE_NAME
from howdah.common.settings.deploy import HOSTS
from howdah.common.settings.failover import MEMBER
from howdah.common.settings.federation import MAIN, NAME_SERVICES, OWN_NAME_SERVICE
from howdah.common.settings.namenode import REPLICATION
from howdah.common.settings.nodemanager import NODE_CORES, NODE_MEMORY_MB
from howdah.deploy import federation, setup
from howdah.deploy.process import DaemonProcess, start_all, stop_all
from howdah.deploy.roles import MASTER_ROLES, NAMING_ROLES, WORKER_ROLES, default_folder

NODES_MAX = 64
_REPLICAS = 3


class _Place(NamedTuple):
    service: str = MAIN
    member: str = ""  # Empty, like the number, without high availability.
    number: int = 0


class LocalDaemons:
    """The daemons that `cluster.yaml` describes. Another process may have started them."""

    def __init__(self, home: Path) -> None:
        self.config = Config.load(home)
        if self.config[HOSTS]:
            raise ConfigError(
                f"the cluster in {home} runs on other machines: use `howdah deploy start`, "
                "`howdah deploy stop` or `howdah deploy status`"
            )
        self._daemons: dict[tuple[str, str], DaemonProcess] = {}

    def configure(
        self,
        nodes: int | None,
        settings: Mapping[str, object] | None,
        *,
        usual_ports: bool = True,
        ha: bool = False,
        mounts: Sequence[str] = (),
    ) -> None:
        """Creates or grows the cluster, and saves these settings in it."""
        with self._exclusively():
            stored = self.config = Config.load(self.config.home)
            config = _resized(stored, nodes).override(settings or {}, strict=True)
            config = federation.with_mounts(config, mounts)
            if config[NAME_SERVICES] != stored[NAME_SERVICES]:
                self._require_empty(mount_table(config).keys() - mount_table(stored).keys())
                self._require_down("the mount table")
            if as_pairs := ha or is_highly_available(config):
                self._require_ready_for_pairs(stored)
            self.config = setup.prepare(config, usual_ports=usual_ports, as_pairs=as_pairs)

    def up(self) -> None:
        """Starts whatever is down, and returns when the cluster takes jobs."""
        with self._exclusively():
            was_down = [daemon for daemon in self.all() if not daemon.pid]
            try:
                start_all(self.all())
            except BaseException:
                stop_all(was_down)
                raise
            self._wait_until_writable()

    def down(self) -> None:
        """NodeManagers first, so that they can still report as they stop, and etcd last."""
        with self._exclusively():
            stop_all([daemon for daemon in self.all() if daemon.role == "nodemanager"])
            stop_all([daemon for daemon in self.all() if daemon.role != "etcd"])
            stop_all(self.all())

    def restart(self) -> None:
        """Those that are running, one at a time."""
        with self._exclusively():
            for daemon in [daemon for daemon in self.all() if daemon.pid]:
                stop_all([daemon])
                start_all([daemon])
                if daemon.role == "namenode":
                    self._wait_until_writable()

    def all(self) -> list[DaemonProcess]:
        if setup.is_users_home(self.config.home):
            return []
        # After `howdah init`, workers run in their default folders.
        nodes = [f"node{number + 1}" for number in range(self.config[LOCAL_NODES])] or [""]
        masters = [self.daemon(role, name) for role, name in self._masters()]
        return masters + [self.daemon(role, node) for node in nodes for role in WORKER_ROLES]

    def daemon(self, role: str, node: str = "") -> DaemonProcess:
        """A worker is on node1, node2, … The members of a pair are nn1, nn2, rm1 and rm2.

        The NameNode of a further name service goes by its name, as in logs, or logs-nn1.
        """
        places = {} if role in WORKER_ROLES else self._places(role)
        node = node or next(iter(places), "")
        if (role, node) not in self._daemons:
            settings: dict[str, object] = {NODE_NAME.key: node}
            folder = default_folder(self.config, role, node)
            if place := places.get(node):
                settings = {MEMBER.key: place.number} if place.number else {}
                settings |= {OWN_NAME_SERVICE.key: place.service} if place.service != MAIN else {}
                # The first member has the folder of the single daemon that it may once have been.
                member = place.member if place.number > 1 else ""
                folder = default_folder(self.config.override(settings), role, member)
            self._daemons[role, node] = DaemonProcess(
                role, node, folder, self.config.home, settings
            )
        daemon = self._daemons[role, node]
        if role == "nodemanager" and node:
            daemon.settings.update(self._share_of_machine())
        return daemon

    def states(self) -> dict[DaemonProcess, str]:
        """Each is running, down, active or standby."""
        states = {daemon: "running" if daemon.pid else "down" for daemon in self.all()}
        if is_highly_available(self.config):
            from howdah.client.failover import ROLES, standing

            for daemon in [it for it in states if it.role in ROLES and it.pid]:
                service, member, _ = self._places(daemon.role)[daemon.node]
                state = standing(
                    name_service(self.config, service).config, daemon.role, member
                ).state
                states[daemon] = "running" if state == "unreachable" else state
        return states

    def node_problems(self) -> dict[str, str]:
        """Why a NodeManager that runs takes no containers, by node."""
        from howdah.client.yarn.client import YarnClient

        with YarnClient(self.config) as yarn:
            return {it.node.name: it.problem for it in yarn.nodes() if it.state == it.UNHEALTHY}

    def _masters(self) -> list[tuple[str, str]]:
        roles = list(MASTER_ROLES)
        if is_highly_available(self.config):
            roles = ["etcd", *(role for role in roles if role != "secondarynamenode")]
        return [(role, name) for role in roles for name in self._places(role)]

    def _places(self, role: str) -> dict[str, _Place]:
        """The daemons of a master's role, by name."""
        services, places = name_services(self.config), {}
        for service in services if role in NAMING_ROLES else services[:1]:
            members = (
                member_numbers(service.config, role) if is_highly_available(self.config) else {}
            )
            for member, number in (members or {"": 0}).items():
                name = member if service.name == MAIN else f"{service.name}-{member}".rstrip("-")
                places[name] = _Place(service.name, member, number)
        return places

    def _require_ready_for_pairs(self, stored: Config) -> None:
        from howdah.deploy.etcd import require_installed

        require_installed()
        if not is_highly_available(stored):
            self._require_down("the pairs")

    def _require_empty(self, new_points: Set[str]) -> None:
        """Asks the NameNode before the table is saved, so that a refusal hides nothing."""
        if not (new_points and self.daemon("namenode").folder.exists()):
            return
        from howdah.client import FileSystem

        asked = [
            self.daemon(role, name)
            for role, name in self._masters()
            if role in ("etcd", "namenode") and self._places(role)[name].service == MAIN
        ]
        was_down = [daemon for daemon in asked if not daemon.pid]
        try:
            start_all(asked)
            with FileSystem(config=name_service(self.config, MAIN).config) as files:
                for point in filter(files.exists, sorted(new_points)):
                    if files.list_page(point, limit=1)[0]:
                        raise ConfigError(
                            f"{point} holds files, which a mount there would hide, so nothing was "
                            "changed. With the cluster up, move them aside: "
                            f"`hdfs dfs -mv {point} {point}.old`. Then mount, and copy them in"
                        )
        finally:
            for daemon in reversed(was_down):  # etcd last.
                stop_all([daemon])

    def _require_down(self, news: str) -> None:
        if any(daemon.pid for daemon in self.all()):
            raise ConfigError(
                f"every daemon must restart to learn of {news}: run `howdah down` first. "
                "The data is kept"
            )

    def _wait_until_writable(self) -> None:
        from howdah.deploy import users  # Not at the top: `howdah status` needs no gRPC.

        users.wait_until_writable(self.config)

    def _share_of_machine(self) -> dict[str, int]:
        machine, nodes = measure_machine(), self.config[LOCAL_NODES]
        shares = {
            NODE_MEMORY_MB: machine.container_memory_mb // nodes,
            NODE_CORES: max(1, machine.cores // nodes),
        }
        return {
            setting.key: share for setting, share in shares.items() if setting not in self.config
        }

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        setup.make_home(self.config.home)
        with (self.config.home / ".lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _resized(config: Config, nodes: int | None) -> Config:
    had = config[LOCAL_NODES]
    nodes = (had or 1) if nodes is None else nodes
    if not 1 <= nodes <= NODES_MAX:
        raise ConfigError(f"one machine runs from 1 to {NODES_MAX} nodes, not {nodes}")
    if nodes < had:
        raise ConfigError(
            f"this cluster has {had} nodes, and dropping to {nodes} could lose the blocks on the "
            "others. For a smaller cluster, set HOWDAH_HOME to a new folder"
        )
    changes = {LOCAL_NODES.key: nodes}
    if REPLICATION not in config or config[REPLICATION] == min(_REPLICAS, had):
        changes[REPLICATION.key] = min(_REPLICAS, nodes)
    return config.override(changes)
