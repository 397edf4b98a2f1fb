"""What a role tells the shell about itself."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from google.protobuf.descriptor import ServiceDescriptor

from howdah.common.journal.journal import Journal
from howdah.common.journal.survey import Survey

type Services = Mapping[ServiceDescriptor, object]


class Master(Protocol):
    """A role's state in memory. It follows, then leads at most once, and then is thrown away."""

    def follow(self) -> Services:
        """The handlers of a standby. Calls to any other service are sent to the active."""

    def replay(self, records: Sequence[bytes]) -> None: ...

    def lead(self, journal: Journal, epoch: int) -> Services:
        """The handlers of the active, which await `journal.synced()` before they reply."""

    async def run(self) -> None:
        """The active's own work, until cancelled."""

    def wants_checkpoint(self) -> bool:
        """Asked of a standby, which otherwise takes one only to keep etcd small."""

    def image(self) -> tuple[int, list[bytes]]:
        """A checkpoint: its txid and its chunks."""

    def checkpointed(self, txid: int) -> None:
        """The newest checkpoint in this member's folders, whoever made it, is of this record."""


class Post(NamedTuple):
    title: str  # As errors name it: "NameNode".
    journal: str  # Its name in etcd.
    addresses: Sequence[str]  # Of every member.
    folders: Sequence[Path]
    services: Sequence[ServiceDescriptor]
    load: Callable[[Survey], Master]
