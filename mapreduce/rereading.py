"""Finds a step that reads its `values` after it has used them up, and so would get nothing.

It reads the source, which costs a running job nothing, and reports only what is certain. A guard
on the iterator could not tell this mistake from reading in slices until one comes back empty.
"""

from __future__ import annotations

import ast
import linecache
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType

_READ_ALL = {"dict", "frozenset", "list", "max", "min", "set", "sorted", "sum", "tuple"}
#: Their parts may run later, or never.
_UNCERTAIN = (ast.BoolOp, ast.Compare, ast.GeneratorExp, ast.IfExp, ast.Lambda)
_COMPREHENSIONS = (ast.DictComp, ast.ListComp, ast.SetComp)
_PLAIN_STATEMENTS = (ast.AnnAssign, ast.Assign, ast.AugAssign, ast.Expr, ast.Return)


def second_reading(step: Callable[..., object]) -> str | None:
    """What is wrong, if `step(self, key, values)` is sure to read `values` twice."""
    code = getattr(step, "__code__", None)
    if not code or code.co_argcount < 3 or not (function := _definition(code)):
        return None
    name = code.co_varnames[2]
    if any(not isinstance(use.ctx, ast.Load) for use in _uses(function, name)):
        return None  # As in `values = list(values)`.
    is_used_up = False
    for statement in function.body:
        readings = list(_full_readings(statement, name))
        if (is_used_up and _uses(statement, name)) or len(readings) > 1:
            return (
                f"{function.name} reads {name} a second time on line {statement.lineno}, and would "
                f"get nothing, since it is an iterator; begin with `{name} = list({name})`"
            )
        is_used_up = is_used_up or bool(readings)
    return None


def _definition(code: CodeType) -> ast.FunctionDef | None:
    wanted = (code.co_name, code.co_firstlineno)
    with suppress(SyntaxError):  # The file has changed since it was loaded.
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if isinstance(node, ast.FunctionDef) and (node.name, node.lineno) == wanted:
                return node
    return None


def _uses(tree: ast.AST, name: str) -> list[ast.Name]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == name]


def _full_readings(node: ast.AST, name: str) -> Iterator[ast.AST]:
    """The parts of `node` that always run, and read `name` to its end."""
    match node:
        case ast.For(iter=source):
            if not any(isinstance(part, ast.Break) for part in ast.walk(node)):
                yield from [node] if _draws_on(source, name) else _full_readings(source, name)
        case ast.Call(ast.Name(called), [source]) if called in _READ_ALL and _draws_on(
            source, name
        ):
            yield node
        case _ if isinstance(node, _COMPREHENSIONS):
            if _draws_on(node.generators[0].iter, name):
                yield node
        case ast.expr() if not isinstance(node, _UNCERTAIN):
            for child in ast.iter_child_nodes(node):
                yield from _full_readings(child, name)
        case _ if isinstance(node, _PLAIN_STATEMENTS) and node.value:
            yield from _full_readings(node.value, name)


def _draws_on(source: ast.expr, name: str) -> bool:
    if isinstance(source, ast.GeneratorExp):
        return _draws_on(source.generators[0].iter, name)
    return isinstance(source, ast.Name) and source.id == name
