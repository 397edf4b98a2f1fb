"""The class that a job extends. docs/mapreduce.md is its manual."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, wraps
from operator import index
from typing import TYPE_CHECKING, Any, Literal

from howdah.common.compression import codec_named
from howdah.common.errors import InvalidRequest
from howdah.common.settings.job import MAPS, REDUCERS_MAX
from howdah.mapreduce.fields import Field, Fields, parse_fields
from howdah.mapreduce.formats.base import InputFormat, OutputFormat, Source
from howdah.mapreduce.formats.text import TextInput, TextOutput

if TYPE_CHECKING:
    from howdah.mapreduce.committer import Committer
    from howdah.mapreduce.task.attempt import Attempt

#: What a job's methods yield: (key, value) pairs. A method that yields nothing returns None.
type Pairs = Iterable[tuple[Any, Any]] | None
#: The type of a method that is a generator of them.
type PairStream = Iterator[tuple[Any, Any]]

AGGREGATES = ("sum", "count", "min", "max", "mean")

# Other libraries' names for a step, which would otherwise be ignored without a word.
_MISNAMED = {
    "mapper": ["map", "map_batch"],
    "reducer": ["reduce"],
    "combiner": ["combine"],
    "Map": ["map", "map_batch"],
    "Reduce": ["reduce"],
    "Combine": ["combine"],
    "setup": ["map_setup", "reduce_setup"],
    "cleanup": ["map_cleanup", "reduce_cleanup"],
}
_MISNAMED_ORDERS = {
    "SORT_VALUES": "sort_values",
    "sort_value": "sort_values",
    "sortby": "sort_by",
    "groupby": "group_by",
}


class Job:
    """Override what you need: by default, records pass through, sorted by key.

    Every task attempt has an instance of its own.
    """

    input_format: InputFormat = TextInput()
    output_format: OutputFormat = TextOutput()
    #: In place of `input_format`, formats by name. `map_NAME` or `map_batch_NAME` maps each.
    inputs: Mapping[str, InputFormat] = {}
    #: The formats of what `write` writes, by name.
    outputs: Mapping[str, OutputFormat] = {}
    #: The output's codec: gzip, bzip2, deflate, snappy, lz4 or zstd.
    compress: str | None = None
    committer: Committer | None = None
    reducers: int | Literal["auto"] = 1

    #: In place of `reduce`: one of `AGGREGATES`, or a tuple of them for a tuple of results.
    aggregate: str | tuple[str, ...] | None = None
    #: The order of keys, where it is not their natural one.
    sort_by: Fields | None = None
    #: Keys that agree in these fields go to one call of `reduce`.
    group_by: Fields | None = None
    #: The order of a key's values: True for their natural one, or fields of them.
    sort_values: Fields | bool = False
    #: False lets groups reach `reduce` in any order, which saves the sort.
    sort: bool = True
    #: Gives each reducer a range of keys, so that the parts in order are sorted as a whole.
    total_order: bool = False

    #: The `-D` definitions, over the cluster's settings.
    params: Mapping[str, Any]
    #: The URIs of all the files of this map.
    input_files: tuple[str, ...] = ()
    #: Which of `inputs` they are in.
    input_name = ""
    attempt: Attempt

    @cached_property
    def input_file(self) -> str | None:
        """The URI of the file that is being mapped. The task sets it as it opens each."""
        if len(self.input_files) > 1:
            raise InvalidRequest(
                f"this map reads {len(self.input_files)} files, so map_setup has no one input_file;"
                f" use it in map, or give each file maps of its own with -D {MAPS.key}=1"
            )
        return next(iter(self.input_files), None)

    def map(self, key: Any, value: Any, /) -> Pairs:
        return [(key, value)]

    def map_batch(self, keys: Any, values: Any, /) -> Pairs:
        """In place of `map`: takes Arrow arrays, and yields pairs of them."""
        return [(keys, values)]

    def combine(self, key: Any, values: Iterable[Any], /) -> Pairs:
        """Shrinks part of a key's values before the shuffle. It may run any number of times."""
        return ((key, value) for value in values)

    def reduce(self, key: Any, values: Iterable[Any], /) -> Pairs:
        """`values` may be larger than memory, so a second loop over it is an error."""
        return ((key, value) for value in values)

    #: `def partition(self, key, reducers)` picks a key's reducer, in place of the hash.
    partition: Callable[..., int] | None = None

    def map_setup(self) -> Pairs:
        return None

    def map_cleanup(self) -> Pairs:
        return None

    def reduce_setup(self) -> Pairs:
        return None

    def reduce_cleanup(self) -> Pairs:
        return None

    def write(self, output: str, key: Any, value: Any) -> None:
        """Adds a record to one of `outputs`. `"name/more"` is a file of its own in a folder."""
        if self.attempt.write_named:
            self.attempt.write_named(output, key, value)

    def count(self, name: str, amount: int = 1, *, group: str | None = None) -> None:
        """Adds to a counter. The group is the job's class name unless given."""
        progress = self.attempt.progress
        progress.counters.add((group or type(self).__name__, name), index(amount))
        progress.tick()

    def status(self, text: str) -> None:
        """Says what the task is doing, and that it is alive."""
        self.attempt.progress.set_status(str(text))

    @classmethod
    def wrong_declaration(cls) -> str | None:
        """What is wrong with the declarations that a kind of job adds, such as a join."""
        return None


def overrides(job: type[Job], method: str) -> bool:
    return getattr(job, method) is not getattr(Job, method)


def refusing_tuples(method: Callable[..., Pairs]) -> Callable[..., Pairs]:
    """After `return key, value`, a key and a value that are pairs would pass for two records."""
    from inspect import isgeneratorfunction

    @wraps(method)
    def checked(*arguments: Any, **options: Any) -> Pairs:
        try:
            pairs = method(*arguments, **options)
        except StopIteration as error:
            raise stopped(error) from None
        if isinstance(pairs, tuple) and len(pairs) > 1:
            raise InvalidRequest(
                f"a job's methods yield (key, value) pairs, but one returned {reprlib.repr(pairs)};"
                " write `yield key, value`, or return a list of pairs"
            )
        return pairs

    return method if isgeneratorfunction(method) else checked


def stopped(error: StopIteration) -> RuntimeError:
    """To raise in its place: the iterator that called the job's code would take it for its end."""
    problem = "StopIteration came out of the job's code; if next() may find nothing, give a default"
    return RuntimeError(problem).with_traceback(error.__traceback__)


def declared_fields(job: type[Job], attribute: str) -> list[Field]:
    try:
        return parse_fields(getattr(job, attribute))
    except TypeError as error:
        raise InvalidRequest(f"{job.__name__}.{attribute}: {error}") from None


def aggregates_of(job: type[Job]) -> tuple[str, ...]:
    names = job.aggregate
    return tuple(names) if isinstance(names, tuple | list) else (names,) if names else ()


def check_job(job: type[Job]) -> None:
    """Raises InvalidRequest for declarations that cannot work, before any task starts."""
    for attribute in ("sort_by", "group_by", "sort_values"):
        declared_fields(job, attribute)
    if job.compress:
        codec_named(job.compress)
    problem = _wrong_value(job) or _wrong_names(job) or _wrong_mix(job) or job.wrong_declaration()
    if problem:
        raise InvalidRequest(f"{job.__name__}: {problem}")


def _wrong_value(job: type[Job]) -> str | None:
    if not isinstance(job.input_format, InputFormat):
        return "input_format must be an instance of a format, such as TextInput()"
    if not isinstance(job.output_format, OutputFormat):
        return "output_format must be an instance of a format, such as TextOutput()"
    is_count = isinstance(job.reducers, int) and 0 <= job.reducers <= REDUCERS_MAX
    if not is_count and job.reducers != "auto":
        return f'reducers must be "auto" or from 0 to {REDUCERS_MAX}, not {job.reducers!r}'
    if any(name not in AGGREGATES for name in aggregates_of(job)):
        return f"aggregate takes the names {', '.join(AGGREGATES)}, not {job.aggregate!r}"
    for wrong, right in _MISNAMED.items():
        if callable(getattr(job, wrong, None)) and not any(overrides(job, name) for name in right):
            return f"{wrong} would never be called; name it {' or '.join(right)}"
    for wrong, meant in _MISNAMED_ORDERS.items():
        if hasattr(job, wrong) and not overrides(job, meant):
            return f"{wrong} would have no effect; name it {meant}"
    return None


def _wrong_names(job: type[Job]) -> str | None:
    for attribute, kind, taken in [
        ("inputs", InputFormat, ("batch", "setup", "cleanup")),
        ("outputs", OutputFormat, ("part",)),
    ]:
        formats = getattr(job, attribute)
        if not isinstance(formats, Mapping) or not all(
            isinstance(f, kind) for f in formats.values()
        ):
            return f"{attribute} must be a dictionary from names to instances of formats"
        for name in formats:
            if not str(name).isidentifier() or name.startswith("_") or name in taken:
                return f"{name!r} cannot be the name of one of its {attribute}"
    if any(isinstance(each, Source) for each in job.inputs.values()):
        return "named inputs are files; import a database's table first"
    known = {f"map_{front}{name}" for front in ("", "batch_") for name in job.inputs}
    strays = {name for name in dir(job) if name.startswith("map_")} - known - set(dir(Job))
    if job.inputs and strays and not (overrides(job, "map") or overrides(job, "map_batch")):
        return f"{min(strays)} would never be called; its inputs are {', '.join(job.inputs)}"
    return None


def _calls_hash(function: Callable[..., int]) -> bool:
    import dis

    code = getattr(function, "__code__", None)
    steps = dis.get_instructions(code) if code else ()
    return any(step.opname == "LOAD_GLOBAL" and step.argval == "hash" for step in steps)


def _wrong_mix(job: type[Job]) -> str | None:
    if overrides(job, "map") and overrides(job, "map_batch"):
        return "define map or map_batch, not both"
    if job.aggregate and (overrides(job, "reduce") or overrides(job, "combine")):
        return "aggregate takes the place of reduce and combine; define one or the other"
    if job.aggregate and job.sort_values is not False:
        return "aggregate does not depend on the order of values; remove sort_values"
    if job.total_order and job.partition:
        return "total_order chooses the partitions; remove it or partition"
    if job.partition and _calls_hash(job.partition):
        return (
            "partition uses hash(), which for None or an object differs from node to node and "
            "would scatter a key; use zlib.crc32, or declare group_by"
        )
    if not job.sort and (job.total_order or job.sort_by is not None):
        return "sort = False contradicts total_order and sort_by"
    return None
