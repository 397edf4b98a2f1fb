"""All that the ResourceManager knows, and what it has yet to journal and to announce."""

import math
import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from howdah.common.config import Config
from howdah.common.errors import NotFound
from howdah.common.settings import resourcemanager as settings
from howdah.common.settings.cluster import SUPERUSER, TOKEN_LIFETIME_S
from howdah.common.yarn import parse_application_id
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn
from howdah.proto.resourcemanager_journal_pb2 import (
    NodeRecord,
    Record,
    StandingRecord,
    SubmissionRecord,
)
from howdah.resourcemanager.core.mailbox import Mailbox, report_topic
from howdah.resourcemanager.scheduler.config import SchedulerConfig
from howdah.resourcemanager.scheduler.ledger import Ledger
from howdah.resourcemanager.scheduler.model import Container, Node, Shape, Tenant

#: Given a user and an application.
type IssueToken = Callable[[str, str], str]
#: For an ApplicationMaster. A container stands for its grant, and a status for its end.
type News = Container | yarn.ContainerStatus | pb.Event


MASTER_WANT = 0


@dataclass(eq=False, slots=True)
class Attempt:
    """The one ApplicationMaster that may act for an application."""

    number: int
    deadline: float  # By which it must be heard from.
    mailbox: Mailbox[News] | None = None  # Set once it has registered.
    containers: dict[int, Container] = field(default_factory=dict)  # By want.
    highest_want: int = 0
    #: For each ask, the size of its launch context and its wants, of which some may still wait.
    launches: list[tuple[int, list[int]]] = field(default_factory=list)
    launch_bytes: int = 0  # Their sum.
    containers_made: int = 0
    #: By want, what nodes said had ended. Only from a restart until it registers again.
    ended_unheard: dict[int, yarn.ContainerStatus] | None = None


@dataclass(eq=False, slots=True)
class Application:
    origin: SubmissionRecord
    report: pb.ApplicationReport  # Its standing; use and the like are added when it is asked for.
    tenant: Tenant
    failures: int = 0
    attempt: Attempt | None = None  # None while it waits for one, and once it has ended.
    hosts: dict[Host, None] = field(default_factory=dict)  # Those that hold files of it.
    node_names: set[str] = field(default_factory=set)  # `report.nodes`, for looking up.
    token: str = ""
    renew_at: float = 0
    exit_by: float = math.inf  # For an ApplicationMaster that has called `finish`.
    memory_mb_seconds: float = 0  # Like the next, of containers that have ended.
    vcore_seconds: float = 0

    @property
    def id(self) -> str:
        return self.tenant.id

    @property
    def has_ended(self) -> bool:
        return bool(self.report.final_status)

    def drop_launch(self) -> None:
        self.origin.submission.ClearField("master")
        self.origin = _compacted(self.origin)

    def shrink(self) -> None:
        """For one that is only remembered. An emptied dict keeps its table until it is cleared."""
        self.report, self.token = _compacted(self.report), ""
        self.tenant.containers.clear()

    def standing(self) -> Record:
        standing = StandingRecord(report=self.report, failures=self.failures)
        standing.report.ClearField("master")  # It holds a token, and comes back on registering.
        standing.report.memory_mb_seconds = int(self.memory_mb_seconds)
        standing.report.vcore_seconds = int(self.vcore_seconds)
        return Record(standing=standing)


@dataclass(eq=False, slots=True)
class Host:
    """A NodeManager. Its `node` is the scheduler's view of it."""

    record: NodeRecord
    node: Node
    heard_at: float
    #: Set while it is registered. A container stands for the command to launch it.
    mailbox: Mailbox[Container | pb.Command] | None = None
    condition: pb.NodeCondition = field(default_factory=pb.NodeCondition)
    applications: dict[str, None] = field(default_factory=dict)  # Not yet cleaned up there.
    strays: dict[str, yarn.Container] = field(default_factory=dict)  # Disowned, and being stopped.
    replaced_instance: str = ""
    is_retired: bool = False

    @classmethod
    def of(cls, record: NodeRecord, now: float) -> Host:
        name, rack, capacity = record.node.name, sys.intern(record.node.rack), record.capacity
        node = Node(name, rack, capacity.memory_mb, capacity.vcores, record.switches_accounts)
        return cls(record, node, now)

    @property
    def is_awaited(self) -> bool:
        """It was running when the ResourceManager stopped, and has not registered since."""
        return self.record.state == pb.NodeReport.RUNNING and not self.mailbox

    def send(self, command: Container | pb.Command) -> None:
        if self.mailbox:
            self.mailbox.post(command)


class State:
    def __init__(self, config: Config, issue_token: IssueToken, now: float) -> None:
        self.now = now  # Seconds since 1970, on a clock that never jumps.
        self.issue_token = issue_token
        self.owner = config[SUPERUSER]
        self.node_expiry_s = config[settings.NODE_EXPIRY_S]
        self.master_expiry_s = config[settings.MASTER_EXPIRY_S]
        self.attempts_max = config[settings.ATTEMPTS_MAX]
        self.applications_max = config[settings.APPLICATIONS_MAX]
        self.completed_max = config[settings.COMPLETED_APPLICATIONS_MAX]
        self.token_lifetime_s = config[TOKEN_LIFETIME_S]
        self.excluded = set(config[settings.EXCLUDED_NODES])
        self.ledger = Ledger(SchedulerConfig.read(config))

        self.started_ms = self.now_ms
        self.epoch = 0
        self.applications: dict[str, Application] = {}  # Oldest first.
        self.by_call: dict[tuple[str, bytes], Application] = {}  # By user and submitting call.
        self.active: dict[Tenant, Application] = {}  # Not ended, or still holding a container.
        self.completed: deque[Application] = deque()  # The others, in the order that they went.
        self.launch_bytes = 0  # Of the submissions that have not ended.
        self.launches_dropped = 0  # How many have ended, and so left theirs only in the journal.
        self.containers: dict[str, Container] = {}
        self.hosts: dict[str, Host] = {}
        self.revoked_until_ms: dict[str, int] = {}
        #: Set from a restart until every awaited node has registered or been given up.
        self.is_recovering = False

        self.records: list[Record] = []  # To be synced before any reply or command goes out.
        self.woken: set[str] = set()  # The topics whose long polls have news.
        self._serial = 0

    @property
    def now_ms(self) -> int:
        return int(self.now * 1000)

    def next_serial(self) -> int:
        """For sessions and versions: never the same twice, even across restarts."""
        self._serial += 1
        return (self.started_ms << 20) + self._serial

    def application(self, application_id: str) -> Application:
        if application := self.applications.get(application_id):
            return application
        parse_application_id(application_id)
        raise NotFound(
            f"there is no {application_id}; the ResourceManager remembers those that run "
            f"and the last {self.completed_max} that ended"
        )

    def shape(self, user: str, memory: int, cores: int) -> Shape:
        return Shape(memory, cores, needs_account=user != self.owner)

    def token(self, application: Application) -> str:
        if not application.token:
            application.token = self.issue_token(application.tenant.user, application.id)
            application.renew_at = self.now + self.token_lifetime_s / 3
        return application.token

    def announce(self, application: Application) -> None:
        application.report.version = self.next_serial()
        self.woken.add(report_topic(application.id))

    def save(self, application: Application) -> None:
        self.announce(application)
        self.records.append(application.standing())

    def set_retirement(self, host: Host, retire_ms: int) -> None:
        if retire_ms != host.record.retire_ms:
            host.record.retire_ms = retire_ms
            self.records.append(Record(node=host.record))

    def describe(self, container: Container, into: yarn.Container) -> yarn.Container:
        """Fills a message in place, since these are made by the thousand."""
        want, shape = container.want, container.shape
        into.id = container.id
        into.application = container.tenant.id
        into.attempt = container.attempt
        into.want = want.id
        into.node.CopyFrom(self.hosts[container.node.name].record.node)
        resource = into.resource
        resource.memory_mb, resource.vcores = shape.memory, shape.cores
        into.priority = want.terms.priority
        into.locality = container.locality
        into.started_ms = int(container.started_at * 1000)
        return into


def _compacted[Kept: (SubmissionRecord, pb.ApplicationReport)](message: Kept) -> Kept:
    """Protobuf frees what a message once held only with the whole message."""
    return message.FromString(message.SerializeToString())
