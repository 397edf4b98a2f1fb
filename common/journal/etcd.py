"""The journal's whole use of etcd, so that tests can stand in for it."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from howdah.common.addresses import split_address
from howdah.common.config import Config
from howdah.common.errors import ConfigError, Unavailable
from howdah.common.extras import optional
from howdah.common.security.credentials import ETCD_CA_FILE, ETCD_IDENTITY_FILE
from howdah.common.settings.failover import ETCD_ADDRESSES

etcd3gw = optional("etcd3gw", "ha")
requests = optional("requests", "ha")

_DEFRAGMENT_TIMEOUT_S = 60.0


class EtcdFull(Unavailable):
    """etcd has reached its quota, and takes no new value until room is made."""


class Etcd:
    """Blocks, and is safe to share among threads. Every read is linearizable.

    A request that fails moves on to the next member, so it may have been applied already.
    """

    def __init__(self, config: Config, timeout_s: float, addresses: Sequence[str] = ()) -> None:
        self._config = config
        self._addresses = list(addresses or config[ETCD_ADDRESSES])
        self._members = [self._connect(address, timeout_s) for address in self._addresses]
        self._current = 0

    def scan(self, start: str, end: str, limit: int) -> list[tuple[str, bytes]]:
        """The first keys from `start` up to but not including `end`, with their values."""
        found = self._post("kv/range", {**_range(start, end), "limit": limit}).get("kvs", [])
        return [(b64decode(it["key"]).decode(), b64decode(it.get("value", ""))) for it in found]

    def commit(
        self,
        expected: Mapping[str, bytes | None],
        values: Mapping[str, bytes],
        leases: Mapping[str, int] | None = None,
        cleared: tuple[str, str] | None = None,
    ) -> bool:
        """Clears a range and puts the values, all at once and only if each key is as expected."""
        steps: list[object] = [{"request_delete_range": _range(*cleared)}] if cleared else []
        for key, value in values.items():
            put = {"key": _text(key), "value": _text(value), "lease": (leases or {}).get(key, 0)}
            steps.append({"request_put": put})
        compare = [_comparison(key, value) for key, value in expected.items()]
        return bool(self._post("kv/txn", {"compare": compare, "success": steps}).get("succeeded"))

    def discard(self, start: str, end: str) -> None:
        """Deletes a range, and the old versions of every key. It works when etcd is full."""
        revision = self._post("kv/deleterange", _range(start, end))["header"]["revision"]
        with suppress(Unavailable):  # Another has compacted further, or the next trim will.
            self._post("kv/compaction", {"revision": revision, "physical": True})

    def grant(self, lifetime_s: int) -> int:
        return int(self._post("lease/grant", {"TTL": lifetime_s})["ID"])

    def renew(self, lease: int) -> bool:
        """False once it has expired."""
        reply = self._post("lease/keepalive", {"ID": lease})
        if "result" not in reply:
            raise Unavailable(f"etcd did not renew the lease: {reply}")
        return "TTL" in reply["result"]

    def revoke(self, lease: int) -> None:
        self._post("lease/revoke", {"ID": lease})

    def make_room(self) -> None:
        """Shrinks each member's file to what is in use, and lifts the ban on writes."""
        for address in self._addresses:
            with suppress(Unavailable):
                member = Etcd(self._config, _DEFRAGMENT_TIMEOUT_S, [address])
                member._post("maintenance/defragment", {})
        for alarm in self._post("maintenance/alarm", {"action": "GET"}).get("alarms", []):
            if alarm.get("alarm") == "NOSPACE":
                self._post("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})

    def _connect(self, address: str, timeout_s: float) -> Any:
        ca, identity = (self._config.home / name for name in (ETCD_CA_FILE, ETCD_IDENTITY_FILE))
        if not (ca.exists() and identity.exists()):
            raise ConfigError(
                f"etcd demands a certificate, and {identity.parent} has none: "
                "run `howdah init` where the cluster was set up, and copy that folder here"
            )
        host, port = split_address(address)
        client = etcd3gw.Etcd3Client(
            host, port, "https", str(ca), str(identity), str(identity), timeout_s, "/v3/"
        )
        client.session.trust_env = False  # No proxy, and no other CA.
        return client

    def _post(self, path: str, request: object) -> Any:
        first, reason = self._current, ""
        for step in range(len(self._members)):
            index = (first + step) % len(self._members)
            member = self._members[index]
            try:
                reply = member.post(member.get_url(path), json=request)
            except (etcd3gw.exceptions.Etcd3Exception, requests.RequestException) as error:
                reason = str(getattr(error, "detail_text", None) or error)
                if "database space exceeded" in reason:
                    raise EtcdFull("etcd has reached its quota") from None
            else:
                self._current = index
                return reply
        raise Unavailable(
            f"etcd at {', '.join(self._addresses)} is down or has no quorum ({_gist(reason)})"
        )


def _text(value: str | bytes) -> str:
    return b64encode(value.encode() if isinstance(value, str) else value).decode()


def _range(start: str, end: str) -> dict[str, str]:
    return {"key": _text(start), "range_end": _text(end)}


def _comparison(key: str, value: bytes | None) -> dict[str, object]:
    if value is None:
        return {"key": _text(key), "target": "CREATE", "create_revision": 0}
    return {"key": _text(key), "target": "VALUE", "value": _text(value)}


def _gist(reason: str) -> str:
    """The innermost of the messages that the HTTP libraries nest."""
    return reason.rpartition(": ")[2].strip("'\"()}\n ")
