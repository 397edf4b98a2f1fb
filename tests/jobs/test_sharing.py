"""Jobs that compete: for an output folder, or for too few containers."""

import pytest

from howdah.common.errors import InvalidRequest
from howdah.mapreduce.run.handle import JobFailed
from howdah.proto import mapreduce_pb2 as pb
from howdah.testing.cluster import wait_until
from tests.jobs.gated import MAPS
from tests.jobs.trial import attempts_of

MEMORY_MB, VCORES = "yarn.nodemanager.resource.memory-mb", "yarn.nodemanager.resource.cpu-vcores"


def test_of_two_jobs_that_race_to_one_folder_one_wins(trial, gates):
    gates.set("commit")
    handles = [trial.submit(), trial.submit()]
    trial.visitor("commit", 1)
    gates.open("commit")

    finals = {list(handle.follow())[-1].state: handle for handle in handles}
    trial.check(finals[pb.SUCCEEDED])
    with pytest.raises(JobFailed, match="the output already exists"):
        finals[pb.FAILED].wait()
    assert trial.names(trial.folder) == ["in", "out"]


@pytest.mark.slow
def test_five_jobs_share_one_small_node(new_cluster, new_trial, gates):
    trial = new_trial(new_cluster(settings={MEMORY_MB: 2048, VCORES: 1}))
    gates.set("map0")
    outputs = [f"{trial.output}{number}" for number in range(5)]
    handles = [trial.submit(output=output) for output in outputs]
    waiting = wait_until(lambda: (status := handles[-1].status()).waiting_reason and status)
    assert waiting.state == pb.WAITING
    with pytest.raises(InvalidRequest, match=r"4,?096"):
        trial.submit(params={"mapreduce.map.memory.mb": 4096})
    gates.open("map0")
    for handle, output in zip(handles, outputs, strict=True):
        trial.check(handle, output)


@pytest.mark.parametrize("where", ["local", pytest.param("cluster", marks=pytest.mark.slow)])
def test_early_reducers_leave_room_for_a_map_that_fails(where, new_cluster, new_trial, gates):
    two_slots = {MEMORY_MB: 2560, VCORES: 2}
    trial = new_trial(new_cluster(settings=two_slots) if where == "cluster" else None)
    last = f"map{MAPS - 1}"
    gates.set(last)
    gates.set(last, "trap")
    handle = trial.submit(reducers=4)
    trial.wait_until(handle, lambda status: status.reduces.running)
    gates.open(last)

    attempts = attempts_of(trial.check(handle), "m", MAPS - 1)
    assert [attempt.state for attempt in attempts] == [pb.FAILED, pb.SUCCEEDED]
