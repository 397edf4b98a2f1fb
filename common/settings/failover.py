"""High availability"""

from howdah.common.settings import kinds

ETCD_ADDRESSES = kinds.texts(
    "howdah.ha.etcd",
    [],
    "The `host:port` of each etcd member; naming any turns high availability on. "
    "A member also takes the two ports after its own.",
)
MEMBER = kinds.integer(
    "howdah.ha.member",
    0,
    "This daemon's place in its role's list of addresses, from 1. "
    "0 means the one entry that has this machine's advertised host.",
)
HADOOP_ADDRESSES = kinds.texts(
    "dfs.namenode.rpc-address",
    [],
    "Where each NameNode of a pair takes calls from Hadoop's own clients, in the order of "
    "`dfs.namenode.grpc-address`. A single NameNode uses the address in `fs.defaultFS`.",
)
LEASE_S = kinds.integer(
    "howdah.ha.lease-seconds",
    2,
    "How long an active may be silent before the standby takes over and clients look elsewhere.",
    minimum=2,
    maximum=600,
)
TAIL_BYTES_MAX = kinds.size(
    "howdah.ha.tail-size",
    "32m",
    "How much of a journal gathers in etcd before the standby takes a checkpoint and trims it. "
    "At twice this, the active does.",
    minimum=4096,
)
ETCD_QUOTA_BYTES = kinds.size(
    "howdah.ha.etcd.quota", "2g", "The most that an etcd member may store.", minimum=1024 * 1024
)
