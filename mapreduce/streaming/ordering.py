"""Puts keys in the shuffle so that they sort by their bytes, or as KeyFieldBasedComparator says."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from howdah.mapreduce.shuffle import binary
from howdah.mapreduce.shuffle.keys import encode_column
from howdah.mapreduce.shuffle.records import Records
from howdah.mapreduce.streaming.fields import KeyFields
from howdah.mapreduce.streaming.key_specs import KeySpec

_NUMBER = r"^(?P<minus>-?)0*(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*[1-9]))?"
_ABSENT = b"\x00"  # Below whatever is there.
_POSITIVE = b"\xf0"  # Inverted, it starts a negative number, and is still above the absent.
_ESCAPE = b"\xf4"  # The highest byte that starts text.


class KeyOrder:
    """Keys that tie in every spec sort by their bytes, so equal keys always stay together."""

    def __init__(self, specs: Sequence[KeySpec], separator: bytes) -> None:
        self._specs = specs
        self._separator = separator

    def arrange(self, keys: pa.Array, values: pa.Array) -> Records:
        if not self._specs:
            return Records(_escaped(keys), None, None, values)
        fields = KeyFields(keys, self._separator)
        ranks = [_rank(fields, spec) for spec in self._specs]
        return Records(binary.as_binary(binary.join([*ranks, keys])), None, keys, values)

    def restore(self, keys: pa.Array) -> pa.Array:
        """The keys as they were arranged, from those that the shuffle gives back."""
        keys = binary.as_binary(keys)
        if self._specs or not _has_high_bytes(keys):
            return keys
        return pc.if_else(pc.starts_with(keys, _ESCAPE), pc.binary_slice(keys, 1, 2**31), keys)


def _escaped(keys: pa.Array) -> pa.Array:
    """Text is its own encoding, and so costs no copy. Other bytes pass for it behind one that
    keeps their order."""
    if not _has_high_bytes(keys):
        return keys
    escapes = pc.if_else(pc.greater_equal(keys, _ESCAPE), _ESCAPE, b"")
    return pc.binary_join_element_wise(escapes, keys, b"")


def _has_high_bytes(keys: pa.Array) -> bool:
    return bool(binary.parts_of(keys)[1].max(initial=0) >= ord(_ESCAPE))


def _rank(fields: KeyFields, spec: KeySpec) -> pa.Array:
    """Bytes that compare as the spec does, none of them the start of another."""
    spans, is_present = fields.select(spec)
    texts = spans.column()
    ranks = _number_ranks(texts) if spec.is_numeric else encode_column(texts, closed=True)
    ranks = pc.if_else(is_present, binary.as_binary(ranks), _ABSENT)
    return binary.invert(ranks) if spec.is_reversed else ranks


def _number_ranks(texts: pa.Array) -> pa.Array:
    """Exact for any number of digits. What starts with no number is 0."""
    minus, whole, fraction = pc.extract_regex(texts, _NUMBER).flatten()
    digits = pc.binary_length(whole).to_numpy()
    lengths = binary.from_rows(digits.astype(">u4"))
    sizes = binary.as_binary(binary.join([_POSITIVE, lengths, whole, fraction, b"\x00"]))
    is_zero = digits + pc.binary_length(fraction).to_numpy() == 0
    is_negative = np.asarray(pc.equal(minus, b"-")) & ~is_zero
    return pc.if_else(is_negative, binary.invert(sizes), sizes)
