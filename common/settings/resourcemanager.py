"""The ResourceManager and its scheduler"""

from howdah.common.settings import kinds

SCHEDULER = kinds.choice(
    "yarn.scheduler.policy",
    "capacity",
    "How the cluster is shared. docs/yarn.md describes the three policies.",
    among=["capacity", "fair", "fifo"],
)
QUEUES = kinds.mapping(
    "yarn.scheduler.queues",
    {},
    "The queues under `root`, by name; see docs/yarn.md. Empty means one, `default`, open to all.",
)
MASTER_SHARE_MAX = kinds.number(
    "yarn.scheduler.capacity.maximum-am-resource-percent",
    0.25,
    "The fraction of a queue's memory, and of the cluster's, that ApplicationMasters may hold, "
    "under any policy. A queue can always run one.",
    maximum=1,
)
APPLICATIONS_MAX = kinds.integer(
    "yarn.scheduler.capacity.maximum-applications",
    10_000,
    "How many applications may run or wait at once, under any policy.",
    minimum=1,
)
PRIORITY_MAX = kinds.integer(
    "yarn.cluster.max-application-priority",
    100,
    "An application that asks for a higher priority gets this one. "
    "`yarn rmadmin -refreshQueues` applies a change to later requests.",
)
LOCALITY_DELAY_S = kinds.duration(
    "yarn.scheduler.locality-delay",
    "500ms",
    "How long containers wait for their preferred nodes, and then again for their racks. "
    "A small application that has the cluster to itself does not wait.",
)
PREEMPTION_ENABLED = kinds.flag(
    "yarn.resourcemanager.scheduler.monitor.enable",
    True,
    "Take containers from queues over their share for queues that wait under theirs.",
    old_names=["yarn.scheduler.fair.preemption"],
)
PREEMPTION_GRACE_S = kinds.duration(
    "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill",
    "15s",
    "How long a container may go on after its ApplicationMaster was warned of preemption.",
    bare_unit="ms",
)
NODE_EXPIRY_S = kinds.duration(
    "yarn.nm.liveness-monitor.expiry-interval-ms",
    "15s",
    "How long a node may be silent before its containers are given up for lost.",
    bare_unit="ms",
)
MASTER_EXPIRY_S = kinds.duration(
    "yarn.am.liveness-monitor.expiry-interval-ms",
    "60s",
    "How long a registered ApplicationMaster may be silent before it is replaced.",
    bare_unit="ms",
)
ATTEMPTS_MAX = kinds.integer(
    "yarn.resourcemanager.am.max-attempts",
    2,
    "How many failures of its ApplicationMaster end an application. "
    "One that is preempted or lost with its node has not failed.",
    minimum=1,
    maximum=20,
)
COMPLETED_APPLICATIONS_MAX = kinds.integer(
    "yarn.resourcemanager.max-completed-applications",
    1000,
    "How many ended applications the ResourceManager remembers.",
    minimum=1,
)
LAUNCH_RETAINED_S = kinds.duration(
    "howdah.resourcemanager.launch-retention",
    "1m",
    "How long the journal keeps what an ended application was launched with, which may hold "
    "secrets. Each MB of the journal's checkpoint adds up to a second.",
)
EXCLUDED_NODES = kinds.texts(
    "yarn.resourcemanager.nodes.exclude",
    [],
    "The names of nodes to decommission. `yarn rmadmin -refreshNodes` applies a change.",
)
JOURNAL_FOLDERS = kinds.texts(
    "yarn.resourcemanager.journal.dirs",
    [],
    "Folders that each hold a copy of the journal. Empty means `journal` in the daemon's folder.",
)
