"""`hdfs dfsadmin`. As in Hadoop, any failure exits with 255."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator

from howdah.cli.admin import reports
from howdah.cli.admin.parsing import Parser, cluster_options, connect
from howdah.cli.generic import GENERIC_HELP, HELP_FLAGS, USAGE_ERROR
from howdah.client.hdfs.admin import NO_QUOTA, Admin
from howdah.client.hdfs.mount_points import make_mount_points
from howdah.common.errors import EXPECTED, InvalidRequest, Unsupported, describe
from howdah.common.settings.kinds import parse_duration, parse_size

Action = Callable[[Admin, Namespace], None]

_NUMBER_MAX = 2**63 - 2  # The one above it means "leave the quota as it is".


def main(argv: list[str]) -> int:
    verbs = _verbs()
    config, words = cluster_options(argv)
    verb, *rest = words or [""]
    if verb in HELP_FLAGS:
        named = [verbs[name] for word in rest if (name := f"-{word.lstrip('-')}") in verbs]
        print("\n".join(parser.format_help() for parser in named) or _overview(verbs))
        return 0
    if verb not in verbs:
        unknown = f"{verb.lstrip('-')}: Unknown command\n" if verb else ""
        print(unknown + _overview(verbs), file=sys.stderr)
        return USAGE_ERROR
    options = verbs[verb].parse_args(rest)
    code = 0
    with connect(config) as admin:
        for folder in _expand(admin, options.folders) if "folders" in options else [""]:
            options.folder = folder
            try:
                options.action(admin, options)
            except BrokenPipeError:
                raise
            except EXPECTED as error:
                print(f"{verb[1:]}: {describe(error)}", file=sys.stderr)
                code = USAGE_ERROR
    return code


def _expand(admin: Admin, patterns: list[str]) -> Iterator[str]:
    """A pattern without a match stands for itself, and so fails as a missing folder."""
    for pattern in patterns:
        yield from [status.path for status in admin.fs.glob(pattern)] or [pattern]


def _overview(verbs: dict[str, Parser]) -> str:
    lines = [f"  {verb:25}{parser.description}" for verb, parser in verbs.items()]
    return "\n".join(["Usage: hdfs dfsadmin -COMMAND [--help] ...", "", *lines, "", GENERIC_HELP])


def _verbs() -> dict[str, Parser]:
    verbs = {}

    def add(verb: str, about: str, action: Action) -> Parser:
        verbs[verb] = Parser(f"hdfs dfsadmin {verb}", about)
        verbs[verb].set_defaults(action=action)
        return verbs[verb]

    _add_namenode_verbs(add)
    _add_folder_verbs(add)
    _add_datanode_verbs(add)
    return verbs


def _add_namenode_verbs(add: Callable[[str, str, Action], Parser]) -> None:
    report = add("-report", "Prints capacity, block health and each DataNode.", reports.report)
    for group in reports.NODE_GROUPS:
        report.flag(f"-{group}", "only these DataNodes")
    add("-printTopology", "Prints the racks and their DataNodes.", reports.topology)
    open_files = add("-listOpenFiles", "Lists the files being written.", reports.open_files)
    open_files.add_argument("-path", default="/", help="only those under it")
    safe_mode = add("-safemode", "Stops or resumes changes, or waits for that.", _safe_mode)
    safe_mode.add_argument("step", choices=["enter", "leave", "get", "wait", "forceExit"])
    add("-saveNamespace", "Writes a checkpoint now.", _save_namespace)
    add("-makeMountPoints", "Makes the folders that the mount table names.", _make_mount_points)
    add("-rollEdits", "Starts a new segment of the edit log.", _roll_edits)


def _add_folder_verbs(add: Callable[[str, str, Action], Parser]) -> None:
    names = add("-setQuota", "Limits the files and folders in a tree, itself included.", _set_quota)
    names.add_argument("names", type=int, metavar="QUOTA")
    space = add("-setSpaceQuota", "Limits the bytes in a tree, all replicas counted.", _set_quota)
    space.add_argument("space", type=size, metavar="QUOTA", help="such as 50g")
    no_names = add("-clrQuota", "Lifts the limit on files and folders.", _clear_quota)
    no_names.set_defaults(kind="names")
    no_space = add("-clrSpaceQuota", "Lifts the limit on bytes.", _clear_quota)
    no_space.set_defaults(kind="space")
    allow = add("-allowSnapshot", "Lets a folder's owner take snapshots.", _allow_snapshots)
    disallow = add("-disallowSnapshot", "Undoes that, once it has none.", _disallow_snapshots)
    for parser in (space, no_space):
        parser.add_argument("-storageType", help="not in Howdah yet")
    for parser in (names, space, no_names, no_space, allow, disallow):
        parser.add_argument("folders", nargs="+", metavar="DIR")


def _add_datanode_verbs(add: Callable[[str, str, Action], Parser]) -> None:
    add("-refreshNodes", "Decommissions the DataNodes in dfs.hosts.exclude.", _refresh_nodes)
    maintain = add("-enterMaintenance", "Lets DataNodes reboot without re-replication.", _maintain)
    maintain.add_argument(
        "-for", dest="duration_s", type=duration, default=0, metavar="TIME", help="such as 2h"
    )
    for parser in (
        maintain,
        add("-exitMaintenance", "Ends their maintenance.", _return_to_service),
        add("-decommission", "Copies DataNodes' blocks away, to retire them.", _decommission),
        add("-recommission", "Puts them back in service.", _return_to_service),
    ):
        parser.add_argument("nodes", nargs="+", metavar="NODE", help="a name, host:port or uuid")
    bandwidth = add("-setBalancerBandwidth", "Limits each DataNode's balancing.", _set_bandwidth)
    bandwidth.add_argument("bytes_per_s", type=size, metavar="RATE", help="such as 100m")
    add("-discardUnknownReplicas", "Deletes replicas that this NameNode never made.", _discard)


# argparse names these two in its message: "invalid size value".
def size(typed: str) -> int:
    if not 0 <= (parsed := parse_size(typed)) <= _NUMBER_MAX:
        raise ValueError(typed)
    return parsed


def duration(typed: str) -> float:
    if (parsed_s := parse_duration(typed)) * 1000 > _NUMBER_MAX:
        raise ValueError(typed)
    return parsed_s


def _safe_mode(admin: Admin, options: Namespace) -> None:
    if options.step == "wait":
        admin.wait_out_of_safe_mode()
    elif options.step != "get":
        admin.set_safe_mode(options.step == "enter")
    print(f"Safe mode is {'ON' if admin.health().safe_mode else 'OFF'}")


def _save_namespace(admin: Admin, options: Namespace) -> None:
    admin.save_namespace()
    print("Save namespace successful")


def _make_mount_points(admin: Admin, options: Namespace) -> None:
    make_mount_points(admin.fs)
    for point, name in admin.fs.mounts.points.items():
        print(f"{point} is in the name service {name}")


def _roll_edits(admin: Admin, options: Namespace) -> None:
    txid = admin.roll_edits()
    print(f"Successfully rolled edit logs.\nNew segment starts at txid {txid}")


def _set_quota(admin: Admin, options: Namespace) -> None:
    kind = "names" if "names" in options else "space"
    quota = getattr(options, kind)
    if not int(kind == "names") <= quota <= _NUMBER_MAX:
        raise InvalidRequest(f"Invalid values for quota : {quota}")
    _change_quota(admin, options, {kind: quota})


def _clear_quota(admin: Admin, options: Namespace) -> None:
    _change_quota(admin, options, {options.kind: NO_QUOTA})


def _change_quota(admin: Admin, options: Namespace, quota: dict[str, int]) -> None:
    if getattr(options, "storageType", None):
        raise Unsupported("Howdah does not have storage types yet")
    try:
        admin.set_quota(options.folder, **quota)
    except FileNotFoundError as error:
        raise InvalidRequest(f"Directory does not exist: {error.filename}") from None


def _allow_snapshots(admin: Admin, options: Namespace) -> None:
    admin.allow_snapshots(options.folder)
    print(f"Allowing snapshot on {options.folder} succeeded")


def _disallow_snapshots(admin: Admin, options: Namespace) -> None:
    admin.disallow_snapshots(options.folder)
    print(f"Disallowing snapshot on {options.folder} succeeded")


def _refresh_nodes(admin: Admin, options: Namespace) -> None:
    admin.refresh_nodes()
    print("Refresh nodes successful")


def _decommission(admin: Admin, options: Namespace) -> None:
    admin.decommission(options.nodes)
    print("Decommissioning; `hdfs dfsadmin -report` shows when it is done")


def _maintain(admin: Admin, options: Namespace) -> None:
    admin.enter_maintenance(options.nodes, options.duration_s)
    print("Entering maintenance; `hdfs dfsadmin -report` shows when they may be stopped")


def _return_to_service(admin: Admin, options: Namespace) -> None:
    admin.return_to_service(options.nodes)
    print("Back in service")


def _set_bandwidth(admin: Admin, options: Namespace) -> None:
    admin.set_balancer_bandwidth(options.bytes_per_s)
    print(f"Balancer bandwidth is set to {options.bytes_per_s}")


def _discard(admin: Admin, options: Namespace) -> None:
    print(f"Discarding {admin.discard_unknown_replicas()} replicas")
