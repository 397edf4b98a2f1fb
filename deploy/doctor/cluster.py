"""Examines every machine of a cluster, and asks the masters what they see."""

import time
from collections.abc import Iterator
from sysconfig import get_python_version

from howdah.client import FileSystem, failover
from howdah.client.hdfs.admin import Admin
from howdah.client.yarn.client import YarnClient
from howdah.common.config import Config
from howdah.common.errors import EXPECTED, ConfigError, HowdahError, Unauthenticated, describe
from howdah.common.members import is_highly_available
from howdah.common.security.credentials import KEYS_FILE
from howdah.common.settings.cluster import LOCAL_NODES, RETRY_PATIENCE_S
from howdah.common.settings.deploy import HOST_PYTHON, HOSTS
from howdah.deploy.doctor import Finding, machine
from howdah.deploy.fleet.hosts import Host, listed_hosts
from howdah.deploy.fleet.release import release_name
from howdah.deploy.fleet.remote import ask, try_each
from howdah.deploy.local import LocalDaemons
from howdah.proto.hdfs_pb2 import DatanodeInfo
from howdah.proto.resourcemanager_pb2 import NodeReport

_CLOCK_SKEW_S_MAX = 30.0


def diagnose(config: Config) -> Iterator[tuple[str, Finding]]:
    """Each finding, with where it was made."""
    if not config.has_cluster:
        raise ConfigError(f"there is no cluster in {config.home}; `howdah up` makes one")
    if config[HOSTS] and not (config.home / KEYS_FILE).exists():
        raise ConfigError(f"nothing has been deployed from {config.home}; run `howdah deploy`")
    own = LocalDaemons(config.home).all() if config[LOCAL_NODES] else []
    here = list(machine.examine(config, own))
    yield from (("this machine", finding) for finding in here)
    if config[HOSTS]:
        hosts, release = listed_hosts(config), release_name()
        results = try_each(hosts, lambda host: _examine_host(host, release))
        for host, findings in zip(hosts, results, strict=True):
            if isinstance(findings, HowdahError):
                problem = str(findings).removeprefix(f"{host.name}: ")
                findings = [
                    Finding("host", problem, "check that it is on, and can be logged in to")
                ]
            yield from ((host.name, finding) for finding in findings)
    # Otherwise the masters would only keep us waiting, to say the same.
    if not any(finding.kind in ("reachability", "trust") for finding in here):
        impatient = config.override({RETRY_PATIENCE_S.key: 0})
        yield from (("the cluster", finding) for finding in _ask_masters(impatient))


def check_clock(theirs_s: float, asked_s: float, answered_s: float) -> Iterator[Finding]:
    """Their clock was read at some time between the asking and the answer."""
    skew_s = theirs_s - min(max(theirs_s, asked_s), answered_s)
    if abs(skew_s) > _CLOCK_SKEW_S_MAX:
        problem = f"its clock is {abs(skew_s):.0f} s {'ahead' if skew_s > 0 else 'behind'}"
        yield Finding("clock", problem, "run NTP on every machine: tokens expire by the clock")


def check_python(theirs: str) -> Iterator[Finding]:
    if theirs != (ours := get_python_version()):
        yield Finding(
            "version",
            f"it has Python {theirs}, so it cannot run Python jobs that you submit from {ours}",
            f"install Howdah here on Python {theirs}; or set {HOST_PYTHON.key} to python{ours}, "
            "and run `howdah deploy` and `howdah deploy restart`",
        )


def _examine_host(host: Host, release: str) -> list[Finding]:
    asked_s = time.time()
    reply = ask(host, "examine", roles=host.roles, release=release)
    findings = [Finding(*fields) for fields in reply["findings"]]
    if "nodemanager" in host.roles:
        findings += check_python(reply["python"])
    return [*findings, *check_clock(reply["time_s"], asked_s, time.time())]


def _ask_masters(config: Config) -> Iterator[Finding]:
    for check in (_check_pairs, _check_storage, _check_nodes):
        try:
            yield from check(config)
        except Unauthenticated as error:
            yield Finding("token", str(error), "the owner runs `howdah token issue USER`")
            return
        except EXPECTED as error:
            yield Finding("master", describe(error), "see that master's log")


def _check_pairs(config: Config) -> Iterator[Finding]:
    for role in failover.ROLES if is_highly_available(config) else ():
        for member in failover.all_standings(config, role):
            if member.trouble:
                problem = f"{member.name} cannot take over: {member.trouble}"
                yield Finding("failover", problem, "check its link to etcd, and etcd's quorum")


def _check_storage(config: Config) -> Iterator[Finding]:
    with FileSystem(config=config) as files:
        health, nodes = Admin(files).health(), Admin(files).datanodes()
    if health.safe_mode:
        remedy = "start the DataNodes, or run `hdfs dfsadmin -safemode leave`"
        yield Finding("storage", f"the NameNode is in safe mode: {health.safe_mode}", remedy)
    if missing := health.stats.missing_blocks:
        remedy = "bring back the DataNodes that are down; `hdfs fsck /` names the files"
        yield Finding("storage", f"{missing} blocks have no good replica", remedy)
    for node in nodes:
        name = f"the DataNode of {node.id.host_name}"
        if node.admin_state == DatanodeInfo.NORMAL and node.liveness != DatanodeInfo.LIVE:
            remedy = "start it, or check its link to the NameNode"
            yield Finding("storage", f"{name} is silent", remedy)
        if node.failed_volumes:
            remedy = "replace what its log names, and restart it"
            yield Finding("disk", f"{name} has lost {node.failed_volumes} of its disks", remedy)


def _check_nodes(config: Config) -> Iterator[Finding]:
    with YarnClient(config) as yarn:
        reports = yarn.nodes()
    for report in reports:
        name = f"the NodeManager of {report.node.name}"
        if report.state == NodeReport.LOST:
            remedy = "start it, or check its link to the ResourceManager"
            yield Finding("jobs", f"{name} is silent", remedy)
        elif report.state == NodeReport.UNHEALTHY:
            yield Finding(
                "disk", f"{name} is unhealthy: {report.problem}", "free or mend that disk"
            )
