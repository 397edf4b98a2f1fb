"""What `hdfs dfsadmin` prints about the cluster, under Hadoop's labels."""

import time
from argparse import Namespace
from collections.abc import Callable
from itertools import groupby

from howdah.cli.fs.formatting import human_size
from howdah.client.hdfs.admin import Admin
from howdah.common.addresses import join_address
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeInfo as Node

#: By the flag of `-report` that selects it: a heading, and who belongs under it.
NODE_GROUPS: dict[str, tuple[str, Callable[[Node], bool]]] = {
    "live": ("Live", lambda node: node.liveness != Node.DEAD),
    "dead": ("Dead", lambda node: node.liveness == Node.DEAD),
    "decommissioning": (
        "Decommissioning",
        lambda node: node.admin_state == Node.DECOMMISSION_INPROGRESS,
    ),
    "enteringmaintenance": (
        "Entering maintenance",
        lambda node: node.admin_state == Node.ENTERING_MAINTENANCE,
    ),
    "inmaintenance": ("In maintenance", lambda node: node.admin_state == Node.IN_MAINTENANCE),
}
_ADMIN_STATES = {
    Node.NORMAL: "Normal",
    Node.DECOMMISSION_INPROGRESS: "Decommission in progress",
    Node.DECOMMISSIONED: "Decommissioned",
    Node.ENTERING_MAINTENANCE: "Entering maintenance",
    Node.IN_MAINTENANCE: "In maintenance",
}


def address(node: Node) -> str:
    return join_address(node.id.ip_addr, node.id.xfer_port)


def report(admin: Admin, options: Namespace) -> None:
    health, nodes = admin.health(), admin.datanodes()
    if health.safe_mode:
        print(f"Safe mode is ON\n{health.safe_mode}")
    print(_totals(health.stats))
    chosen = [group for group in NODE_GROUPS if getattr(options, group)]
    for group in chosen or NODE_GROUPS:
        heading, belongs = NODE_GROUPS[group]
        members = sorted(filter(belongs, nodes), key=lambda node: node.id.host_name)
        if members or chosen:
            print(f"{heading} datanodes ({len(members)}):\n")
            print(*map(_describe, members), sep="\n")


def _totals(stats: pb.FsStats) -> str:
    present = stats.used + stats.remaining
    return f"""\
Configured Capacity: {_size(stats.capacity)}
Present Capacity: {_size(present)}
DFS Remaining: {_size(stats.remaining)}
DFS Used: {_size(stats.used)}
DFS Used%: {stats.used / (present or 1):.2%}
Replicated Blocks:
\tUnder replicated blocks: {stats.under_replicated}
\tBlocks with corrupt replicas: {stats.corrupt_blocks}
\tMissing blocks: {stats.missing_blocks}
\tMissing blocks (with replication factor 1): {stats.missing_replication_one_blocks}
\tPending deletion blocks: {stats.pending_deletion_blocks}
\tUnknown replicas: {stats.unknown_replicas}

{"-" * 49}"""


def _describe(node: Node) -> str:
    contact = time.localtime(node.last_update_ms / 1000)
    return f"""\
Name: {address(node)} ({node.id.host_name})
Hostname: {node.id.host_name}
Rack: {node.location}
Decommission Status : {_ADMIN_STATES[node.admin_state]}
Configured Capacity: {_size(node.capacity)}
DFS Used: {_size(node.dfs_used)}
Non DFS Used: {_size(node.non_dfs_used)}
DFS Remaining: {_size(node.remaining)}
DFS Used%: {node.dfs_used / (node.capacity or 1):.2%}
DFS Remaining%: {node.remaining / (node.capacity or 1):.2%}
Failed Volumes: {node.failed_volumes}
Xceivers: {node.xceiver_count}
Last contact: {time.strftime("%a %b %d %H:%M:%S %Z %Y", contact)}
Num of Blocks: {node.num_blocks}
"""


def _size(size: int) -> str:
    return f"{size} ({human_size(size, 'B', decimals=2)})"


def topology(admin: Admin, options: Namespace) -> None:
    nodes = sorted(admin.datanodes(), key=lambda node: (node.location, node.id.host_name))
    for rack, members in groupby(nodes, lambda node: node.location):
        print(f"Rack: {rack}")
        for node in members:
            state = _ADMIN_STATES[node.admin_state].replace("Normal", "In Service")
            print(f"   {address(node)} ({node.id.host_name}) {state}")
        print()


def open_files(admin: Admin, options: Namespace) -> None:
    print(f"{'Client Host':20}\t{'Client Name':20}\tOpen File Path")
    for file in admin.open_files(options.path):
        print(f"{file.client_machine:20}\t{file.client_name:20}\t{file.path}")
