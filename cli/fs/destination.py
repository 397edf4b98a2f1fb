"""Where each source of a copy or a move ends up."""

import errno
from collections.abc import Iterator

from howdah.cli.fs.call import Call
from howdah.cli.fs.items import Item
from howdah.common.errors import InvalidRequest


def split_arguments(call: Call) -> tuple[list[str], str]:
    """The sources, and the destination, which is the working folder if there is none."""
    *sources, last = call.arguments
    return (sources, last) if sources else ([last], ".")


def single(call: Call, pattern: str) -> Item:
    item, *others = call.expand(pattern)
    if others:
        raise InvalidRequest(f"`{pattern}': Too many matches")
    return item


def pair_up(call: Call, sources: list[Item], destination: Item) -> Iterator[tuple[Item, Item]]:
    """Each source that can go there, with its target. An existing folder is gone into."""
    if len(sources) > 1:
        destination.require_dir()
    elif not destination.found:
        destination.require_parent()
    elif not destination.is_dir and not call.has("-f"):
        raise destination.error(errno.EEXIST)
    for source in sources:
        target = destination.child(source.name, None) if destination.is_dir else destination
        if not source.found:
            call.report(source.error(errno.ENOENT))
        elif reason := _overlap(source, target):
            call.report(InvalidRequest(f"`{source.shown}' to `{target.shown}': {reason}"))
        else:
            yield source, target


def _overlap(source: Item, target: Item) -> str | None:
    if source.fs is not target.fs:
        return None
    if source.path == target.path:
        return "are identical"
    if source.is_dir and target.path.startswith(source.path.rstrip("/") + "/"):
        return "is a subdirectory of itself"
    return None
