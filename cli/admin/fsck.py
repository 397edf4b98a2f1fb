"""`hdfs fsck`. It exits with 1 if any block cannot be read."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from typing import cast

from howdah.cli.admin.parsing import Parser, connect
from howdah.cli.admin.reports import address
from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.files import Reader
from howdah.client.hdfs.filesystem import FileSystem
from howdah.common.errors import InvalidRequest
from howdah.proto import namenode_pb2 as pb

_LOST_AND_FOUND = "/lost+found"


def main(argv: list[str]) -> int:
    config, options = _parser().read(argv)
    totals: Counter[str] = Counter()
    lost = []
    with connect(config) as admin:
        path = admin.fs.absolute(options.path)
        for page in admin.fsck(path, all_files=options.files or options.openforwrite):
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
    parser.flag("-openforwrite", "print the files that are being written")
    parser.flag("-list-corruptfileblocks", "print only the unreadable blocks and their files")
    parser.flag("-move", f"copy what can be read of damaged files to {_LOST_AND_FOUND}")
    parser.flag("-delete", "delete damaged files for good")
    parser.flag("-showprogress", "accepted, and has no effect")
    return parser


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
        places = [f"{node.location}/" * options.racks + address(node) for node in block.locations]
        print(f"{line}  [{', '.join(places)}]" if options.locations or options.racks else line)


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
