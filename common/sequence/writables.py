"""Hadoop's standard key and value classes, converted a list at a time."""

import struct
from collections.abc import Callable
from types import NoneType
from typing import Any, NamedTuple

from howdah.common.compression import Damaged
from howdah.common.errors import InvalidRequest
from howdah.common.writable import pack_text, pack_vint, unpack_text, unpack_vint

_PACKAGE = "org.apache.hadoop.io."
_FLOAT = struct.Struct(">f")


class Writable(NamedTuple):
    name: str
    python_type: type
    #: Raises struct.error for a number that does not fit.
    pack: Callable[[list[Any]], list[bytes]]
    unpack_unchecked: Callable[[list[bytes]], list[Any]]
    #: As Hadoop prints one.
    show: Callable[[Any], str] = str

    @property
    def java_class(self) -> str:
        return _PACKAGE + self.name

    def unpack(self, items: list[bytes]) -> list[Any]:
        try:
            return self.unpack_unchecked(items)
        except ValueError, IndexError, struct.error:
            raise Damaged(f"a record holds something other than a {self.name}") from None


def writable_for(kind: str | type | None) -> Writable:
    """By Python type, or by the name of Hadoop's class, with or without its package."""
    wanted = kind.removeprefix(_PACKAGE) if isinstance(kind, str) else kind or NoneType
    for writable in _WRITABLES:
        if wanted in (writable.name, writable.python_type):
            return writable
    raise InvalidRequest(
        f"a SequenceFile's keys and values can be str, bytes, int, float, bool or None "
        f"({', '.join(writable.name for writable in _WRITABLES)}), not {kind!r}"
    )


def _fixed(name: str, python_type: type, code: str, show: Callable[[Any], str] = str) -> Writable:
    pack = struct.Struct(f">{code}").pack
    return Writable(
        name,
        python_type,
        lambda items: list(map(pack, items)),
        lambda items: list(struct.unpack(f">{len(items)}{code}", b"".join(items))),
        show,
    )


def _variable(name: str, code: str) -> Writable:
    def pack(items: list[int]) -> list[bytes]:
        struct.pack(f">{len(items)}{code}", *items)  # For its check of the range.
        return list(map(pack_vint, items))

    return Writable(name, int, pack, lambda items: [unpack_vint(item, 0)[0] for item in items])


def _pack_texts(texts: list[str]) -> list[bytes]:
    return [pack_text(text.encode(errors="surrogateescape")) for text in texts]


def _unpack_texts(items: list[bytes]) -> list[str]:
    return [
        (item[1:] if item[0] == len(item) - 1 < 128 else unpack_text(item, 0)[0]).decode(
            errors="surrogateescape"
        )
        for item in items
    ]


def _show_float(number: float) -> str:
    """With the fewest digits that tell it from other 32-bit floats."""
    rounded = (float(f"{number:.{digits}e}") for digits in range(9))
    near = (each for each in rounded if abs(each - number) <= abs(number) * 2**-24)
    return str(next((each for each in near if _FLOAT.pack(each) == _FLOAT.pack(number)), number))


#: The first of each Python type is the one that the type stands for.
_WRITABLES = (
    Writable("Text", str, _pack_texts, _unpack_texts),
    Writable(
        "BytesWritable",
        bytes,
        lambda items: [len(item).to_bytes(4) + item for item in items],
        lambda items: [item[4:] for item in items],
        lambda item: item.hex(" "),
    ),
    Writable(
        "NullWritable",
        NoneType,
        lambda items: [b""] * len(items),
        lambda items: [None] * len(items),
        lambda item: "(null)",
    ),
    _fixed("LongWritable", int, "q"),
    _fixed("IntWritable", int, "i"),
    _fixed("ShortWritable", int, "h"),
    _fixed("ByteWritable", int, "b"),
    _variable("VLongWritable", "q"),
    _variable("VIntWritable", "i"),
    _fixed("DoubleWritable", float, "d"),
    _fixed("FloatWritable", float, "f", _show_float),
    _fixed("BooleanWritable", bool, "?", lambda truth: str(truth).lower()),
)
