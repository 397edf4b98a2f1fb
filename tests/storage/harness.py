"""A cluster as these tests see it: files, the replicas on each node's disk, and writers to kill."""

import subprocess
import sys
from contextlib import contextmanager

from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.blocks.locations import Locations
from howdah.testing.cluster import wait_until

MIB = 1024 * 1024
SETTINGS = {
    "dfs.blocksize": "4m",
    "dfs.heartbeat.interval": "200ms",
    "dfs.namenode.stale.datanode.interval": "3s",
    "dfs.namenode.dead.datanode.interval": "5s",
    "dfs.namenode.lease-soft-limit-sec": "2s",
}

_WRITER = """
import sys
from howdah.client import FileSystem

file = FileSystem().open(sys.argv[1], "wb")
for line in sys.stdin:
    action, _, text = line.strip().partition(" ")
    try:
        file.write(text.encode())
        getattr(file, action)()
        print("done", flush=True)
    except OSError as error:
        print("failed:", error, flush=True)
"""


class Storage:
    def __init__(self, cluster):
        self.cluster = cluster
        self.fs = cluster.filesystem()
        self.admin = Admin(self.fs)
        self.admin.wait_out_of_safe_mode(60)

    def datanode(self, name):
        return self.cluster.daemon("datanode", name)

    def block(self, path, offset=0):
        return Locations(self.fs.session.links, path).block_at(offset)[0]

    def holders(self, path, offset=0):
        """The nodes that the NameNode sends readers to."""
        return [node.id.host_name for node in self.block(path, offset).locations]

    def pipeline(self, file):
        """The nodes of an open file's last block, in the order that its packets pass them."""
        return [node.id.host_name for node in file._blocks._sender._nodes]

    def replicas(self, block_id):
        """The block's data file on each node that has one."""
        return {
            daemon.node: path
            for daemon in self.cluster.daemons("datanode")
            for path in daemon.folder.rglob(f"blk_{block_id}")
        }

    def replicas_of(self, path, offset=0):
        return self.replicas(self.block(path, offset).block.block_id)

    def data_files(self, node):
        return [p for p in self.datanode(node).folder.rglob("blk_*") if not p.suffix]

    def wait_until_healed(self, path, data, replication=3):
        """Until each block has just that many replicas, each with the right bytes."""
        block_size = self.fs.stat(path).block_size
        for offset in range(0, len(data), block_size):
            expected = [data[offset : offset + block_size]] * replication

            def is_healed(offset=offset, expected=expected):
                replicas, holders = self.replicas_of(path, offset), self.holders(path, offset)
                try:
                    return [replicas[node].read_bytes() for node in holders] == expected
                except KeyError, FileNotFoundError:
                    return False

            wait_until(is_healed, f"{replication} good replicas of {path} at {offset}")

    @contextmanager
    def writer_process(self, path):
        """Yields the process, and a function that has it write some text and call a method."""
        with subprocess.Popen(
            [sys.executable, "-c", _WRITER, path],
            env=self.cluster.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def tell(action, text=""):
                print(action, text, file=process.stdin, flush=True)
                return process.stdout.readline().strip()

            try:
                yield process, tell
            finally:
                process.kill()
