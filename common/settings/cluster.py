"""Addresses, identity and trust"""

from howdah.common.settings import kinds

DEFAULT_FS = kinds.text(
    "fs.defaultFS",
    "hdfs://127.0.0.1:8020",
    "The file system's URI.",
    old_names=["fs.default.name"],
)
NAMENODE_ADDRESS = kinds.addresses(
    "dfs.namenode.grpc-address",
    "127.0.0.1:8021",
    "Where the NameNode of `fs.defaultFS` takes gRPC calls; for a pair, both addresses.",
)
RESOURCEMANAGER_ADDRESS = kinds.addresses(
    "yarn.resourcemanager.address",
    "127.0.0.1:8032",
    "Where the ResourceManager takes gRPC calls; for a pair, both addresses.",
)
BIND_HOST = kinds.text(
    "howdah.bind-host",
    "127.0.0.1",
    "The address that this machine's daemons and containers listen on. "
    "Any but loopback needs `howdah.tls.enabled`.",
)
ADVERTISED_HOST = kinds.text(
    "howdah.advertised-host",
    "",
    "The address at which others reach this machine. Empty means `howdah.bind-host`.",
)
NODE_NAME = kinds.text(
    "howdah.node.name",
    "",
    "This node's name; empty means the host name. A task is local to a block when its "
    "NodeManager and the DataNode have the same name.",
)
NODE_RACK = kinds.text("howdah.node.rack", "/default-rack", "This node's rack.")
LOCAL_NODES = kinds.integer(
    "howdah.local.nodes", 0, "How many nodes `howdah up` runs on this machine. It sets this."
)

TLS_ENABLED = kinds.flag(
    "howdah.tls.enabled", False, "Run every link over TLS, on the cluster's own CA."
)
SUPERUSER = kinds.text(
    "howdah.superuser",
    "",
    "The cluster's owner, whom no permission stops. `howdah up` sets it to whoever ran it first.",
)
USER_GROUPS = kinds.mapping(
    "howdah.groups", {}, "The members of each group, as in `analysts: [ana, bo]`."
)
TOKEN_LIFETIME_S = kinds.duration(
    "howdah.token.lifetime", "7d", "How long a token lasts, unless it is issued for another time."
)

CONNECT_PATIENCE_S = kinds.duration(
    "howdah.rpc.connect-patience",
    "0s",
    "How long a client keeps trying a daemon that has never answered it.",
)
RETRY_PATIENCE_S = kinds.duration(
    "howdah.rpc.retry-patience",
    "60s",
    "How long a client keeps trying a daemon that has answered it before, as across a restart.",
)
LOG_LEVEL = kinds.choice(
    "howdah.log.level",
    "INFO",
    "How much the daemons log.",
    among=["DEBUG", "INFO", "WARNING", "ERROR"],
)
