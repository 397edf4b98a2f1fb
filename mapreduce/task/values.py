"""What `reduce` and `combine` get: one iterator, which refuses a second pass."""

import dis
import inspect
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

from howdah.common.errors import InvalidRequest


class Values:
    """A loop gets the plain iterator, so the guard costs nothing for each value."""

    __slots__ = ("_is_taken", "_iterator")

    def __init__(self, iterator: Iterator[Any]) -> None:
        self._iterator = iterator
        self._is_taken = False

    def __iter__(self) -> Iterator[Any]:
        if self._is_taken:
            raise InvalidRequest(
                "a key's values stream, and this is a second loop over them; begin with "
                "`values = list(values)` to read them again, or `values = iter(values)` to read on"
            )
        self._is_taken = True
        return self._iterator

    def __next__(self) -> Any:
        return next(self._iterator)


class _SteppedValues(Values):
    """Counts neither `next(iter(values))` nor `islice(values, n)` as a loop.

    Only the calling code tells them from one: of a short group they read all, just as `sum` does.
    """

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        iterator, caller = super().__iter__(), sys._getframe(1)
        self._is_taken = not _is_step(caller.f_code, caller.f_lasti)
        return iterator


def guard_for(method: Callable[..., Any]) -> type[Values]:
    """Looking at the caller takes time for each key, which most methods are spared."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    names = {*code.co_names, *code.co_freevars} if code else set()
    return _SteppedValues if "islice" in names or {"next", "iter"} <= names else Values


@lru_cache(maxsize=256)
def _is_step(code: CodeType, offset: int) -> bool:
    """Whether the call at this offset is `iter` straight inside `next`, or `islice` with an end."""
    run = [each for each in dis.get_instructions(code) if each.offset <= offset]
    loads = [each for each in run if each.opname.startswith("LOAD")]
    words = [each.argval for each in loads]
    # A call's source begins where that of its function's name does.
    own = [at for at, each in enumerate(loads) if _start(each) == _start(run[-1])]
    if not own:
        return False
    name = own[-1]
    if words[name] == "islice":
        return None not in words[name:]
    return words[name - 1 : name + 1] == ["next", "iter"]


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None]:
    assert instruction.positions
    return instruction.positions.lineno, instruction.positions.col_offset
