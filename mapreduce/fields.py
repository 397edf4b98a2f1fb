"""How a job names the parts of a key or value to sort and group by."""

from collections.abc import Callable
from types import EllipsisType
from typing import Any

#: A position in a tuple, the name of an attribute, a function, or `...` for the whole.
type Selector = int | str | Callable[[Any], Any] | EllipsisType
type Fields = Selector | Field | tuple[Selector | Field, ...]


class Field:
    def __init__(self, selector: Selector, *, is_descending: bool = False) -> None:
        self.selector = selector
        self.is_descending = is_descending


def descending(selector: Selector = ...) -> Field:
    """Largest first: by this field or function or, with no argument, by the whole."""
    return Field(selector, is_descending=True)


def parse_fields(declared: object) -> list[Field]:
    """Raises TypeError for what names no field."""
    if declared is None or declared is False:
        return []
    if declared is True:
        return [Field(...)]
    if declared is descending:
        return [descending()]
    if isinstance(declared, tuple | list):
        return [field for item in declared for field in parse_fields(item)]
    if isinstance(declared, Field):
        return [declared]
    if isinstance(declared, int | str) or callable(declared):
        return [Field(declared)]
    raise TypeError(f"{declared!r} is not a position, a field name or a function")
