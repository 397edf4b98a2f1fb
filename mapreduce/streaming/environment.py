"""What a command learns from its environment: the settings and its task, by Hadoop's names."""

import os
import re
from collections.abc import Mapping
from string import Template

from howdah.common.config import setting_areas
from howdah.common.settings import streaming as settings
from howdah.common.settings.job import REDUCERS
from howdah.common.settings.kinds import DECLARED
from howdah.mapreduce.formats.base import Piece
from howdah.mapreduce.task.attempt import Attempt

_SHOWN_EVEN_IF_UNSET = ("mapreduce.", "stream.")
_OLD_NAMES = {
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
    "mapreduce.task.output.dir": "mapred.work.output.dir",
    "mapreduce.job.local.dir": "job.local.dir",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.map.input.length": "map.input.length",
    "mapreduce.input.fileinputformat.inputdir": "mapred.input.dir",
    "mapreduce.output.fileoutputformat.outputdir": "mapred.output.dir",
}


def task_environment(attempt: Attempt, given: Mapping[str, str], *, is_map: bool) -> dict[str, str]:
    """`given` are the variables of `-cmdenv`."""
    config = attempt.config
    phase_variables = settings.MAP_VARIABLES if is_map else settings.REDUCE_VARIABLES
    configured = config[settings.TASK_VARIABLES] | config[phase_variables]
    return {
        **os.environ,
        **{name: Template(text).safe_substitute(os.environ) for name, text in configured.items()},
        **_variables(_job_settings(attempt)),
        **_variables(_task_settings(attempt, is_map)),
        **given,
    }


def input_variables(piece: Piece) -> dict[str, str]:
    return _variables(
        {
            "mapreduce.map.input.file": piece.uri,
            "mapreduce.map.input.start": str(piece.start),
            "mapreduce.map.input.length": str(piece.length),
        }
    )


def _job_settings(attempt: Attempt) -> dict[str, str]:
    setting_areas()
    shown = [each for each in DECLARED.values() if each.key.startswith(_SHOWN_EVEN_IF_UNSET)]
    values = {**{setting.key: setting.default for setting in shown}, **attempt.config.values}
    length_max = attempt.config[settings.VARIABLE_LENGTH_MAX]
    cut = slice(None if length_max < 0 else length_max)
    return {key: raw[cut] for key, raw in values.items() if isinstance(raw, str)}


def _task_settings(attempt: Attempt, is_map: bool) -> dict[str, str]:
    _, *numbers = attempt.id.split("_")  # The cluster's, the job's, m or r, the task's, its own.
    return {
        "mapreduce.job.id": "_".join(["job", *numbers[:2]]),
        "mapreduce.task.id": "_".join(["task", *numbers[:4]]),
        "mapreduce.task.attempt.id": attempt.id,
        "mapreduce.task.ismap": str(is_map).lower(),
        "mapreduce.task.partition": str(attempt.task),
        "mapreduce.task.output.dir": attempt.output_folder,
        "mapreduce.job.local.dir": str(attempt.scratch),
        REDUCERS.key: str(attempt.reducers),
    }


def _variables(values: Mapping[str, str]) -> dict[str, str]:
    return {
        re.sub("[^A-Za-z0-9]", "_", name): value
        for key, value in values.items()
        for name in _names_of(key)
    }


def _names_of(key: str) -> list[str]:
    if key in DECLARED:
        return [key, *DECLARED[key].old_names]
    return [key, _OLD_NAMES.get(key, key)]
