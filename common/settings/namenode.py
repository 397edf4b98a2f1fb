"""The NameNode"""

from howdah.common.fs_paths import REPLICATION_MAX
from howdah.common.settings import kinds

REPLICATION = kinds.integer(
    "dfs.replication", 3, "How many replicas a new file gets.", minimum=1, maximum=REPLICATION_MAX
)
BLOCK_SIZE = kinds.size(
    "dfs.blocksize",
    "128m",
    "The block size of a new file: a multiple of 512.",
    minimum=512,
    old_names=["dfs.block.size"],
)
BLOCK_SIZE_MIN = kinds.size(
    "dfs.namenode.fs-limits.min-block-size", "1m", "The smallest block size that a file may have."
)
FILE_BLOCKS_MAX = kinds.integer(
    "dfs.namenode.fs-limits.max-blocks-per-file", 10_000, "The most blocks in one file.", minimum=1
)
FOLDER_ENTRIES_MAX = kinds.integer(
    "dfs.namenode.fs-limits.max-directory-items",
    1024 * 1024,
    "The most entries in one folder.",
    minimum=1,
)
SUPERGROUP = kinds.text(
    "dfs.permissions.superusergroup",
    "supergroup",
    "The group of a new file system's root, which new files inherit. It gives no privilege.",
)
TRASH_INTERVAL_S = kinds.duration(
    "fs.trash.interval",
    "1d",
    "How long the trash keeps what the shell removes. 0 turns the trash off.",
    bare_unit="m",
)
TRASH_CHECKPOINT_INTERVAL_S = kinds.duration(
    "fs.trash.checkpoint.interval",
    "1h",
    "How often the trash is emptied of what has expired. 0, or anything longer than "
    "`fs.trash.interval`, means that interval.",
    bare_unit="m",
)

NAME_FOLDERS = kinds.texts(
    "dfs.namenode.name.dir",
    [],
    "The folders that each hold a copy of the image and the edit log; put them on different "
    "disks. Empty means `name` in the daemon's folder.",
)
CHECKPOINT_FOLDERS = kinds.texts(
    "dfs.namenode.checkpoint.dir",
    [],
    "Where the SecondaryNameNode keeps its copy. Empty means `name` in that daemon's folder.",
)
CHECKPOINT_PERIOD_S = kinds.duration(
    "dfs.namenode.checkpoint.period", "1h", "The longest that an edit waits for a checkpoint."
)
CHECKPOINT_EDITS = kinds.integer(
    "dfs.namenode.checkpoint.txns",
    250_000,
    "How many edits bring on a checkpoint before its time.",
    minimum=1,
)
FOLLOW_INTERVAL_S = kinds.duration(
    "dfs.namenode.checkpoint.check.period",
    "3s",
    "How often the SecondaryNameNode copies new edits, and sees whether a checkpoint is due.",
)
AUDIT_LOG = kinds.choice(
    "dfs.namenode.audit-log",
    "all",
    "Which calls go to `audit.log` in the NameNode's folder.",
    among=["all", "changes", "none"],
)

HEARTBEAT_INTERVAL_S = kinds.duration(
    "dfs.heartbeat.interval", "3s", "How often a DataNode shows that it is alive."
)
STALE_AFTER_S = kinds.duration(
    "dfs.namenode.stale.datanode.interval",
    "9s",
    "After this much silence, readers and writers avoid a DataNode.",
    bare_unit="ms",
)
DEAD_AFTER_S = kinds.duration(
    "dfs.namenode.dead.datanode.interval",
    "60s",
    "After this much silence, a DataNode's blocks are copied to others.",
)
COPIES_PER_NODE_MAX = kinds.integer(
    "dfs.namenode.replication.max-streams",
    4,
    "How many full blocks a DataNode sends at once for repair. Small blocks count as 1/16 of one.",
    minimum=1,
)
COPY_TIMEOUT_S = kinds.duration(
    "dfs.namenode.reconstruction.pending.timeout-sec",
    "5m",
    "How long a copy of a block may take before another is ordered.",
)
BALANCER_BYTES_PER_S = kinds.size(
    "dfs.datanode.balance.bandwidthPerSec",
    "100m",
    "How many bytes a second each DataNode sends for the balancer.",
    minimum=1,
)
EXCLUDE_FILE = kinds.text(
    "dfs.hosts.exclude",
    "",
    "A file that names the DataNodes to decommission, one a line. "
    "`hdfs dfsadmin -refreshNodes` reads it.",
)
MAINTENANCE_S = kinds.duration(
    "dfs.namenode.maintenance.duration",
    "1h",
    "How long a DataNode stays in maintenance, unless the command gives a time.",
)
SAFE_MODE_THRESHOLD = kinds.number(
    "dfs.namenode.safemode.threshold-pct",
    0.999,
    "The share of blocks that must have a replica before a started NameNode takes changes.",
    maximum=1,
)
LEASE_SOFT_LIMIT_S = kinds.duration(
    "dfs.namenode.lease-soft-limit-sec",
    "30s",
    "After this much silence from a writer, another client may take its file.",
)
LEASE_HARD_LIMIT_S = kinds.duration(
    "dfs.namenode.lease-hard-limit-sec",
    "20m",
    "After this much silence from a writer, the NameNode closes its files.",
)
