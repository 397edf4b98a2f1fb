"""A task's part file and its named outputs, written through the job's formats, and counted."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import pyarrow as pa

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.settings.job import OUTPUT_CODEC, OUTPUT_IS_COMPRESSED
from howdah.mapreduce.counters import OUTPUT_BYTES, file_system_bytes
from howdah.mapreduce.formats.base import OutputFormat, output_codec
from howdah.mapreduce.job import Job
from howdah.mapreduce.shuffle.columns import freeze, to_column
from howdah.mapreduce.task.attempt import Attempt
from howdah.mapreduce.task.collecting import Columns
from howdah.mapreduce.task.running import named_budget_bytes

NAMED_FILES_MAX = 100
_WAITING_BYTES_MAX = 4 * 1024**2


class _Output(NamedTuple):
    write: Callable[[pa.Array, pa.Array], None]
    spill: Callable[[], None]  # Frees the memory of all that was written.


def write_part(attempt: Attempt, phase: str, batches: Iterable[Columns]) -> int:
    """Writes `part-m-NNNNN` or `part-r-NNNNN`, and gives the number of records."""
    records = 0
    with _writing(attempt, attempt.job.output_format, "part", phase) as output:
        for keys, values in batches:
            output.write(keys, values)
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


@dataclass
class _NamedFile:
    output: _Output
    keys: list[Any] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    held_bytes: int = 0  # Written since the last spill, and so perhaps still in memory.


class _NamedOutputs:
    def __init__(self, attempt: Attempt, phase: str, files: ExitStack) -> None:
        self._attempt = attempt
        self._phase = phase
        self._files = files
        self._open: dict[str, _NamedFile] = {}
        self._waiting_bytes = 0
        self._waiting_bytes_max = min(named_budget_bytes(attempt) // 4, _WAITING_BYTES_MAX)
        self._held_bytes_max = named_budget_bytes(attempt) - 2 * self._waiting_bytes_max

    def write(self, name: str, key: Any, value: Any) -> None:
        if (file := self._open.get(name)) is None:
            writing = _writing(self._attempt, self._format_of(name), name, self._phase)
            file = self._open[name] = _NamedFile(self._files.enter_context(writing))
        (key, key_bytes), (value, value_bytes) = freeze(key), freeze(value)
        file.keys.append(key)
        file.values.append(value)
        self._waiting_bytes += key_bytes + value_bytes
        if self._waiting_bytes > self._waiting_bytes_max:
            self.flush()
            self._spill_largest()

    def flush(self) -> None:
        for file in self._open.values():
            if file.keys:
                keys, values = to_column(file.keys), to_column(file.values)
                file.output.write(keys, values)
                file.held_bytes += keys.nbytes + values.nbytes
                file.keys, file.values = [], []
        self._waiting_bytes = 0

    def _spill_largest(self) -> None:
        files = self._open.values()
        while sum(file.held_bytes for file in files) > self._held_bytes_max:
            largest = max(files, key=attrgetter("held_bytes"))
            largest.output.spill()
            largest.held_bytes = 0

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
) -> Iterator[_Output]:
    name = output_format.file_name(f"{stem}-{phase}-{attempt.task:05d}")
    if name is None:
        with output_format.sink(attempt) as write:
            yield _Output(write, lambda: None)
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

            def spill() -> None:
                writer.spill()
                file.flush()

            yield _Output(writer.write_columns, spill)
            writer.finish()
        attempt.progress.counters.add(OUTPUT_BYTES, file.tell())
        attempt.progress.counters.add(file_system_bytes(fs.uri, "written"), file.tell())
