from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.hdfs_pb2 import DatanodeInfo
from howdah.proto.namenode_pb2 import Health
from howdah.web.attempts import now_ms
from howdah.web.console import analysis, health, timeline, wording


def job_of(spans):
    status = pb.JobStatus(started_ms=1, finished_ms=max(end for _, end in spans) + 1)
    for index, (start, end) in enumerate(spans):
        task = status.tasks.add(is_map=True, index=index)
        task.attempts.add(node="n", state=pb.SUCCEEDED, started_ms=start, finished_ms=end)
    return status


@given(st.lists(st.tuples(st.integers(1, 100), st.integers(1, 50)), min_size=1, max_size=20))
def test_no_attempt_hides_another(starts_and_lengths):
    status = job_of([(start, start + length) for start, length in starts_and_lengths])
    (row,) = timeline.draw(status, analysis.runs_of(status)).rows
    assert len(row.bars) == len(status.tasks)
    for left, right in pairwise(row.bars):
        gap_percent = right.start_percent - left.start_percent - left.width_percent
        assert left.lane != right.lane or gap_percent > -0.02


def test_a_huge_job_is_drawn_in_few_bars_that_still_mark_the_exceptions():
    status = job_of([(at * 10 + 1, at * 10 + 9) for at in range(10_000)])
    status.tasks[5000].attempts[0].state = pb.FAILED
    status.tasks[7000].attempts[0].is_speculative = True
    (row,) = timeline.draw(status, analysis.runs_of(status)).rows
    assert len(row.bars) < 2 * timeline.BARS_MAX
    marked = [bar.classes for bar in row.bars if bar.classes != "map succeeded"]
    assert marked == ["map failed", "map succeeded speculative"]


def test_a_straggler_is_named():
    status = job_of([(1, 1001), (1, 1001), (1, 60_001)])
    (finding,) = analysis.findings(status, analysis.runs_of(status), None)
    assert finding.text == "Map 2 took 1 min on n, where most take 1 s."


def test_a_failure_that_was_made_good_names_its_cause():
    status = job_of([(1, 1001), (1, 1001), (1, 60_001)])
    attempt = status.tasks[2].attempts[0]
    attempt.state, attempt.diagnostics = pb.FAILED, 'Traceback:\n  File "a"\nKeyError: 1'
    failure, straggler = analysis.findings(status, analysis.runs_of(status), None)
    assert failure.text == "1 attempt failed on n (KeyError: 1)."
    assert failure.link.endswith("/attempts?q=failed")
    assert straggler.text.startswith("Map 2 failed after 1 min")


def test_lost_blocks_and_dead_nodes_are_findings():
    storage = Health(live_nodes=1, started_ms=now_ms(), stats={"missing_blocks": 2})
    assert [finding.level for finding in health.storage_findings(storage)] == ["bad"]
    dead = DatanodeInfo(id={"host_name": "a"}, liveness=DatanodeInfo.DEAD)
    retired = DatanodeInfo(liveness=DatanodeInfo.DEAD, admin_state=DatanodeInfo.DECOMMISSIONED)
    (finding,) = health.machine_findings(health.machines([dead, retired], []))
    assert finding.text == "1 DataNode is dead: a."


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (wording.headline('Traceback:\n  File "a"\n    b()\nKeyError: 1\nwhile…'), "KeyError: 1"),
        (wording.size(1023), "1023 B"),
        (wording.size(1536), "1.5 KiB"),
        (wording.duration(3_725_000), "1 h 2 min"),
        (wording.moment(2**63), "9999-12-31 23:59:59 UTC"),
        (wording.percent(float("nan")), 0),
        (wording.prose("<a> `<b>`"), "&lt;a&gt; <code>&lt;b&gt;</code>"),
    ],
)
def test_wording(shown, expected):
    assert shown == expected
