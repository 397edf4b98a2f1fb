"""Mistakes that would otherwise give a wrong result without a word."""

import itertools
from itertools import chain, islice

import pytest

from howdah.mapreduce import Job, chained
from howdah.testing.jobs import TaskFailed, run_job


def mean(marks):
    return sum(marks) / max(len(list(marks)), 1)


def in_slices(marks):
    marks = iter(marks)
    return sum(sum(some) for some in iter(lambda: list(islice(marks, 2)), []))


def job_with(step, read):
    return type("Reading", (Job,), {step: lambda self, key, marks: [(key, read(marks))]})


@pytest.mark.parametrize("step", ["reduce", "combine"])
@pytest.mark.parametrize("read", [mean, lambda marks: any(marks) and sum(marks)])
@pytest.mark.parametrize("pairs", [[("a", 1)], [("a", 1), ("a", 2), ("b", 3)] * 3])
def test_a_second_loop_over_values_fails(step, read, pairs):
    with pytest.raises(TaskFailed, match=r"(?s)test_rereading.*list\(values\).*the key 'a'"):
        run_job(job_with(step, read), pairs)


@pytest.mark.parametrize(
    "read", [in_slices, lambda marks: next(marks) + sum(marks), lambda marks: sum(list(marks))]
)
def test_reading_on_from_where_it_stopped_is_allowed(read):
    pairs = [("a", 1), ("b", 2), ("b", 3), ("b", 4), ("c", 5)]
    assert run_job(job_with("reduce", read), pairs) == [("a", 1), ("b", 9), ("c", 5)]


def first_and_rest(self, key, marks):
    first = next(iter(marks))
    yield key, sum(chain([first], marks))


def head_and_rest(self, key, marks):
    head = list(itertools.islice(marks, 2))
    return [(key, sum(head) + sum(mark for mark in marks))]


def slice_by_slice(self, key, marks):
    total = 0
    while some := list(islice(marks, 2)):
        total += sum(some)
    yield key, total


@pytest.mark.parametrize("step", ["reduce", "combine"])
@pytest.mark.parametrize(
    "method", [first_and_rest, head_and_rest, slice_by_slice, chained(head_and_rest, Job.map)]
)
@pytest.mark.parametrize("marks", [[1, 1, 1, 1, 1], [1, 2, 3, 4, 5]])
def test_a_loop_goes_on_after_a_step_however_few_values_are_left(step, method, marks):
    # So many groups that the interpreter specializes the method's calls on the way.
    groups = {key: marks[: key % 5 + 1] for key in range(200)}
    pairs = [(key, mark) for key, some in groups.items() for mark in some]
    expected = [(key, sum(some)) for key, some in groups.items()]
    job = type("Stepping", (Job,), {"reduce": method, step: method})
    assert run_job(job, pairs) == expected


@pytest.mark.parametrize(
    "reduce",
    [
        lambda self, key, marks: [(next(iter(marks)), sum(marks) + len(list(marks)))],
        lambda self, key, marks: [(sum(marks), list(islice(marks, 2)))],
        lambda self, key, marks: [(list(islice(sorted(marks), 2)), sum(marks))],
        lambda self, key, marks: [(list(islice(marks, 1, None)), sum(marks))],
        lambda self, key, marks: [(next(marks) + sum(iter(marks)), sum(marks))],
    ],
)
def test_a_step_does_not_excuse_a_second_pass(reduce):
    with pytest.raises(TaskFailed, match="second loop"):
        run_job(type("Stepping", (Job,), {"reduce": reduce}), [("a", 1), ("a", 2), ("a", 3)])


def returns_a_record(self, key, value):
    return [(key, 1)] if key == "a" else ((key, 1), (2, 3))


@pytest.mark.parametrize(
    "methods",
    [
        {"map": returns_a_record},
        {"combine": returns_a_record},
        {"reduce": returns_a_record},
        {"map": chained(Job.map, returns_a_record)},
        {"map": chained(returns_a_record, Job.map)},
    ],
)
def test_a_returned_pair_of_pairs_is_not_taken_for_two_records(methods):
    with pytest.raises(TaskFailed, match=r"returned \(\('b', 1\), \(2, 3\)\); write `yield"):
        run_job(type("Returning", (Job,), methods), [("a", 1), ("b", 2)] * 3)


def unless_b(key):
    return next(each for each in [key] if each != "b")


def returns_unless_b(self, key, value):
    return [(unless_b(key), 1)]


@pytest.mark.parametrize(
    "members",
    [
        {"map": returns_unless_b},
        {"combine": returns_unless_b},
        {"reduce": returns_unless_b},
        {"map": chained(Job.map, returns_unless_b)},
        {"sort_by": unless_b},
    ],
)
def test_a_stray_stop_iteration_does_not_pass_for_the_end_of_the_records(members):
    with pytest.raises(TaskFailed, match=r"(?s)in unless_b.*StopIteration came out"):
        run_job(type("Stopping", (Job,), members), [("a", 1), ("b", 2), ("c", 3)] * 3)
