"""NodeManager and logs"""

from howdah.common.settings import kinds

NODE_MEMORY_MB = kinds.integer(
    "yarn.nodemanager.resource.memory-mb",
    -1,
    "The memory that this node offers to containers. "
    "-1 means 80% of the machine's, or of the NodeManager's cgroup's.",
    minimum=-1,
)
NODE_CORES = kinds.integer(
    "yarn.nodemanager.resource.cpu-vcores",
    -1,
    "The cores that this node offers to containers. -1 means all that the NodeManager may use.",
    minimum=-1,
)
PORT = kinds.port("yarn.nodemanager.port", 0, "Where it serves live logs. 0 means any free port.")
SHUFFLE_PORT = kinds.port(
    "mapreduce.shuffle.port", 0, "Where it serves applications' outputs. 0 means any free port."
)
SHUFFLE_CONNECTIONS_MAX = kinds.integer(
    "mapreduce.shuffle.max.connections",
    256,
    "How many fetches it serves at once. Others wait.",
    minimum=1,
)

UID_FIRST = kinds.integer(
    "howdah.nodemanager.accounts.first-uid",
    70_000,
    "Where the uids begin that a root NodeManager gives to users' containers, one for each user. "
    "Nothing else on the machine may use the range.",
    minimum=1000,
    maximum=2**31,
)
UID_COUNT = kinds.integer(
    "howdah.nodemanager.accounts.count", 30_000, "How long that range is.", maximum=2**30
)

PRELOAD = kinds.texts(
    "howdah.nodemanager.preload",
    ["howdah.mapreduce.preload", "howdah.transfer.preload"],
    "Modules that are imported once, in the process that containers are forked from. "
    "They must start no thread and open no gRPC channel.",
)
ENVIRONMENT_KEPT = kinds.texts(
    "yarn.nodemanager.env-whitelist",
    ["PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "PYTHONPATH", "LD_LIBRARY_PATH", "JAVA_HOME"],
    "The NodeManager's environment variables that containers inherit.",
)
STOP_GRACE_S = kinds.duration(
    "yarn.nodemanager.sleep-delay-before-sigkill.ms",
    "250ms",
    "How long a container that is being stopped has between SIGTERM and SIGKILL.",
    bare_unit="ms",
)
MEMORY_CHECK_ENABLED = kinds.flag(
    "yarn.nodemanager.pmem-check-enabled",
    True,
    "Stop a container whose processes hold more memory than it was granted.",
)
MEMORY_CHECK_INTERVAL_S = kinds.duration(
    "yarn.nodemanager.container-monitor.interval-ms",
    "250ms",
    "How often running containers' memory is measured.",
    bare_unit="ms",
)

LOCAL_DIRS = kinds.texts(
    "yarn.nodemanager.local-dirs",
    ["local"],
    "Folders for containers' files, outputs and the cache, one on each disk. "
    "A relative one is in the NodeManager's folder; an absolute one gets a folder for each node.",
)
LOG_DIR = kinds.text(
    "yarn.nodemanager.log-dirs", "userlogs", "The one folder for containers' logs, likewise."
)
DISK_CHECK_INTERVAL_S = kinds.duration(
    "yarn.nodemanager.disk-health-checker.interval-ms",
    "30s",
    "How often those folders are checked.",
    bare_unit="ms",
)
DISK_FREE_MB_MIN = kinds.integer(
    "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb",
    256,
    "A disk with less free space than this takes no new application.",
)
CACHE_MB = kinds.integer(
    "yarn.nodemanager.localizer.cache.target-size-mb",
    10240,
    "Past this size, cached files that no container uses are deleted, oldest use first.",
)
RESOURCE_BYTES_MAX = kinds.size(
    "howdah.nodemanager.localizer.max-size",
    "20g",
    "The largest file, folder or unpacked archive that a container may ask for.",
)

CONTAINER_LOG_BYTES_MAX = kinds.size(
    "yarn.nodemanager.container-log-monitor.dir-size-limit-bytes",
    "1g",
    "A container whose logs grow past this is stopped, before it fills the disk.",
)
GATHER_LOGS = kinds.flag(
    "yarn.log-aggregation-enable",
    True,
    "Move an application's logs into the file system when it ends.",
)
GATHERED_LOGS_DIR = kinds.text(
    "yarn.nodemanager.remote-app-log-dir", "/app-logs", "Where in the file system they go."
)
GATHERED_LOG_BYTES_MAX = kinds.size(
    "howdah.log-aggregation.max-file-size", "64m", "Of a longer log, only the end is gathered."
)
GATHERED_LOGS_RETAINED_S = kinds.duration(
    "yarn.log-aggregation.retain-seconds", "7d", "How long gathered logs are kept."
)
LOCAL_LOGS_RETAINED_S = kinds.duration(
    "yarn.nodemanager.log.retain-seconds",
    "3h",
    "How long a node keeps an ended application's logs, if they are not or cannot be gathered.",
)
