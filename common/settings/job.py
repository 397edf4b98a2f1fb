"""A job's input, shuffle and output"""

from howdah.common.settings import kinds

REDUCERS_MAX = 100_000


def _parse_reducers(raw: str) -> int | None:
    if raw.strip().lower() == "auto":
        return None
    if not 0 <= int(raw) <= REDUCERS_MAX:
        raise ValueError(raw)
    return int(raw)


REDUCERS = kinds.Setting(
    "mapreduce.job.reduces",
    "1",
    "How many reducers, over the job's own `reducers`. With 0, the maps write the output; "
    "`auto` fits them to the input and the cluster.",
    f"auto, or a whole number from 0 to {REDUCERS_MAX}",
    _parse_reducers,
    old_names=["mapred.reduce.tasks"],
)
SPLIT_BYTES_MIN = kinds.size(
    "mapreduce.input.fileinputformat.split.minsize",
    "1m",
    "The input is not cut finer than this in order to keep more cores busy.",
    minimum=1,
    old_names=["mapred.min.split.size"],
)
SPLIT_BYTES_MAX = kinds.size(
    "mapreduce.input.fileinputformat.split.maxsize",
    "256m",
    "The most input for one map task. It wins over the minimum.",
    minimum=1,
    old_names=["mapred.max.split.size"],
)
INPUT_RECURSIVE = kinds.flag(
    "mapreduce.input.fileinputformat.input.dir.recursive",
    False,
    "Read the folders inside an input folder too. Otherwise one is an error.",
    old_names=["mapred.input.dir.recursive"],
)
LINE_BYTES_MAX = kinds.size(
    "howdah.input.line.max-size", "64m", "A longer line of text fails the job.", minimum=1
)
BUFFER_SHARE = kinds.number(
    "howdah.task.buffer-share",
    0.5,
    "The share of a task's memory that holds records before they spill to disk. "
    "The rest is for Python and the job's own objects.",
    minimum=0,
    maximum=0.9,
)
MERGE_RUNS_MAX = kinds.integer(
    "mapreduce.task.io.sort.factor",
    32,
    "How many sorted runs a reducer merges at once.",
    minimum=2,
    old_names=["io.sort.factor"],
)
OUTPUT_SEPARATOR = kinds.text(
    "mapreduce.output.textoutputformat.separator",
    "\t",
    "What text output puts between key and value.",
    old_names=["mapred.textoutputformat.separator"],
)
