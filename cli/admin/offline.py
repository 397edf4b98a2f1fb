"""`hdfs oiv`, `hdfs oev` and `hdfs namenode`: they work on the NameNode's folders themselves."""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from howdah.cli.admin.parsing import Parser
from howdah.cli.generic import confirm
from howdah.common.config import Config
from howdah.common.durable import exists
from howdah.common.errors import InvalidRequest, not_found
from howdah.common.journal.folders import FolderStore
from howdah.common.journal.survey import Survey
from howdah.common.presence import lock_folder
from howdah.deploy.roles import default_folder
from howdah.namenode import offline


def dump_image(argv: list[str]) -> int:
    about = "Prints an image as JSON lines: a header, then each file and folder."
    return _dump(Parser("hdfs oiv", about), argv, offline.dump_image)


def dump_edits(argv: list[str]) -> int:
    about = "Prints an edit log as JSON lines, one for each edit."
    return _dump(Parser("hdfs oev", about), argv, offline.dump_edits)


def _dump(parser: Parser, argv: list[str], read: Callable[[Path], Iterable[Any]]) -> int:
    parser.add_argument(
        "-i", "--inputFile", type=Path, help="a file or a name folder; by default the NameNode's"
    )
    parser.add_argument("-o", "--outputFile", default="-", help="by default, standard output")
    parser.add_argument("-p", "--processor", type=str.lower, choices=["json"], help="the only one")
    config, options = parser.read(argv)
    source = options.inputFile or _name_folders(config)[0]
    if not source.exists():
        raise not_found(str(source))
    target = options.outputFile
    if target != "-" and Path(target).exists() and Path(target).samefile(source):
        raise InvalidRequest(f"{target} is the input, and would be overwritten")
    with nullcontext(sys.stdout) if target == "-" else open(target, "w", encoding="utf-8") as out:
        for record in read(source):
            print(json.dumps(record, ensure_ascii=False), file=out)
    return 0


def repair(argv: list[str]) -> int:
    parser = Parser(
        "hdfs namenode", "Repairs a stopped NameNode. `howdah daemon namenode` starts one."
    )
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument(
        "-recover",
        nargs="*",
        type=Path,
        metavar="DIR",
        help="say what a damaged journal would lose and, if you agree, drop that. "
        "Name the folders for another journal, such as the ResourceManager's",
    )
    choice.add_argument(
        "-importCheckpoint",
        nargs="?",
        type=Path,
        const=True,
        metavar="DIR",
        help="fill empty name folders from the SecondaryNameNode's",
    )
    choice.add_argument("-format", action="store_true", help="not needed in Howdah")
    parser.flag("-force", "with -recover, do not ask")
    config, options = parser.read(argv)
    if options.format:
        raise InvalidRequest(
            "nothing was changed: a NameNode makes a new file system at its first start, and "
            "never over an old one. Run `howdah up`; to start afresh, give it a new HOWDAH_HOME"
        )
    if options.recover is not None:
        return _recover(options.recover or _name_folders(config), is_agreed=options.force)
    source = options.importCheckpoint
    if source is True:
        source = offline.checkpoint_folders(config, default_folder(config, "secondarynamenode"))[0]
    txid = offline.restore(source, _name_folders(config))
    print(f"Restored the namespace as of transaction {txid}, from {source}")
    return 0


def _recover(folders: list[Path], *, is_agreed: bool) -> int:
    present = [folder for folder in folders if exists(folder) and folder.is_dir()]
    if not present:
        raise not_found(str(folders[0]))
    for folder in present:
        lock_folder(folder)
    survey = Survey(present)
    if not survey.damage:
        print(f"The journal is sound up to record {survey.last_txid}. Nothing was changed.")
        return 0
    print(
        f"Found that {survey.damage}.\n"
        f"Recovery would keep {survey.last_txid} records, and drop every change from record "
        f"{survey.last_txid + 1} on: at least {survey.proven_txid - survey.last_txid}.\n"
        "The files as they are now would stay, as *.before-recovery."
    )
    if not is_agreed and not confirm("Drop them?"):
        print("Nothing was changed.")
        return 1
    FolderStore(present).recover(accept_loss=True)
    print(f"The journal now ends at record {survey.last_txid}.")
    return 0


def _name_folders(config: Config) -> list[Path]:
    return offline.name_folders(config, default_folder(config, "namenode"))
