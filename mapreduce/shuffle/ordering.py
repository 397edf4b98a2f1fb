"""Turns a job's `group_by`, `sort_by` and `sort_values` into the bytes that the shuffle sorts."""

import reprlib
from operator import attrgetter, itemgetter, length_hint
from typing import Any

import pyarrow as pa

from howdah.mapreduce.fields import Field
from howdah.mapreduce.job import Job, declared_fields, stopped
from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.columns import (
    BadRecord,
    is_bytes,
    to_objects,
    tuple_class,
    tuple_column,
)
from howdah.mapreduce.shuffle.keys import encode_column, encode_objects
from howdah.mapreduce.shuffle.records import Records

_WHOLE = Field(...)


class Ordering:
    def __init__(self, job: type[Job]) -> None:
        group_by, sort_by = declared_fields(job, "group_by"), declared_fields(job, "sort_by")
        self._value_fields = declared_fields(job, "sort_values")
        self._rank_fields: list[Field] = []
        self._is_plain = not (group_by or sort_by)
        if not group_by:
            # Keys that tie in `sort_by` are still different keys.
            is_complete = any(field.selector is ... for field in sort_by)
            self._group_fields = sort_by if is_complete else [*sort_by, _WHOLE]
            return
        grouped = [field.selector for field in group_by]
        leading = [field for field in sort_by if field.selector in grouped]
        unsorted = [
            field for field in group_by if all(field.selector != f.selector for f in leading)
        ]
        self._group_fields = leading + unsorted
        if job.aggregate:
            return  # The order within a group cannot matter.
        if sort_by:
            self._rank_fields = [field for field in sort_by if field not in leading]
        elif not self._value_fields:
            is_prefix = grouped == list(range(len(grouped)))
            self._rank_fields = [Field(_After(len(grouped))) if is_prefix else _WHOLE]

    def arrange(self, keys: pa.Array, values: pa.Array) -> Records:
        if self._is_plain and not self._value_fields:
            return by_key(keys, values)
        ranks = [(keys, field) for field in self._rank_fields]
        ranks += [(values, field) for field in self._value_fields]
        return Records(
            _encode([(keys, field) for field in self._group_fields]),
            _encode(ranks) if ranks else None,
            None if self._is_plain and _is_implied(keys) else keys,
            values,
        )


def by_key(keys: pa.Array, values: pa.Array) -> Records:
    """Grouped by whole keys, in their natural order."""
    group = encode_column(keys, closed=False)
    return Records(group, None, None if _is_implied(keys) else keys, values)


def _is_implied(keys: pa.Array) -> bool:
    return (keys.type == pa.string() or is_bytes(keys.type)) and not keys.null_count


class _After:
    """Selects what follows the grouped fields, which are all that a group's keys differ in."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __call__(self, key: Any) -> Any:
        return key[self.count :]


def _encode(fields: list[tuple[pa.Array, Field]]) -> pa.Array:
    parts = []
    for position, (column, field) in enumerate(fields, 1):
        closed = field.is_descending or position < len(fields)
        selected = _select_column(column, field.selector)
        if selected is None:
            part = encode_objects(_select_objects(column, field.selector), closed=closed)
        else:
            part = encode_column(selected, closed=closed)
        parts.append(binary.invert(part) if field.is_descending else part)
    return parts[0] if len(parts) == 1 else binary.join(parts)


def _select_column(column: pa.Array, selector: Any) -> pa.Array | None:
    """None if it takes Python to select."""
    if selector is ...:
        return column
    if not pa.types.is_struct(column.type):
        return None
    fields = column.flatten()
    if isinstance(selector, _After) and selector.count < len(fields):
        return tuple_column(fields[selector.count :])
    if selector in (names := getattr(tuple_class(column.type), "_fields", ())):
        return fields[names.index(selector)]
    if isinstance(selector, int) and -len(fields) <= selector < len(fields):
        return fields[selector]
    return None


def _select_objects(column: pa.Array, selector: Any) -> list[Any]:
    objects = to_objects(column)
    if callable(selector):
        try:
            return [selector(each) for each in objects]
        except StopIteration as error:
            raise stopped(error) from None
    getter = itemgetter(selector) if isinstance(selector, int) else attrgetter(selector)
    remaining = iter(objects)
    try:
        return list(map(getter, remaining))
    except LookupError, AttributeError, TypeError:
        culprit = reprlib.repr(objects[-length_hint(remaining) - 1])
        raise BadRecord(f"{culprit} has no field {selector!r} to sort or group by") from None
