"""Every shell command: where its code is, what it takes, and its help.

A command's options are read from its usage line, so the two cannot disagree.
"""

import sys
from typing import NamedTuple

ANY = sys.maxsize


class Command(NamedTuple):
    function: str  # `module.function` in this package, imported only when it runs.
    usage: str
    arguments_min: int
    arguments_max: int
    about: str
    options: tuple[str, ...] = ()  # One line of help each.


_FORCE = "-f  replace a file that exists"
_PRESERVE = "-p  keep times, owner and mode"
_DIRECT = "-d  write under the final name from the start"
_THREADS = (
    "-t  copy this many large files at once; small files always go in batches",
    "-q  accepted, and has no effect",
)
_THREAD_USAGE = "[-t <thread count>] [-q <thread pool queue size>]"
_HUMAN = "-h  print sizes as 1.5 G"
_RECURSIVE = "-R  also everything under each folder"
_LAZY = "-l  keep one replica"

_PUT = Command(
    "copying.put",
    f"[-f] [-p] [-l] [-d] {_THREAD_USAGE} <localsrc> ... <dst>",
    1,
    ANY,
    "Copies local files and folders in. A source of - is standard input. "
    "A file gets its name only once it is whole.",
    (_FORCE, _PRESERVE, _LAZY, _DIRECT, *_THREADS),
)
_GET = Command(
    "copying.get",
    f"[-f] [-p] [-crc] [-ignoreCrc] {_THREAD_USAGE} <src> ... <localdst>",
    1,
    ANY,
    "Copies files and folders to the local disk.",
    (
        _FORCE,
        _PRESERVE,
        "-crc  also write each file's checksums, as .NAME.crc",
        "-ignoreCrc  copy bytes that fail their checksum",
        *_THREADS,
    ),
)

COMMANDS = {
    "appendToFile": Command(
        "copying.append_to_file",
        "[-n] <localsrc> ... <dst>",
        2,
        ANY,
        "Appends local files, or - for standard input, to a file, which it creates if need be.",
        ("-n  start a new block",),
    ),
    "cat": Command(
        "display.cat",
        "[-ignoreCrc] <src> ...",
        1,
        ANY,
        "Prints files.",
        ("-ignoreCrc  print bytes that fail their checksum",),
    ),
    "checksum": Command(
        "display.checksum",
        "[-v] <src> ...",
        1,
        ANY,
        "Prints the checksum that Hadoop gives for the same bytes and block size.",
        ("-v  also print the block size",),
    ),
    "chgrp": Command(
        "permissions.chgrp", "[-R] GROUP PATH...", 2, ANY, "Changes the group.", (_RECURSIVE,)
    ),
    "chmod": Command(
        "permissions.chmod",
        "[-R] <MODE[,MODE]... | OCTALMODE> PATH...",
        2,
        ANY,
        "Changes the mode, given as 750, 1777 or u+x,go-w. The letters are r, w, x, X and t.",
        (_RECURSIVE,),
    ),
    "chown": Command(
        "permissions.chown",
        "[-R] [OWNER][:[GROUP]] PATH...",
        2,
        ANY,
        "Changes the owner, the group or both.",
        (_RECURSIVE,),
    ),
    "concat": Command(
        "editing.concat",
        "<target path> <src path> <src path> ...",
        2,
        ANY,
        "Moves the blocks of files in one folder to the end of the target, and removes the files.",
    ),
    "copyFromLocal": _PUT,
    "copyToLocal": _GET,
    "count": Command(
        "sizes.count",
        "[-q] [-h] [-v] [-t [<storage type>]] [-u] [-x] [-e] [-s] <path> ...",
        1,
        ANY,
        "Counts folders, files and bytes.",
        (
            "-q  also print the quotas and what is left of them",
            _HUMAN,
            "-v  print a header",
            "-t  quotas by storage type, which Howdah does not have",
            "-u  print only the quotas",
            "-x  leave out what only snapshots hold",
            "-e  print the erasure coding policy, always Replicated",
            "-s  also print what only snapshots hold",
        ),
    ),
    "cp": Command(
        "copying.cp",
        f"[-f] [-p | -p[topax]] [-d] {_THREAD_USAGE} <src> ... <dst>",
        2,
        ANY,
        "Copies files and folders. Several sources need a folder as their destination.",
        (_FORCE, f"{_PRESERVE}; or some of them, as in -pt, -po, -pp", _DIRECT, *_THREADS),
    ),
    "createSnapshot": Command(
        "snapshots.create",
        "<snapshotDir> [<snapshotName>]",
        1,
        2,
        "Freezes a folder as DIR/.snapshot/NAME, once `hdfs dfsadmin -allowSnapshot` allows it.",
    ),
    "deleteSnapshot": Command(
        "snapshots.delete", "<snapshotDir> <snapshotName>", 2, 2, "Deletes a snapshot."
    ),
    "df": Command(
        "sizes.df", "[-h] [<path> ...]", 0, ANY, "Prints the size and free space.", (_HUMAN,)
    ),
    "du": Command(
        "sizes.du",
        "[-s] [-h] [-v] [-x] <path> ...",
        0,
        ANY,
        "Prints the size of each entry, and the space that all its replicas take.",
        (
            "-s  one total for each path",
            _HUMAN,
            "-v  print a header",
            "-x  leave out what only snapshots hold",
        ),
    ),
    "expunge": Command(
        "removing.expunge",
        "[-immediate] [-fs <path>]",
        0,
        0,
        "Deletes what has been in your trash for longer than fs.trash.interval.",
        ("-immediate  delete all of it", "-fs  the file system"),
    ),
    "find": Command(
        "finding.find",
        "<path> ... <expression> ...",
        0,
        ANY,
        "Prints the paths that pass every test. Tests may be joined by -a and put in ( ).",
        (
            "-name PATTERN  the name matches this glob",
            "-iname PATTERN  the same, in either case",
            "-print  print the path",
            "-print0  print it with a NUL in place of the newline",
        ),
    ),
    "get": _GET,
    "getmerge": Command(
        "copying.getmerge",
        "[-nl] [-skip-empty-file] <src> <localdst>",
        2,
        ANY,
        "Joins files, and the files directly in folders, into one local file.",
        ("-nl  add a newline after each", "-skip-empty-file  but not after an empty one"),
    ),
    "head": Command("display.head", "<file>", 1, 1, "Prints the first kilobyte."),
    "help": Command("helping.show_help", "[cmd ...]", 0, ANY, "Explains commands."),
    "ls": Command(
        "listing.ls",
        "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [-e] [<path> ...]",
        0,
        ANY,
        "Lists mode, replicas, owner, group, size, time and path. The default is your home folder.",
        (
            "-C  print only the paths",
            "-d  list a folder itself",
            _HUMAN,
            "-q  print ? for control characters, as it always does on a terminal",
            _RECURSIVE,
            "-t  newest first",
            "-S  largest first",
            "-r  reverse the order",
            "-u  use the time of last access",
            "-e  print the erasure coding policy, always Replicated",
        ),
    ),
    "mkdir": Command(
        "editing.mkdir",
        "[-p] <path> ...",
        1,
        ANY,
        "Makes folders.",
        ("-p  make the parents too, and accept a folder that exists",),
    ),
    "moveFromLocal": Command(
        "copying.move_from_local",
        "[-f] [-p] [-l] [-d] <localsrc> ... <dst>",
        1,
        ANY,
        "As -put, and deletes each source once its copy is safe.",
        (_FORCE, _PRESERVE, _LAZY, _DIRECT),
    ),
    "moveToLocal": Command(
        "copying.move_to_local",
        "<src> <localdst>",
        2,
        ANY,
        "As -get, and deletes each source once its copy is safe.",
    ),
    "mv": Command(
        "editing.mv",
        "<src> ... <dst>",
        2,
        ANY,
        "Renames, or moves into a folder. It never replaces a file.",
    ),
    "put": _PUT,
    "renameSnapshot": Command(
        "snapshots.rename", "<snapshotDir> <oldName> <newName>", 3, 3, "Renames a snapshot."
    ),
    "rm": Command(
        "removing.rm",
        "[-f] [-r|-R] [-skipTrash] [-safely] <src> ...",
        1,
        ANY,
        "Moves files to your trash, or deletes them if the trash is off.",
        (
            "-f  a missing path is no error",
            "-r  folders too, with all that they hold",
            "-skipTrash  delete for good",
            "-safely  ask before deleting many files for good",
        ),
    ),
    "rmdir": Command(
        "removing.rmdir", "[--ignore-fail-on-non-empty] <dir> ...", 1, ANY, "Deletes empty folders."
    ),
    "setrep": Command(
        "editing.setrep",
        "[-R] [-w] <rep> <path> ...",
        2,
        ANY,
        "Sets the number of replicas of files, and of all files under folders.",
        ("-w  wait until every block has that many", "-R  accepted, and has no effect"),
    ),
    "stat": Command(
        "listing.stat",
        "[-R] [format] <path> ...",
        1,
        ANY,
        "Prints facts about paths in a format, by default %y.",
        (
            "%n %F  name, type",
            "%b %o %r  size, block size, replicas",
            "%u %g  owner, group",
            "%a %A  mode in octal, in letters",
            "%y %Y  modified, in UTC, in milliseconds",
            "%x %X  accessed, likewise",
            _RECURSIVE,
        ),
    ),
    "tail": Command(
        "display.tail",
        "[-f] [-s <sleep interval>] <file>",
        1,
        1,
        "Prints the last kilobyte.",
        ("-f  go on printing what is added", "-s  the milliseconds between looks; 1000"),
    ),
    "test": Command(
        "listing.test",
        "[-d|-e|-f|-s|-w|-r|-z] <path>",
        1,
        1,
        "Exits with 0 if the test holds, else with 1.",
        (
            "-e  it exists",
            "-d  it is a folder",
            "-f  it is a file",
            "-s  it is not empty",
            "-z  it is empty",
            "-r  you may read it",
            "-w  you may write it",
        ),
    ),
    "text": Command(
        "display.text",
        "[-ignoreCrc] <src> ...",
        1,
        ANY,
        "Prints files as text, decompressing them where need be.",
        ("-ignoreCrc  read bytes that fail their checksum",),
    ),
    "touch": Command(
        "editing.touch",
        "[-a] [-m] [-t <yyyyMMdd:HHmmss>] [-c] <path> ...",
        1,
        ANY,
        "Sets the times of files to now, and creates those that are missing.",
        (
            "-a  only the time of access",
            "-m  only the time of modification",
            "-t  use this local time",
            "-c  create nothing",
        ),
    ),
    "touchz": Command("editing.touchz", "<path> ...", 1, ANY, "Creates empty files."),
    "truncate": Command(
        "editing.truncate",
        "[-w] <length> <path> ...",
        2,
        ANY,
        "Cuts files to a length in bytes.",
        ("-w  wait until the last block is cut",),
    ),
    "usage": Command("helping.show_usage", "[cmd ...]", 0, ANY, "Prints the usage of commands."),
}

#: Hadoop 1's spellings.
DEPRECATED = {"dus": ["du", "-s"], "lsr": ["ls", "-R"], "rmr": ["rm", "-r"]}

#: Commands of features that Howdah lacks.
UNSUPPORTED = {
    "getfacl": "ACLs",
    "setfacl": "ACLs",
    "getfattr": "extended attributes",
    "setfattr": "extended attributes",
}
