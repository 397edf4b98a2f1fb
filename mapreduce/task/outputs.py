"""A task's part file and its named outputs, written through the job's formats, and counted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeAlias

import pyarrow as pa

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.job import OUTPUT_CODEC, OUTPUT_IS_COMPRESSED
from howdah.mapreduce.counters import OUTPUT_BYTES, file_system_bytes
from howdah.mapreduce.formats.base import OutputFormat, output_codec
from howdah.mapreduce.job import Job
from howdah.mapreduce.shuffle.columns import freeze, to_column
from howdah.mapreduce.task.attempt import Attempt
from howdah.mapreduce.task.collecting import Columns

WriteColumns: TypeAlias = Callable[[pa.Array, pa.Array], None]

NAMED_FILES_MAX = 100
_WAITING_BYTES_MAX = 4 * 1024**2


def write_part(attempt: Attempt, phase: str, batches: Iterable[Columns]) -> int:
    """Writes `part-m-NNNNN` or `part-r-NNNNN`, and gives the number of records."""
    records = 0
    with _writing(attempt, attempt.job.output_format, "part", phase) as write:
        for keys, values in batches:
            write(keys, values)
            records += len(keys)
            attempt.progress.tick()
    return records


@contextmanager
def named_outputs(job: Job, phase: str) -> Iterator[None]:
    """Lets the job call `write`."""
    with ExitStack() as files:
        outputs = _NamedOutputs(job.attempt, phase, files)
        job.attempt = job.attempt._replace(write_named=outputs.write)
        yield
        outputs.flush()


class _NamedOutputs:
    def __init__(self, attempt: Attempt, phase: str, files: ExitStack) -> None:
        self._attempt = attempt
        self._phase = phase
        self._files = files
        self._open: dict[str, tuple[WriteColumns, list[Any], list[Any]]] = {}
        self._waiting_bytes = 0

    def write(self, name: str, key: Any, value: Any) -> None:
        if name not in self._open:
            writing = _writing(self._attempt, self._format_of(name), name, self._phase)
            self._open[name] = self._files.enter_context(writing), [], []
        _, keys, values = self._open[name]
        (key, key_bytes), (value, value_bytes) = freeze(key), freeze(value)
        keys.append(key)
        values.append(value)
        self._waiting_bytes += key_bytes + value_bytes
        if self._waiting_bytes > _WAITING_BYTES_MAX:
            self.flush()

    def flush(self) -> None:
        for write, keys, values in self._open.values():
            if keys:
                write(to_column(keys), to_column(values))
                del keys[:], values[:]
        self._waiting_bytes = 0

    def _format_of(self, name: str) -> OutputFormat:
        declared, *inner = name.split("/")
        if declared not in (outputs := self._attempt.job.outputs):
            raise InvalidRequest(f"declare {declared!r} in the job's `outputs` to write to it")
        if any(not part.isprintable() or part[:1] in ("", ".", "_") for part in inner):
            raise InvalidRequest(
                f"{name!r} cannot name an output: each part must be printable, and start with "
                "neither a dot nor an underscore"
            )
        if len(self._open) == NAMED_FILES_MAX:
            raise LimitExceeded(
                f"a task writes to at most {NAMED_FILES_MAX} named outputs; "
                "write them from reducers, and use more of those"
            )
        return outputs[declared]


@contextmanager
def _writing(
    attempt: Attempt, output_format: OutputFormat, stem: str, phase: str
) -> Iterator[WriteColumns]:
    name = output_format.file_name(f"{stem}-{phase}-{attempt.task:05d}")
    if name is None:
        with output_format.sink(attempt) as write:
            yield write
        return
    config = attempt.config
    if attempt.job.compress:
        own = {OUTPUT_IS_COMPRESSED.key: True, OUTPUT_CODEC.key: attempt.job.compress}
        config = config.override({key: own[key] for key in own.keys() - config.values.keys()})
    codec = None if output_format.compresses_itself else output_codec(config)
    fs, folder = attempt.file_systems.resolve(attempt.output_folder)
    with fs.open(f"{folder}/{name}{codec.suffix if codec else ''}", "wb") as file:
        with codec.writing(file) if codec else nullcontext(file) as stream:
            writer = output_format.writer(stream, config)
            yield writer.write_columns
            writer.finish()
        attempt.progress.counters.add(OUTPUT_BYTES, file.tell())
        attempt.progress.counters.add(file_system_bytes(fs.uri, "written"), file.tell())
