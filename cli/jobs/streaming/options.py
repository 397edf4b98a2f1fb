"""Streaming's command line, whose grammar is not argparse's: any value may start with a dash."""

import re
from collections import defaultdict, deque
from difflib import get_close_matches

from howdah.cli.generic import UsageError
from howdah.common.errors import Unsupported

USAGE = """\
Usage: mapred streaming [OPTIONS] -input PATH... -output FOLDER -mapper COMMAND -reducer COMMAND

  -input PATH...           files, folders or globs
  -output FOLDER           a folder that does not exist yet
  -mapper COMMAND          reads lines, and writes lines of key, tab, value; no shell runs it
  -combiner COMMAND        reduces part of a map's output
  -reducer COMMAND         reads those lines sorted by key; or aggregate, or NONE
  -numReduceTasks N        how many reducers; the default is 1
  -inputformat CLASS       TextInputFormat, KeyValueTextInputFormat, NLineInputFormat,
                           SequenceFileInputFormat or SequenceFileAsTextInputFormat
  -outputformat CLASS      TextOutputFormat, SequenceFileOutputFormat or NullOutputFormat
  -partitioner CLASS       HashPartitioner or KeyFieldBasedPartitioner
  -cmdenv NAME=VALUE       an environment variable for the commands
  -files PATH[#NAME],...   files for each task's working folder; -file takes one
  -archives PATH[#NAME],...  zip or tar archives to unpack there
  -D KEY=VALUE             a setting
  -conf FILE               settings from a Hadoop XML file
  -fs file:///             run on this machine's files and cores
  -lazyOutput              write no empty part files
  -background              submit the job and return
  -verbose                 print the job's own settings

docs/streaming.md has the rest."""

_FLAGS = {"lazyOutput", "background", "verbose", "debug", "info", "help"}
_SINGLE = {
    *("output", "mapper", "combiner", "reducer", "numReduceTasks"),
    *("inputformat", "outputformat", "partitioner", "io", "fs", "jt"),
}
_REPEATED = {"D", "conf", "files", "archives", "libjars", "cmdenv"}
_SEVERAL_VALUES = {"input", "file"}
_OLD_NAMES = {
    "jobconf": "D",
    "additionalconfspec": "conf",
    "dfs": "fs",
    "cacheFile": "files",
    "cacheArchive": "archives",
    "h": "help",
}
_LACKING = {
    "inputreader": "use one of the formats of -inputformat, or a Python job with its own",
    "mapdebug": "a failed task shows the end of its stderr, and `yarn logs` has all of it",
    "reducedebug": "a failed task shows the end of its stderr, and `yarn logs` has all of it",
    "tokenCacheFile": "the token comes from HOWDAH_HOME or HOWDAH_TOKEN",
}
_KNOWN = _FLAGS | _SINGLE | _REPEATED | _SEVERAL_VALUES
_PATH = re.compile(r"(?:\{[^{}]*\}|[^,])+")  # A comma within a glob's braces divides nothing.


class Options:
    """By name, without the dash. They may come in any order."""

    def __init__(self, argv: list[str]) -> None:
        self._values: defaultdict[str, list[str]] = defaultdict(list)
        rest = deque(argv)
        while rest:
            word = rest.popleft()
            if word.startswith("-D") and word != "-D":
                rest.appendleft(word[2:])
                word = "-D"
            self._take(_name_of(word), rest)

    def __contains__(self, name: str) -> bool:
        return bool(self._values[name])

    def one(self, name: str) -> str | None:
        return next(iter(self._values[name]), None)

    def all(self, name: str) -> list[str]:
        return self._values[name]

    def paths(self, name: str) -> list[str]:
        return [path for value in self._values[name] for path in _PATH.findall(value)]

    def _take(self, name: str, rest: deque[str]) -> None:
        values = self._values[name]
        if name in _SINGLE and values:
            raise UsageError(f"-{name} is given twice")
        if name not in _FLAGS and not rest:
            raise UsageError(f"-{name} needs a value")
        values.append("" if name in _FLAGS else rest.popleft())
        while name in _SEVERAL_VALUES and rest and not rest[0].startswith("-"):
            values.append(rest.popleft())


def _name_of(word: str) -> str:
    if not word.startswith("-"):
        raise UsageError(f"unexpected argument {word!r}; a command of several words needs quotes")
    name = _OLD_NAMES.get(word.lstrip("-"), word.lstrip("-"))
    if name in _LACKING:
        raise Unsupported(f"{word} is not supported; {_LACKING[name]}")
    if name not in _KNOWN:
        close = get_close_matches(name, _KNOWN, n=1)
        raise UsageError(f"Unrecognized option: {word}" + "".join(f"; try -{it}" for it in close))
    return name
