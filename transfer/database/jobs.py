"""Import and export, as jobs without reducers."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.base import InputFormat, OutputFormat, Writer
from howdah.mapreduce.formats.tables.declared import FORMATS
from howdah.mapreduce.inputs import variant
from howdah.mapreduce.job import Job
from howdah.mapreduce.splits import list_inputs

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.client.hdfs.uris import FileSystems
    from howdah.common.config import Config
    from howdah.transfer.database.formats import DatabaseInput, DatabaseOutput


class Import(Job):
    reducers = 0


class Export(Job):
    reducers = 0


class _AsSelected(OutputFormat):
    """A format with the columns that the task finds, so that the submitter need not connect."""

    takes_tables = True

    def __init__(self, source: DatabaseInput, format_name: str) -> None:
        self._source = source
        self._format = FORMATS[format_name][1]
        self.compresses_itself = self._format.compresses_itself

    def file_name(self, part: str) -> str:
        return part + self._format.suffix

    def writer(self, file: BinaryIO, config: Config) -> Writer:
        def begin() -> Writer:
            types = self._source.types
            columns = list(types) if None in types.values() else types
            return self._format(columns=columns).writer(file, config)

        return _LateWriter(file, begin)


class _LateWriter(Writer):
    """A task opens its output before its input."""

    def __init__(self, file: BinaryIO, begin: Callable[[], Writer]) -> None:
        super().__init__(file)
        self._begin = begin

    @cached_property
    def _writer(self) -> Writer:
        return self._begin()

    def write_columns(self, keys: pa.Array, values: pa.Array) -> None:
        self._writer.write_columns(keys, values)

    def finish(self) -> None:
        self._writer.finish()


def import_job(source: DatabaseInput, format_name: str) -> tuple[type[Job], Any]:
    """The job, and the check column's value after which the next import starts.

    That value is fixed now, so that a row which comes during the job is left to the next one.
    """
    if source.check_column and source.until is None:
        with source.selecting() as selection:
            newest = selection.newest()
        source.until = source.after if newest is None else newest
        if source.until is None:  # With no value to start after, the next one takes every row.
            source.where = "1 = 0"
    output_format = _AsSelected(source, format_name)
    return variant(Import, input_format=source, output_format=output_format), source.until


def export_job(input_format: InputFormat, target: DatabaseOutput) -> type[Job]:
    return variant(Export, input_format=input_format, output_format=target)


def format_of(inputs: Iterable[str], file_systems: FileSystems) -> str:
    """By the files' suffixes."""
    found = list_inputs(inputs, file_systems.config, file_systems)
    names = {
        next((suffix for suffix in status.name.lower().split(".")[:0:-1] if suffix in FORMATS), "")
        for _, status in found
    }
    if len(names) != 1 or "" in names:
        raise InvalidRequest("the input's names do not tell one format; give --format")
    return names.pop()
