"""`howdah completion`: the scripts for bash and zsh, and the answers that they ask for."""

import pkgutil
import re
import shlex
from contextlib import suppress
from itertools import islice

from howdah import examples
from howdah.cli import hadoop, hdfs, howdah, mapred, yarn
from howdah.cli.cluster.options import new_parser
from howdah.cli.fs import catalog
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import EXPECTED

_SUBCOMMANDS = {
    "howdah": list(howdah.SUBCOMMANDS),
    "hdfs": list(hdfs.SUBCOMMANDS),
    "hadoop": list(hadoop.SUBCOMMANDS),
    "yarn": list(yarn.SUBCOMMANDS),
    "mapred": list(mapred.SUBCOMMANDS),
}
_ENTRIES_MAX = 10_000

# Names are other users' text: they are quoted, and never expanded.
# With no answer, each falls back on local files.
_SCRIPTS = {
    "bash": r"""_howdah() {
  local line=${COMP_LINE:0:COMP_POINT}
  mapfile -t COMPREPLY < <(howdah completion --line="$line" --replacing="$2" 2>/dev/null)
  if [[ ${COMPREPLY[0]-} == */ ]]; then compopt -o nospace; fi
}
complete -o default -F _howdah howdah hdfs hadoop yarn mapred""",
    "zsh": r"""_howdah() {
  local -a found
  local line="${words[1,CURRENT-1]} $compstate[quote]$PREFIX"
  found=(${(f)"$(howdah completion --line "$line" 2>/dev/null)"})
  (( $#found )) || { _files; return }
  compadd -S '' -- ${(M)found:#*/}
  compadd -- ${found:#*/}
}
compdef _howdah howdah hdfs hadoop yarn mapred""",
}


def main(argv: list[str]) -> int:
    """Prints a shell's completion script. Use it as: eval "$(howdah completion bash)"."""
    parser = new_parser("completion", main.__doc__)
    wanted = parser.add_mutually_exclusive_group(required=True)
    wanted.add_argument("shell", nargs="?", choices=list(_SCRIPTS))
    wanted.add_argument("--line", help="print what may complete this command line")
    parser.add_argument("--replacing", metavar="END", help="for bash: the end that it will replace")
    options = parser.parse_args(argv)
    lines = [_SCRIPTS[options.shell]] if options.shell else complete(options.line)
    if options.line and options.replacing is not None:
        lines = _for_bash(lines, options.line.removesuffix(options.replacing))
    for line in lines:
        print(line)
    return 0


def complete(line: str) -> list[str]:
    """What may stand for the last word of `line`."""
    words, _ = _split(line)
    if len(words) < 2:
        return []
    program, *before, typed = words
    found = _candidates(program.rpartition("/")[2], before, typed)
    return [word for word in found if word.startswith(typed) and word.isprintable()]


def _for_bash(found: list[str], kept: str) -> list[str]:
    """Bash replaces only what follows a word's last `=`, `:` or open quote, and quotes nothing."""
    words, open_quote = _split(kept)
    ends = [word.removeprefix(words[-1]) for word in found]
    if open_quote:
        return [end for end in ends if not re.search(r"""['"`$!\\]""", end)]
    return [re.sub(r"[^\w/.:=@+-]", r"\\\g<0>", end) for end in ends]


def _split(line: str) -> tuple[list[str], str]:
    """The words, of which the last may be empty, and the quote that is left open."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            return [word.removesuffix("\0") for word in shlex.split(f"{line}\0{quote}")], quote
    raise AssertionError("one of those closes it")


def _candidates(program: str, before: list[str], typed: str) -> list[str]:
    match [program, *before]:
        case [_]:
            return _SUBCOMMANDS.get(program, [])
        case ["hdfs", "dfs", *words] | ["hadoop", "fs", *words]:
            return _for_shell(words, typed)
        case ["howdah", "example"]:
            return [module.name for module in pkgutil.iter_modules(examples.__path__)]
        case ["howdah", "run" | "example", _, *words] if "--local" not in words:
            return _cluster_paths(typed)
        case ["hdfs", "fsck" | "lsSnapshot" | "snapshotDiff", *_] | ["hadoop", "distcp", *_]:
            return _cluster_paths(typed)
    return []


def _for_shell(words: list[str], typed: str) -> list[str]:
    commands = {f"-{name}": command for name, command in catalog.COMMANDS.items()}
    name = next((word for word in words if word in commands), None)
    if name is None:
        return list(commands)
    is_first = all(word.startswith("-") for word in words[words.index(name) :])
    is_local = ("<localsrc>" if is_first else "<localdst>") in commands[name].usage
    return [] if is_local else _cluster_paths(typed)


def _cluster_paths(typed: str) -> list[str]:
    """Nothing if the cluster is down, since a prompt is no place for an error."""
    if typed.startswith("-") or (":" in typed and typed.count("/") < 3):  # No path as yet.
        return []
    folder = typed[: typed.rfind("/") + 1]
    with suppress(*EXPECTED), FileSystems(Config.load()) as filesystems:
        filesystem, path = filesystems.resolve(folder or ".")
        entries = islice(filesystem.scandir(path), _ENTRIES_MAX)
        return [folder + entry.name + "/" * entry.is_dir for entry in entries]
    return []
