"""Key fields, one key at a time, in the plainest Python: what the vectorised code must equal."""

import re
from fractions import Fraction
from functools import cmp_to_key

import pyarrow as pa

from howdah.common.config import Config
from howdah.common.settings.streaming import COMPARATOR_OPTIONS
from howdah.mapreduce.shuffle.sorting import Sorted
from howdah.mapreduce.streaming.key_specs import read_key_specs
from howdah.mapreduce.streaming.ordering import KeyOrder


def specs_of(options):
    return read_key_specs(Config({COMPARATOR_OPTIONS.key: options}), COMPARATOR_OPTIONS)


def column(items):
    """With an offset, as a slice of a batch has."""
    return pa.array([b"before", *items], pa.binary())[1:]


def shuffled(keys, specs, separator):
    """In the order that the real shuffle gives."""
    order = KeyOrder(specs, separator)
    records = order.arrange(column(keys), column(keys))
    batches = Sorted(records, 2**20).groups(every_key=True)
    return [key for batch in batches for key in order.restore(batch.keys).to_pylist()]


def split_line(line, separator, key_fields):
    fields = line.split(separator)
    return separator.join(fields[:key_fields]), separator.join(fields[key_fields:])


def select(key, spec, separator):
    """None if the key ends before the range starts."""
    fields = key.split(separator)

    def start_of(field):
        return sum(len(each) + len(separator) for each in fields[: field - 1])

    start, end = start_of(spec.first_field) + spec.first_byte - 1, len(key)
    if 0 < spec.last_field <= len(fields):
        end = start_of(spec.last_field) + (spec.last_byte or len(fields[spec.last_field - 1]))
    return key[start:end] if start < len(key) else None


def partition(items, reducers, seed=0):
    for item in items:
        seed = 31 * seed + item
    return (seed & 0x7FFFFFFF) % reducers


def signed(data):
    return memoryview(data).cast("b")


def number(text):
    minus, whole, fraction = re.match(rb"(-?)([0-9]*)(?:\.([0-9]*))?", text).groups(b"")
    return Fraction(f"{minus.decode()}0{whole.decode()}.{fraction.decode()}0")


def ordered(keys, specs, separator):
    def rank(key, spec):
        text = select(key, spec, separator)
        return () if text is None else (number(text) if spec.is_numeric else text,)

    def compare(left, right):
        for spec in specs:
            if (first := rank(left, spec)) != (second := rank(right, spec)):
                return -1 if (first < second) != spec.is_reversed else 1
        return 0

    return sorted(sorted(keys), key=cmp_to_key(compare))
