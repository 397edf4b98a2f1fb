"""Messages for one long-polling peer, kept until it says that it has them."""

from collections import deque

from howdah.common.errors import InvalidRequest


class Mailbox[T]:
    __slots__ = ("_seen", "_topic", "_unseen", "_woken", "session")

    def __init__(self, session: int, topic: str, woken: set[str]) -> None:
        self.session = session
        self._topic = topic
        self._woken = woken
        self._seen = 0
        self._unseen: deque[T] = deque()

    def post(self, item: T) -> None:
        self._unseen.append(item)
        self._woken.add(self._topic)

    def close(self) -> None:
        """Wakes the poll, which finds its session gone."""
        self._woken.add(self._topic)

    def after(self, seen: int) -> deque[T]:
        """What follows the first `seen` messages, which are forgotten."""
        if seen == self._seen:
            return self._unseen
        if seen < self._seen:
            return deque()  # A poll that its caller has given up on.
        if seen > self._seen + len(self._unseen):
            raise InvalidRequest(f"this session has not delivered {seen} messages")
        for _ in range(seen - self._seen):
            self._unseen.popleft()
        self._seen = seen
        return self._unseen


def node_topic(name: str) -> str:
    return f"node {name}"


def master_topic(application: str) -> str:
    return f"master {application}"


def report_topic(application: str) -> str:
    return f"report {application}"


RECOVERY_TOPIC = "recovery"
