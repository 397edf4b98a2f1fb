"""The `hdfs` command."""

from functools import partial

from howdah.cli.dispatch import VERSION, dispatch, prepare_process
from howdah.cli.running import run_command

SUBCOMMANDS = {
    "dfs": ("fs.shell:main", "work with files"),
    "dfsadmin": ("admin.dfsadmin:main", "reports, safe mode, quotas, snapshots and DataNodes"),
    "haadmin": ("admin.haadmin:main", "show and change which NameNode is active"),
    "fsck": ("admin.fsck:main", "check the health of files"),
    "balancer": ("admin.balancer:main", "even out the DataNodes' disks"),
    "getconf": ("admin.getconf:main", "print settings"),
    "lsSnapshottableDir": ("admin.snapshots:list_folders", "list the folders that allow snapshots"),
    "lsSnapshot": ("admin.snapshots:list_snapshots", "list a folder's snapshots"),
    "snapshotDiff": ("admin.snapshots:diff", "list what changed between two snapshots"),
    "oiv": ("admin.offline:dump_image", "print an image as JSON"),
    "oev": ("admin.offline:dump_edits", "print an edit log as JSON"),
    "namenode": ("admin.offline:repair", "recover a damaged journal, or restore a checkpoint"),
    "debug": ("admin.debug:main", "close a file whose writer is gone"),
    "ec": ("admin.absent:erasure_coding", "not in Howdah yet"),
    "storagepolicies": ("admin.absent:storage_policies", "not in Howdah yet"),
    "version": VERSION,
}

run = partial(dispatch, "hdfs", SUBCOMMANDS, note="Commands on files follow `dfs`: hdfs dfs -ls")


def main() -> None:
    prepare_process()
    run_command("hdfs", run)
