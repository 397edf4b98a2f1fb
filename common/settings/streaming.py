"""Streaming"""

from howdah.common.settings import kinds


def _parse_separator(raw: str) -> bytes:
    if not raw or "\n" in raw or "\r" in raw:
        raise ValueError(raw)
    return raw.encode(errors="surrogateescape")


def _separator(key: str, about: str, *old_names: str) -> kinds.Setting[bytes]:
    expects = "one or more characters, without a line break"
    return kinds.Setting(key, "\t", about, expects, _parse_separator, old_names)


def _parse_variables(raw: str) -> dict[str, str]:
    return dict(item.strip().split("=", 1) for item in raw.split(",") if item.strip())


def _variables(key: str, about: str, *old_names: str) -> kinds.Setting[dict[str, str]]:
    return kinds.Setting(key, "", about, "NAME=value,NAME=value…", _parse_variables, old_names)


MAP_INPUT_SEPARATOR = kinds.text(
    "stream.map.input.field.separator", "\t", "Between key and value in a mapper's input."
)
MAP_IGNORES_KEY = kinds.flag(
    "stream.map.input.ignoreKey",
    True,
    "Give the mapper only each record's value. Unless set, that holds for TextInputFormat alone.",
)
MAP_OUTPUT_SEPARATOR = _separator(
    "stream.map.output.field.separator", "Between the fields of a mapper's output."
)
MAP_KEY_FIELDS = kinds.integer(
    "stream.num.map.output.key.fields",
    1,
    "How many fields of a mapper's output line make the key.",
    minimum=1,
)
REDUCE_INPUT_SEPARATOR = kinds.text(
    "stream.reduce.input.field.separator",
    "\t",
    "Between key and value in a reducer's or a combiner's input.",
)
REDUCE_OUTPUT_SEPARATOR = _separator(
    "stream.reduce.output.field.separator",
    "Between the fields of a reducer's or a combiner's output.",
)
REDUCE_KEY_FIELDS = kinds.integer(
    "stream.num.reduce.output.key.fields",
    1,
    "How many fields of a reducer's output line make the key.",
    minimum=1,
)

KEY_FIELD_SEPARATOR = _separator(
    "mapreduce.map.output.key.field.separator",
    "Between the fields of a key, for KeyFieldBasedPartitioner and KeyFieldBasedComparator.",
    "map.output.key.field.separator",
)
PARTITIONER = kinds.text(
    "mapred.partitioner.class",
    "org.apache.hadoop.mapred.lib.HashPartitioner",
    "What chooses a key's reducer. `-partitioner` sets it.",
)
PARTITIONER_OPTIONS = kinds.text(
    "mapreduce.partition.keypartitioner.options",
    "",
    "The fields that KeyFieldBasedPartitioner hashes, such as `-k1,2`.",
    old_names=["mapred.text.key.partitioner.options"],
)
PARTITION_FIELDS = kinds.integer(
    "num.key.fields.for.partition",
    0,
    "If set to N, KeyFieldBasedPartitioner takes `-k1,N` in place of its options.",
)
COMPARATOR = kinds.text(
    "mapreduce.job.output.key.comparator.class",
    "",
    "Keys sort by their bytes, unless this names KeyFieldBasedComparator.",
    old_names=["mapred.output.key.comparator.class"],
)
COMPARATOR_OPTIONS = kinds.text(
    "mapreduce.partition.keycomparator.options",
    "",
    "The fields that KeyFieldBasedComparator sorts by, such as `-k1,1 -k2,2nr`.",
    old_names=["mapred.text.key.comparator.options"],
)

CACHE_FILES = kinds.texts(
    "mapreduce.job.cache.files", [], "Added to `-files`.", old_names=["mapred.cache.files"]
)
CACHE_ARCHIVES = kinds.texts(
    "mapreduce.job.cache.archives", [], "Added to `-archives`.", old_names=["mapred.cache.archives"]
)
EXIT_IS_FAILURE = kinds.flag(
    "stream.non.zero.exit.is.failure",
    True,
    "An attempt fails if its command exits with a code other than 0.",
)
REPORTER_PREFIX = kinds.text(
    "stream.stderr.reporter.prefix",
    "reporter:",
    "What starts the lines of a command's stderr that set counters and status.",
)
VARIABLE_LENGTH_MAX = kinds.integer(
    "stream.jobconf.truncate.limit",
    -1,
    "Settings are cut to this length in a command's environment. -1 leaves them whole.",
    minimum=-1,
)
TASK_VARIABLES = _variables("mapred.child.env", "Environment variables for every command.")
MAP_VARIABLES = _variables(
    "mapreduce.map.env", "Environment variables for mappers and combiners.", "mapred.map.child.env"
)
REDUCE_VARIABLES = _variables(
    "mapreduce.reduce.env", "Environment variables for reducers.", "mapred.reduce.child.env"
)
