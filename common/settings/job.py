"""A job's input, shuffle and output"""

from howdah.common.settings import kinds

REDUCERS_MAX = 100_000


def _parse_reducers(raw: str) -> int | None:
    if raw.strip().lower() == "auto":
        return None
    if not 0 <= int(raw) <= REDUCERS_MAX:
        raise ValueError(raw)
    return int(raw)


def _parse_maps(raw: str) -> int | None:
    return None if raw.strip().lower() == "auto" else max(int(raw), 1)


def _parse_codec(raw: str) -> str:
    from howdah.common.compression import codec_named

    return codec_named(raw.strip()).name


def _parse_inputs(raw: str) -> dict[str, list[str]]:
    import json

    return dict(json.loads(raw))


REDUCERS = kinds.Setting(
    "mapreduce.job.reduces",
    "1",
    "How many reducers, over the job's own `reducers`. With 0, the maps write the output; "
    "`auto` fits them to the input and the cluster.",
    f"auto, or a whole number from 0 to {REDUCERS_MAX}",
    _parse_reducers,
    old_names=["mapred.reduce.tasks"],
)
MAPS = kinds.Setting(
    "mapreduce.job.maps",
    "auto",
    "A number cuts the input as Hadoop does: into about that many splits, none of them more than "
    "a block or of two files. `auto` fits the splits to the cluster, and packs small files.",
    "auto, or a whole number",
    _parse_maps,
    old_names=["mapred.map.tasks"],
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
RECORD_DELIMITER = kinds.Setting(
    "textinputformat.record.delimiter",
    "",
    "What ends a record of text. If it is empty, LF, CR and CRLF all do.",
    "text",
    lambda raw: raw.encode(errors="surrogateescape"),
)
KEY_VALUE_SEPARATOR = kinds.text(
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    "\t",
    "What ends the key in a line of `KeyValueInput`, over the format's own choice.",
    old_names=["key.value.separator.in.input.line"],
)
LINES_PER_MAP = kinds.integer(
    "mapreduce.input.lineinputformat.linespermap",
    1,
    "How many lines `NLineInput` gives each map, over the format's own choice.",
    minimum=1,
    old_names=["mapred.line.input.format.linespermap"],
)
WHOLE_FILE_BYTES_MAX = kinds.size(
    "howdah.input.whole-file.max-size", "128m", "A larger file fails `WholeFileInput`.", minimum=1
)
NAMED_INPUTS = kinds.Setting(
    "howdah.job.inputs",
    "{}",
    "The URIs of each of a job's named inputs. Submission sets it.",
    "a JSON object",
    _parse_inputs,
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
OUTPUT_IS_COMPRESSED = kinds.flag(
    "mapreduce.output.fileoutputformat.compress",
    False,
    "Compress the output, over the job's own `compress`.",
    old_names=["mapred.output.compress"],
)
OUTPUT_CODEC = kinds.Setting(
    "mapreduce.output.fileoutputformat.compress.codec",
    "deflate",
    "The codec of compressed output.",
    "gzip, bzip2, deflate, snappy, lz4 or zstd, or Hadoop's class for one",
    _parse_codec,
    old_names=["mapred.output.compression.codec"],
)
OUTPUT_COMPRESSION_TYPE = kinds.Setting(
    "mapreduce.output.fileoutputformat.compress.type",
    "BLOCK",
    "What a compressed SequenceFile compresses: blocks of records, or each record's value.",
    "BLOCK, RECORD or NONE",
    lambda raw: {mode: mode for mode in ("BLOCK", "RECORD", "NONE")}[raw.upper()],
    old_names=["mapred.output.compression.type"],
)
