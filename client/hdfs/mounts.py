"""The mount table: a session with each name service, and which of them a path belongs to."""

import errno
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import ExitStack

from howdah.client.hdfs.session import Session
from howdah.common.config import Config
from howdah.common.errors import os_error
from howdah.common.federation import mount_table, name_services
from howdah.common.security.credentials import Credentials
from howdah.common.settings.federation import MAIN


class Mounts:
    """Paths are absolute. Without federation there are no `points`, and all is the main one's."""

    def __init__(self, config: Config, credentials: Credentials) -> None:
        services = name_services(config)
        self.sessions = {it.name: Session(it.config, credentials) for it in services}
        self.main = self.sessions[MAIN]
        self.points = mount_table(config)

    def point_of(self, path: str) -> str:
        """The mount point that holds the path, or "/"."""
        top = "/" + path.split("/", 2)[1]
        return top if top in self.points else "/"

    def name_of(self, path: str) -> str:
        return self.points.get(self.point_of(path), MAIN) if self.points else MAIN

    def session_of(self, path: str) -> Session:
        return self.sessions[self.name_of(path)]

    def sessions_under(self, path: str) -> list[Session]:
        """Every name service has a root of its own, and only the root spans several."""
        return list(self.sessions.values()) if path == "/" else [self.session_of(path)]

    def removable(self, path: str) -> str:
        if path in self.points:
            problem = "it is a mount point, so it cannot be removed or renamed; its entries can"
            raise os_error(errno.EBUSY, path, problem)
        return path

    def movable(self, source: str, target: str) -> tuple[str, str]:
        """The same two paths, if one NameNode can move the first to the second."""
        if self.points:
            here, there = (self.name_of(self.removable(path)) for path in (source, target))
            if here != there:
                problem = (
                    f"cannot be renamed across mounts: it is in the name service {here}, and "
                    f"{target} is in {there}. Copy it, then remove it"
                )
                raise os_error(errno.EXDEV, source, problem)
        return source, target

    def spread[A, B](
        self,
        run: Callable[[Session, list[A]], Iterable[B]],
        items: list[A],
        path_of: Callable[[A], str] = str,
    ) -> Iterable[B]:
        """Makes a bulk call on each name service, and gives the results in the items' order."""
        if not self.points:
            return run(self.main, items)
        names = [self.name_of(path_of(item)) for item in items]
        shares = defaultdict(list)
        for name, item in zip(names, items, strict=True):
            shares[name].append(item)
        results = {name: iter(run(self.sessions[name], share)) for name, share in shares.items()}
        return [next(results[name]) for name in names]

    def close(self) -> None:
        with ExitStack() as closing:
            for session in self.sessions.values():
                closing.callback(session.close)
