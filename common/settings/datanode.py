"""DataNodes and block transfer"""

from howdah.common.settings import kinds

DATA_DIRS = kinds.texts(
    "dfs.datanode.data.dir",
    [],
    "A folder for replicas on each disk. Empty means `blocks` in the daemon's own folder.",
    old_names=["dfs.data.dir"],
)
RESERVED_BYTES = kinds.size(
    "dfs.datanode.du.reserved", "64m", "Space on each disk that replicas leave free."
)
CAPACITY_BYTES = kinds.size(
    "howdah.datanode.disk-capacity", "0", "The most that replicas take of each disk; 0 is no limit."
)
PORT = kinds.port("howdah.datanode.port", 0, "The port for block transfer; 0 takes any free one.")
ADVERTISED_PORT = kinds.port(
    "howdah.datanode.advertised-port",
    0,
    "The port at which others reach this DataNode, if it is forwarded. 0 means its own.",
)
TRANSFER_THREADS_MAX = kinds.integer(
    "dfs.datanode.max.transfer.threads",
    4096,
    "Connections that a DataNode serves at once. Others wait.",
    minimum=4,
)
COPY_BYTES_PER_S = kinds.size(
    "dfs.datanode.data.transfer.bandwidthPerSec",
    "200m",
    "Bytes a second that a DataNode sends to repair under-replicated blocks; 0 is no limit.",
)
SCAN_BYTES_PER_S = kinds.size(
    "dfs.block.scanner.volume.bytes.per.second",
    "4m",
    "How fast the scanner reads each disk; 0 turns it off.",
)
SCAN_PERIOD_S = kinds.duration(
    "dfs.datanode.scan.period.hours",
    "21d",
    "How often the scanner verifies each replica.",
    bare_unit="h",
)
BLOCK_REPORT_INTERVAL_S = kinds.duration(
    "dfs.blockreport.intervalMsec",
    "6h",
    "How often a DataNode lists all its replicas for the NameNode.",
    bare_unit="ms",
)
SOCKET_TIMEOUT_S = kinds.duration(
    "dfs.client.socket-timeout",
    "60s",
    "How long either end of a block transfer waits for the other.",
    bare_unit="ms",
)
CHECKSUM_COMBINE_MODE = kinds.choice(
    "dfs.checksum.combine.mode",
    "MD5MD5CRC",
    "What `-checksum` gives. COMPOSITE_CRC is the same whatever the block size.",
    among=["MD5MD5CRC", "COMPOSITE_CRC"],
)
