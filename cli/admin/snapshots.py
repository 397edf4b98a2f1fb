"""`hdfs lsSnapshottableDir`, `hdfs lsSnapshot` and `hdfs snapshotDiff`."""

import posixpath

from howdah.cli.admin.parsing import Parser, connect
from howdah.cli.fs.formatting import local_minute, mode_letters
from howdah.client.hdfs.status import FileStatus
from howdah.common.fs_paths import SNAPSHOTS_NAME
from howdah.proto.hdfs_pb2 import SnapshottableDirectory


def list_folders(argv: list[str]) -> int:
    about = "Lists your folders that allow snapshots, with how many each has and may have."
    config, _ = Parser("hdfs lsSnapshottableDir", about).read(argv)
    with connect(config) as admin:
        for folder in admin.snapshottable_folders():
            path = snapshottable_path(folder)
            counts = folder.snapshot_count, folder.snapshot_quota
            print(_details(admin.fs.stat(path)), *counts, path)
    return 0


def snapshottable_path(folder: SnapshottableDirectory) -> str:
    return posixpath.join(b"/", folder.parent_path, folder.status.name).decode()


def list_snapshots(argv: list[str]) -> int:
    parser = Parser("hdfs lsSnapshot", "Lists a folder's snapshots.")
    parser.add_argument("folder")
    config, options = parser.read(argv)
    with connect(config) as admin:
        for snapshot in admin.fs.scandir(posixpath.join(options.folder, SNAPSHOTS_NAME)):
            print(_details(snapshot), snapshot.path)
    return 0


def _details(status: FileStatus) -> str:
    modified = local_minute(status.modified_ms)
    return f"d{mode_letters(status.mode)} 0 {status.owner} {status.group} 0 {modified}"


def diff(argv: list[str]) -> int:
    about = "Lists what was created (+), deleted (-), modified (M) and renamed (R)."
    parser = Parser("hdfs snapshotDiff", about)
    parser.add_argument("folder")
    for name in ("earlier", "later"):
        parser.add_argument(name, type=_snapshot_name, help="a snapshot, or . for now")
    config, options = parser.read(argv)
    with connect(config) as admin:
        report = admin.snapshot_diff(options.folder, options.earlier, options.later)
    earlier, later = (
        f"snapshot {name}" if name else "current directory"
        for name in (options.earlier, options.later)
    )
    print(f"Difference between {earlier} and {later} under directory {report.snapshot_root}:")
    for entry in report.entries:
        target = f" -> {_relative(entry.target_path)}" if entry.label == "R" else ""
        print(f"{entry.label}\t{_relative(entry.path)}{target}")
    print()
    return 0


def _snapshot_name(typed: str) -> str:
    return "" if typed == "." else typed.lstrip("/").removeprefix(f"{SNAPSHOTS_NAME}/")


def _relative(path: bytes) -> str:
    return f"./{path.decode()}" if path else "."
