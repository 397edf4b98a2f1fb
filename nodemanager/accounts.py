"""Which Unix account runs a user's containers: the one place that decides it."""

from __future__ import annotations

from howdah.common.errors import AccessDenied


class Accounts:
    """Every container runs as the NodeManager's own account.

    That account can read the cluster's keys, so only the cluster's owner is admitted.
    """

    can_switch = False

    def __init__(self, owner: str) -> None:
        self._owner = owner

    def admit(self, user: str) -> None:
        if user != self._owner:
            raise AccessDenied(
                f"this node runs containers under the cluster's own account, "
                f"so it takes the applications of {self._owner} and not those of {user}"
            )
