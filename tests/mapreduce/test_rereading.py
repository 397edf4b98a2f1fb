import runpy
import textwrap

import pytest

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.job import check_job


def job_with(body, folder, step="reduce"):
    head = f"from howdah.mapreduce import Job\nclass J(Job):\n  def {step}(self, key, marks):\n"
    (folder / "job.py").write_text(head + textwrap.indent(body, "    "))
    return runpy.run_path(str(folder / "job.py"))["J"]


@pytest.mark.parametrize("step", ["reduce", "combine"])
@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("yield key, sum(marks) / len(list(marks))", 4),
        ("yield key, (min(marks), max(m for m in marks))", 4),
        ("total = sum(marks)\nfor mark in marks:\n  yield key, mark / total", 5),
        ("for mark in marks:\n  yield key, mark\nif key:\n  yield key, [m for m in marks]", 6),
    ],
)
def test_a_second_reading_is_refused(tmp_path, step, body, line):
    with pytest.raises(InvalidRequest, match=f"{step} reads marks a second time on line {line},"):
        check_job(job_with(body, tmp_path, step))


@pytest.mark.parametrize(
    "body",
    [
        "marks = list(marks)\nyield key, sum(marks) / len(marks)",
        "first = next(marks)\nyield key, first + sum(marks)",
        "yield key, min(marks) if key else max(marks)",
        "if key:\n  return [(key, min(marks))]\nreturn [(key, max(marks))]",
        "for mark in marks:\n  if mark:\n    break\nyield key, sum(marks)",
        "for mark in marks:\n  yield mark, next(marks)",
        "while some := list(islice(marks, 9)):\n  yield key, some",
    ],
)
def test_reading_on_from_where_it_stopped_is_allowed(tmp_path, body):
    assert check_job(job_with(body, tmp_path)) is None
