"""`hdfs fsck`. It exits with 1 if any block cannot be read."""

import posixpath
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import cast

from howdah.cli.admin.parsing import Parser, connect
from howdah.cli.admin.reports import address
from howdah.cli.admin.snapshots import snapshottable_path
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.files import Reader
from howdah.client.hdfs.filesystem import FileSystem
from howdah.common.errors import InvalidRequest
from howdah.common.fs_paths import SNAPSHOTS_NAME
from howdah.proto import namenode_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeInfo

_LOST_AND_FOUND = "/lost+found"
_STATES = {
    DatanodeInfo.NORMAL: "LIVE",
    DatanodeInfo.DECOMMISSION_INPROGRESS: "DECOMMISSIONING",
    DatanodeInfo.DECOMMISSIONED: "DECOMMISSIONED",
    DatanodeInfo.ENTERING_MAINTENANCE: "ENTERING MAINTENANCE",
    DatanodeInfo.IN_MAINTENANCE: "IN MAINTENANCE",
}


def main(argv: list[str]) -> int:
    config, options = _parser().read(argv)
    totals: Counter[str] = Counter()
    lost = []
    with connect(config) as admin:
        path = admin.fs.absolute(options.path)
        if options.blockId:
            return _print_blocks(admin, path, options)
        all_files = options.files or options.openforwrite
        for page in _pages(admin, path, all_files, with_snapshots=options.includeSnapshots):
            totals.update({key.name: n for key, n in page.ListFields() if isinstance(n, int)})
            lost += [file for file in page.files if any(map(_is_lost, file.blocks))]
            for file in [] if options.list_corruptfileblocks else page.files:
                _print_file(file, options)
        if options.list_corruptfileblocks:
            _print_lost(path, lost)
        else:
            _print_summary(admin, path, totals, is_corrupt=bool(lost))
        _repair(admin, lost, options)
    return int(bool(lost))


def _parser() -> Parser:
    parser = Parser("hdfs fsck", "Reports missing, corrupt and under-replicated blocks.")
    parser.add_argument("path", nargs="?", default="/")
    parser.flag("-files", "print every file")
    parser.flag("-blocks", "with -files, print each block")
    parser.flag("-locations", "with -blocks, print the DataNodes of each")
    parser.flag("-racks", "with -blocks, print their racks too")
    parser.flag("-replicaDetails", "with -blocks, print each DataNode and its state")
    parser.flag("-includeSnapshots", "also check the snapshots of the folders under the path")
    parser.add_argument(
        "-blockId",
        type=block_ids,
        metavar="blk_ID",
        help="find these blocks, by a walk of the path",
    )
    parser.flag("-openforwrite", "print the files that are being written")
    parser.flag("-list-corruptfileblocks", "print only the unreadable blocks and their files")
    parser.flag("-move", f"copy what can be read of damaged files to {_LOST_AND_FOUND}")
    parser.flag("-delete", "delete damaged files for good")
    parser.flag("-showprogress", "accepted, and has no effect")
    return parser


def block_ids(typed: str) -> set[int]:
    """argparse names it in its message. A block may be followed by its stamp."""
    return {int(name.removeprefix("blk_").partition("_")[0]) for name in typed.split()}


def _pages(
    admin: Admin, path: str, all_files: bool, *, with_snapshots: bool
) -> Iterator[pb.FsckResponse]:
    yield from admin.fsck(path, all_files=all_files)
    for root in map(snapshottable_path, admin.snapshottable_folders() if with_snapshots else []):
        if posixpath.commonpath([path, root]) == path:
            yield from admin.fsck(posixpath.join(root, SNAPSHOTS_NAME), all_files=all_files)


def _print_blocks(admin: Admin, path: str, options: Namespace) -> int:
    unseen = set(options.blockId)
    pages = _pages(admin, path, True, with_snapshots=True)
    for file in chain.from_iterable(page.files for page in pages):
        for block in file.blocks:
            if block.block.block_id in unseen:
                unseen.remove(block.block.block_id)
                print(f"Block Id: blk_{block.block.block_id}\nBlock belongs to: {file.path}")
                print(f"No. of Expected Replica: {file.replication}")
                print(f"No. of live Replica: {block.live_replicas}")
                print(f"No. of corrupted Replica: {block.corrupt_replicas}")
                for node in block.locations:
                    place = node.id.host_name + node.location
                    print(f"Block replica on datanode/rack: {place} is {_STATES[node.admin_state]}")
        if not unseen:
            return 0
    print(*(f"Block blk_{block_id} does not exist" for block_id in sorted(unseen)), sep="\n")
    return 1


def _is_lost(block: pb.BlockHealth) -> bool:
    return not block.locations and not block.being_written


def _name(block: pb.BlockHealth) -> str:
    return f"{block.block.pool_id}:blk_{block.block.block_id}_{block.block.generation_stamp}"


def _problems(file: pb.FileHealth) -> list[str]:
    problems = []
    for block in file.blocks:
        if _is_lost(block):
            kind = "CORRUPT" if block.corrupt_replicas else "MISSING"
            problems.append(f"{kind} block {_name(block)} of {block.block.num_bytes} B.")
        elif block.live_replicas < file.replication and not block.being_written:
            problems.append(
                f"Under replicated {_name(block)}. Target Replicas is {file.replication} "
                f"but found {block.live_replicas} live replica(s)."
            )
        elif block.misplaced:
            problems.append(f"Replica placement policy is violated for {_name(block)}.")
    return problems


def _print_file(file: pb.FileHealth, options: Namespace) -> None:
    problems = _problems(file)
    if options.files or (options.openforwrite and file.open):
        print(
            f"{file.path} {file.length} bytes, replicated: replication={file.replication}, "
            f"{len(file.blocks)} block(s){', OPENFORWRITE' * file.open}:{'  OK' * (not problems)}"
        )
    for problem in problems:
        print(f"{file.path}: {problem}")
    for number, block in enumerate(file.blocks if options.files and options.blocks else []):
        size = block.block.num_bytes
        line = f"{number}. {_name(block)} len={size} Live_repl={block.live_replicas}"
        places = ", ".join(_place(node, options) for node in block.locations)
        shows_places = options.locations or options.racks or options.replicaDetails
        print(f"{line}  [{places}]" if shows_places else line)


def _place(node: DatanodeInfo, options: Namespace) -> str:
    rack = f"{node.location}/" if options.racks else ""
    state = f"({_STATES[node.admin_state]})" if options.replicaDetails else ""
    return rack + address(node) + state


def _print_lost(path: str, files: list[pb.FileHealth]) -> None:
    if files:
        print(f"The list of corrupt blocks under path '{path}' are:")
    for file in files:
        for block in filter(_is_lost, file.blocks):
            print(f"blk_{block.block.block_id}\t{file.path}")
    print(f"The filesystem under path '{path}' has {len(files)} CORRUPT files")


def _print_summary(admin: Admin, path: str, totals: Counter[str], *, is_corrupt: bool) -> None:
    health, blocks = admin.health(), totals["block_count"]
    status = "CORRUPT" if is_corrupt else "HEALTHY"

    def share(key: str) -> str:
        return f"{totals[key]} ({100 * totals[key] / (blocks or 1):.1f} %)"

    print(f"""
Status: {status}
 Number of data-nodes:\t{health.live_nodes}
 Total dirs:\t\t\t{totals["folder_count"]}

Replicated Blocks:
 Total size:\t{totals["total_bytes"]} B
 Total files:\t{totals["file_count"]} (Files currently being written: {totals["open_file_count"]})
 Total blocks (validated):\t{blocks}
 Over-replicated blocks:\t{share("over_replicated_blocks")}
 Under-replicated blocks:\t{share("under_replicated_blocks")}
 Mis-replicated blocks:\t\t{share("misplaced_blocks")}
 Default replication factor:\t{health.default_replication}
 Average block replication:\t{totals["replica_count"] / (blocks or 1):.1f}
 Missing blocks:\t\t{totals["missing_blocks"]}
 Corrupt blocks:\t\t{totals["corrupt_blocks"]}

The filesystem under path '{path}' is {status}""")


def _repair(admin: Admin, files: list[pb.FileHealth], options: Namespace) -> None:
    if files and (options.move or options.delete) and (reason := admin.health().safe_mode):
        raise InvalidRequest(f"nothing was changed, as blocks may yet be reported: {reason}")
    for file in files:
        if SNAPSHOTS_NAME in file.path.split("/"):
            continue  # Only the deletion of its snapshot changes it.
        if options.move:
            _salvage(admin.fs, file)
            print(f"Copied the readable blocks of {file.path} to {_LOST_AND_FOUND}{file.path}")
        if options.delete:
            admin.fs.delete(file.path)
            print(f"Deleted {file.path}")


def _salvage(fs: FileSystem, file: pb.FileHealth) -> None:
    """Each readable block becomes a file named for its offset, in a private folder."""
    folder, offset = _LOST_AND_FOUND + file.path, 0
    fs.mkdirs(folder, permission=0o700)
    with cast(Reader, fs.open(file.path, "rb")) as source:
        for block in file.blocks:
            if not _is_lost(block):
                fs.write_bytes(f"{folder}/{offset}", source.pread(block.block.num_bytes, offset))
            offset += block.block.num_bytes
