"""A Streaming job's class, from its commands and the names of Hadoop's classes."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from howdah.common.config import Config
from howdah.common.errors import InvalidRequest, Unsupported
from howdah.common.settings import streaming as settings
from howdah.common.settings.job import REDUCERS
from howdah.mapreduce import (
    InputFormat,
    Job,
    KeyValueInput,
    NLineInput,
    NullOutput,
    OutputFormat,
    SequenceFileInput,
    SequenceFileOutput,
    TextInput,
    TextOutput,
)
from howdah.mapreduce.streaming.commands import split_command
from howdah.mapreduce.streaming.key_specs import KeySpec, read_key_specs

#: In place of a reducer's or a combiner's command.
AGGREGATE = "aggregate"

_JAVA_CLASS = re.compile(r"([a-z]\w*\.){2,}[A-Z][\w$]*")
_HADOOPS_PACKAGE = re.compile(r"^org\.apache\.hadoop\.([a-z]+\.)+")


class Steps(NamedTuple):
    """Each step is a command, or None to pass records through."""

    mapper: str | None
    combiner: str | None
    reducer: str | None
    variables: Mapping[str, str]
    writes_empty_parts: bool = True


class StreamingJob(Job):
    """`streaming.tasks` runs its attempts, and calls none of a job's usual methods."""

    steps: Steps
    #: Whether the keys are lines' offsets, which sort and are partitioned as numbers.
    has_offset_keys: bool
    #: Whether one mapper process reads all of a map's files.
    joins_files: bool


class _WithoutPhase(OutputFormat):
    """Names a part as Hadoop's older API does: `part-00000`."""

    def file_name(self, part: str) -> str | None:
        return super().file_name(re.sub("^part-[mr]-", "part-", part))


class _TextOutput(_WithoutPhase, TextOutput):
    pass


class _SequenceFileOutput(_WithoutPhase, SequenceFileOutput):
    pass


_INPUT_FORMATS: dict[str, Callable[[], InputFormat]] = {
    "TextInputFormat": TextInput,
    "CombineTextInputFormat": TextInput,
    "KeyValueTextInputFormat": KeyValueInput,
    "NLineInputFormat": NLineInput,
    "SequenceFileInputFormat": SequenceFileInput,
    "SequenceFileAsTextInputFormat": lambda: SequenceFileInput(as_text=True),
}
_OUTPUT_FORMATS: dict[str, Callable[[], OutputFormat]] = {
    "TextOutputFormat": _TextOutput,
    "SequenceFileOutputFormat": _SequenceFileOutput,
    "NullOutputFormat": NullOutput,
}
_MAPPERS = {"IdentityMapper": None}
_REDUCERS = {
    "IdentityReducer": None,
    "ValueAggregatorReducer": AGGREGATE,
    "ValueAggregatorCombiner": AGGREGATE,
}


def define_job(
    typed: Steps, input_class: str, output_class: str, config: Config
) -> tuple[type[StreamingJob], dict[str, object]]:
    """The job, and the settings that follow from it. A step may be typed as a class's name."""
    input_name = _known("-inputformat", input_class, _INPUT_FORMATS)
    output_name = _known("-outputformat", output_class, _OUTPUT_FORMATS)
    steps = _resolved(typed)
    implied: dict[str, object] = {}
    if typed.reducer == "NONE":
        implied[REDUCERS.key] = 0
    if settings.MAP_IGNORES_KEY not in config:
        implied[settings.MAP_IGNORES_KEY.key] = input_name == "TextInputFormat"
    input_format = _INPUT_FORMATS[input_name]()
    input_format.cuts_sparingly = True  # A mapper may count on starting at its file's header.
    has_reducers = implied.get(REDUCERS.key, config[REDUCERS]) != 0
    has_offset_keys = not steps.mapper and type(input_format) in (TextInput, NLineInput)
    if has_offset_keys and has_reducers and (steps.combiner or steps.reducer):
        # Hadoop fails too, with a mismatch of the keys' types.
        raise InvalidRequest(
            "without a mapper, the keys would be the lines' offsets; "
            "for the lines themselves, add -mapper cat"
        )
    partitioner_specs(config)
    comparator_specs(config)
    attributes = {
        "steps": steps,
        "has_offset_keys": has_offset_keys,
        "joins_files": input_name == "CombineTextInputFormat",
        "input_format": input_format,
        "output_format": _OUTPUT_FORMATS[output_name](),
    }
    return type("streamjob", (StreamingJob,), attributes), implied


def partitioner_specs(config: Config) -> list[KeySpec] | None:
    """None stands for HashPartitioner."""
    supported = ("HashPartitioner", "KeyFieldBasedPartitioner")
    if _known("-partitioner", config[settings.PARTITIONER], supported) == "HashPartitioner":
        return None
    if settings.PARTITION_FIELDS in config:
        count = config[settings.PARTITION_FIELDS]
        return [KeySpec(last_field=count)] if count else []
    return read_key_specs(config, settings.PARTITIONER_OPTIONS)


def comparator_specs(config: Config) -> list[KeySpec]:
    if not config[settings.COMPARATOR]:
        return []
    _known(settings.COMPARATOR.key, config[settings.COMPARATOR], ["KeyFieldBasedComparator"])
    return read_key_specs(config, settings.COMPARATOR_OPTIONS)


def _resolved(typed: Steps) -> Steps:
    steps = typed._replace(
        mapper=_step("-mapper", typed.mapper, _MAPPERS),
        combiner=_step("-combiner", typed.combiner, _REDUCERS),
        reducer=_step("-reducer", typed.reducer, _REDUCERS),
    )
    if (typed.reducer or "").lower() == AGGREGATE:
        return steps._replace(combiner=AGGREGATE, reducer=AGGREGATE)
    return steps


def _step(option: str, typed: str | None, classes: Mapping[str, str | None]) -> str | None:
    if typed is None:
        return None
    if _JAVA_CLASS.fullmatch(typed):
        return classes[_known(option, typed, classes)]
    if not split_command(typed):
        raise InvalidRequest(f"{option} needs a command, such as cat")
    return typed


def _known(option: str, java_class: str, supported: Collection[str]) -> str:
    """The class's name without its package, which may be that of either of Hadoop's APIs."""
    name = _HADOOPS_PACKAGE.sub("", java_class.strip())
    if name not in supported:
        raise Unsupported(
            f"{option} {java_class}: Howdah runs no Java; "
            f"the classes that it stands in for here are {', '.join(supported)}"
        )
    return name
