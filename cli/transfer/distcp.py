"""`hadoop distcp`"""

import sys
from argparse import ArgumentParser

from howdah.cli.transfer.running import Transfer
from howdah.common.config import parse_definitions
from howdah.mapreduce.inputs import variant
from howdah.transfer.distcp import CopyList, DistCp, delete_extras, find_roots


def main(argv: list[str]) -> int:
    parser = _parser()
    options = parser.parse_intermixed_args(argv)
    merges = options.existing != "skip"
    if options.delete and not merges:
        parser.error("-delete needs -update or -overwrite")
    if options.maps is not None and options.maps < 1:
        parser.error("-m must be at least 1")
    transfer = Transfer(parse_definitions(options.definitions), local=options.local)
    with transfer.file_systems() as file_systems:
        roots = find_roots(options.sources, options.target, file_systems, merges=merges)
        job = variant(
            DistCp,
            input_format=CopyList(roots, options.maps),
            existing=options.existing,
            compares_checksums=not options.skipcrccheck,
        )
        code = transfer.run(job, [], None, name="distcp")
        if options.delete and not code:
            print(f"Deleted from the target: {delete_extras(roots, file_systems)}", file=sys.stderr)
    return code


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        "hadoop distcp",
        description="Copies files in parallel, and checks each.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("sources", metavar="SOURCE", nargs="+", help="paths, globs, or URLs such as s3://bucket/x")
    add("target", metavar="TARGET")
    existing = parser.add_mutually_exclusive_group()
    for name, about in [("update", "that differ"), ("overwrite", "that exist")]:
        existing.add_argument(
            f"-{name}",
            dest="existing",
            action="store_const",
            const=name,
            help=f"replace files {about}",
        )
    parser.set_defaults(existing="skip")
    add("-delete", action="store_true", help="then delete what the source lacks")
    add("-skipcrccheck", action="store_true", help="in an update, compare sizes alone")
    add("-m", dest="maps", type=int, metavar="N", help="the most copies at once")
    add("-local", action="store_true", help="run on this machine's files and cores")
    add(
        "-D", dest="definitions", action="append", default=[], metavar="KEY=VALUE", help="a setting"
    )
    return parser
