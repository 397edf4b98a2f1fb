"""The checker, on histories small enough to judge by eye."""

import pytest

from tests.chaos.history import Operation, check

DOUBT = "Unavailable: no answer"


def judge(*rows):
    """Each row is a kind, a beginning, an end, a value and perhaps an error."""
    found = check([Operation(kind, "/name", *rest) for kind, *rest in rows])
    return [violation.partition(":")[0] for violation in found]


@pytest.mark.parametrize(
    "rows",
    [
        [("write", 0, 3, 1), ("read", 1, 2, 0)],
        [("write", 0, 3, 1), ("read", 1, 2, 1)],
        [("write", 0, 1, 1, DOUBT), ("read", 2, 3, 0)],
        [("write", 0, 1, 1, DOUBT), ("write", 2, 3, 2), ("read", 4, 5, 1)],
        [("append", 0, 1, 0, DOUBT), ("append", 2, 3, 1), ("scan", 4, 5, [1])],
        [("job", 0, 1, "ran"), ("job", 2, 3, "exact")],
    ],
)
def test_what_overlaps_or_is_in_doubt_may_go_either_way(rows):
    assert judge(*rows) == []


@pytest.mark.parametrize(
    ("violation", "rows"),
    [
        ("stale or lost", [("write", 0, 1, 1), ("read", 2, 3, 0)]),
        ("stale or lost", [("write", 0, 9, 1), ("read", 1, 2, 1), ("read", 3, 4, 0)]),
        ("stale or lost", [("append", 0, 1, 0), ("scan", 2, 3, [])]),
        ("applied twice", [("write", 0, 1, 2, "FileNotFoundError: gone")]),
        ("applied twice", [("append", 0, 1, 0, DOUBT), ("scan", 2, 3, [0, 0])]),
        ("never written", [("write", 0, 1, 1), ("read", 2, 3, "garbled")]),
        ("never written", [("write", 2, 3, 1), ("read", 0, 1, 1)]),
        ("never written", [("scan", 0, 1, [-1])]),
        ("out of order", [("append", 0, 1, 0), ("append", 2, 3, 1), ("scan", 4, 5, [1, 0])]),
        ("wrong output", [("job", 0, 1, "ran"), ("job", 2, 3, "wrong")]),
    ],
)
def test_each_broken_promise_is_named(violation, rows):
    assert judge(*rows) == [violation]
