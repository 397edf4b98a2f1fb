"""Asks the members of a pair how they stand, and makes them change places."""

import time
from typing import NamedTuple

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unavailable
from howdah.common.federation import name_services
from howdah.common.members import is_highly_available, member_addresses, member_name
from howdah.common.rpc.channel import Channel
from howdah.common.security.credentials import Credentials
from howdah.common.settings.failover import LEASE_S
from howdah.proto import failover_pb2 as pb

ROLES = {"namenode": "NameNode", "resourcemanager": "ResourceManager"}
_FAILOVER_TIMEOUT_S = 60.0
_POLL_S = 0.05


class Standing(NamedTuple):
    name: str  # nn1, nn2, rm1 or rm2.
    address: str
    state: str  # "active", "standby" or "unreachable".
    trouble: str = ""  # Why it could not take over now.


def standings(config: Config, role: str, credentials: Credentials | None = None) -> list[Standing]:
    return [standing(config, role, name, credentials) for name in _addresses(config, role)]


def all_standings(
    config: Config, role: str, credentials: Credentials | None = None
) -> list[Standing]:
    """Those of further name services too, with names such as logs-nn1."""
    return standings(config, role, credentials) + [
        member._replace(name=f"{service.name}-{member.name}")
        for service in (name_services(config)[1:] if role == "namenode" else [])
        for member in standings(service.config, role, credentials)
    ]


def standing(
    config: Config, role: str, name: str, credentials: Credentials | None = None
) -> Standing:
    """An active says so only once etcd has confirmed it."""
    with _connect(config, role, name, credentials) as member:
        try:
            request = pb.GetStandingRequest()
            reply = member.call(request, pb.Standing, timeout_s=config[LEASE_S], patience_s=0)
        except Unavailable as error:
            return Standing(name, member.address, "unreachable", str(error))
        return Standing(name, member.address, "active" if reply.epoch else "standby", reply.trouble)


def make_active(config: Config, role: str, name: str) -> None:
    """Returns once that member is active. If it is unfit to take over, nothing changes."""
    target = standing(config, role, name)
    if target.trouble:
        raise Unavailable(f"{name} cannot take over: {target.trouble}")
    give_up_at = time.monotonic() + _FAILOVER_TIMEOUT_S
    while target.state != "active":
        if time.monotonic() > give_up_at:
            raise Unavailable(f"{name} has not taken over. {target.trouble}".rstrip())
        for other in standings(config, role):
            if other.state == "active" and other.name != name:
                with _connect(config, role, other.name) as member:
                    member.call(pb.StepDownRequest(), pb.Standing)
        time.sleep(_POLL_S)
        target = standing(config, role, name)


def _addresses(config: Config, role: str) -> dict[str, str]:
    title = ROLES[role]
    if not is_highly_available(config):
        raise InvalidRequest(f"this cluster has a single {title}; `howdah up --ha` makes a pair")
    addresses = enumerate(member_addresses(config, role), 1)
    return {member_name(role, number): address for number, address in addresses}


def _connect(
    config: Config, role: str, name: str, credentials: Credentials | None = None
) -> Channel:
    title, addresses = ROLES[role], _addresses(config, role)
    if name not in addresses:
        raise InvalidRequest(f"there is no {title} called {name!r}, only {', '.join(addresses)}")
    return Channel(title, addresses[name], credentials or Credentials.load(config), config)
