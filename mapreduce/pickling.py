"""Pickles classes and functions that the other side cannot import, such as a notebook's."""

import io
from annotationlib import Format, ForwardRef, get_annotations
from contextlib import suppress
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle

_UNEVALUABLE = (NameError, AttributeError, TypeError)


def by_value(item: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(item)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Annotations are evaluated late, and may name what is not there. Those travel as text."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, ForwardRef):  # It holds all the globals of its module.
            return str, (item.__forward_arg__,)
        if isinstance(item, TypeAliasType) and item.__module__ == "__main__":
            return str, (item.__name__,)
        if isinstance(item, type) and _is_local(item):
            with suppress(*_UNEVALUABLE):
                get_annotations(item)  # Cloudpickle takes only those that have been evaluated.
        if isinstance(item, FunctionType):
            try:
                return super().reducer_override(item)
            except _UNEVALUABLE:
                item.__annotations__ = get_annotations(item, format=Format.STRING)
        return super().reducer_override(item)


def _is_local(kind: type) -> bool:
    return kind.__module__ == "__main__" or "<locals>" in kind.__qualname__
