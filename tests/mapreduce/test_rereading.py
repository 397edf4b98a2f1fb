"""Mistakes that would otherwise give a wrong result without a word."""

from itertools import islice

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
