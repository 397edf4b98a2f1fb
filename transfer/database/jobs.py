"""Import and export, as jobs without reducers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.declared import FORMATS
from howdah.mapreduce.inputs import variant
from howdah.mapreduce.job import Job
from howdah.mapreduce.splits import list_inputs

if TYPE_CHECKING:
    from howdah.client.hdfs.uris import FileSystems
    from howdah.mapreduce.formats.base import InputFormat
    from howdah.transfer.database.formats import DatabaseInput, DatabaseOutput


class Import(Job):
    reducers = 0


class Export(Job):
    reducers = 0


def import_job(source: DatabaseInput, format_name: str) -> tuple[type[Job], Any]:
    """The job, and the check column's value after which the next import starts.

    That value is fixed now, so that a row which comes during the job is left to the next one.
    """
    with source.selecting() as selection:
        types = selection.types
        if source.check_column and source.until is None:
            newest = selection.newest()
            source.until = source.after if newest is None else newest
    columns = list(types) if None in types.values() else types
    output_format = FORMATS[format_name][1](columns=columns)
    return variant(Import, input_format=source, output_format=output_format), source.until


def export_job(input_format: InputFormat, target: DatabaseOutput) -> type[Job]:
    return variant(Export, input_format=input_format, output_format=target)


def format_of(inputs: Iterable[str], file_systems: FileSystems) -> str:
    """By the files' suffixes."""
    found = list_inputs(inputs, file_systems.config, file_systems)
    names = {
        next((suffix for suffix in status.name.split(".")[:0:-1] if suffix in FORMATS), "")
        for _, status in found
    }
    if len(names) != 1 or "" in names:
        raise InvalidRequest("the input's names do not tell one format; give --format")
    return names.pop()
