"""`-find`. Its only operator is "and", so an expression is a list of steps."""

from collections.abc import Callable
from itertools import takewhile

from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.client.hdfs import globs
from howdah.common.errors import InvalidRequest

Step = Callable[[Item], bool]


def find(call: Call) -> None:
    words = call.arguments
    while words[:1] in (["-L"], ["-H"]):  # They concern links, which HDFS does not have.
        words = words[1:]
    paths = list(takewhile(lambda word: not word.startswith("-") and word != "(", words))
    steps = _parse(words[len(paths) :])
    call.for_each(lambda item: all(step(item) for step in steps), paths or ["."], recursive=True)


def _parse(expression: list[str]) -> list[Step]:
    steps, prints = [], False
    words = iter(expression)
    for word in words:
        if word in ("-name", "-iname"):
            pattern = next(words, None)
            if pattern is None:
                raise InvalidRequest(f"{word} needs a pattern")
            steps.append(_named(pattern, str.lower if word == "-iname" else str))
        elif word in ("-print", "-print0"):
            steps.append(_printer("\0" if word == "-print0" else "\n"))
            prints = True
        elif word not in ("-a", "-and", "(", ")"):
            raise InvalidRequest(f"Unexpected argument: {word}")
    return steps if prints else [*steps, _printer("\n")]


def _named(pattern: str, fold: Callable[[str], str]) -> Step:
    matches = globs.matcher(fold(pattern))
    return lambda item: matches(fold(item.name))


def _printer(end: str) -> Step:
    def step(item: Item) -> bool:
        print(item.shown, end=end)
        return True

    return step
