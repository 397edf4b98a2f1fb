"""The output folder and the history, across ApplicationMasters that die or linger."""

import pytest

from howdah.client.hdfs.local import LocalFileSystem
from howdah.client.jobs.history import DamagedRecord, JobRecords, pack_record, unpack_record
from howdah.common.errors import HowdahError
from howdah.common.yarn import Fenced
from howdah.mapreduce.master.reports import masked_settings
from howdah.mapreduce.run.output import PendingOutput
from howdah.proto import mapreduce_pb2 as pb

FILES = {"first": ["part-0"], "second": ["part-1", "named/part-1"]}


@pytest.fixture(params=["local", "hdfs"])
def place(request, tmp_path):
    """A file system, and a folder of the test's own in it."""
    if request.param == "local":
        yield LocalFileSystem(), str(tmp_path)
    else:
        with request.getfixturevalue("cluster").filesystem() as fs:
            yield fs, f"/commit/{tmp_path.name}"


def master(place, number, job="job_1_0001"):
    fs, folder = place
    output = PendingOutput(fs, f"{folder}/out", job, number)
    output.take_over()
    return output


def finish_tasks(place, output):
    folder_id = output.prepare()
    for attempt, names in (FILES | {"loser": ["part-0"]}).items():
        for name in names:
            place[0].write_bytes(f"{output.attempt_folder(attempt)}/{name}", attempt.encode())
    return folder_id


def contents(place):
    fs, folder = place
    files = [status.path for status in fs.walk(folder) if not status.is_dir]
    return {path.removeprefix(folder): fs.read_bytes(path) for path in files}


COMPLETE = {
    "/out/_SUCCESS": b"",
    "/out/part-0": b"first",
    "/out/part-1": b"second",
    "/out/named/part-1": b"second",
}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("steps_done", range(4))
def test_the_next_master_finishes_a_commit_from_any_step(place, steps_done, overwrite):
    if overwrite:
        place[0].write_bytes(f"{place[1]}/out/_SUCCESS", b"old")
    first = master(place, 1)
    folder_id = finish_tasks(place, first)
    steps = [
        lambda: first.assemble({"first": FILES["first"]}),
        lambda: first.assemble(FILES),
        lambda: first.commit(overwrite),
    ]
    for step in steps[:steps_done]:
        step()

    second = master(place, 2)
    assert second.is_committed(folder_id) == (steps_done == 3)
    if steps_done < 3:
        second.assemble(FILES)
        second.commit(overwrite)
    second.discard()
    assert contents(place) == COMPLETE


@pytest.mark.parametrize("had_begun", [False, True])
def test_a_replaced_master_can_neither_commit_nor_start_afresh(place, had_begun):
    zombie = master(place, 1)
    if had_begun:
        finish_tasks(place, zombie)
        zombie.assemble(FILES)
    master(place, 3).prepare()

    for step in (zombie.prepare, lambda: zombie.assemble(FILES), lambda: zombie.commit(False)):
        with pytest.raises((FileExistsError, FileNotFoundError, NotADirectoryError)):
            step()
    with pytest.raises(Fenced):
        zombie.require_entitled()
    with pytest.raises(Fenced):
        master(place, 2)
    assert not place[0].exists(f"{place[1]}/out")


def test_a_replaced_master_does_not_take_an_older_output_for_its_own(place):
    place[0].write_bytes(f"{place[1]}/out/_SUCCESS", b"")
    folder_id = finish_tasks(place, master(place, 1))
    zombie = master(place, 2)
    master(place, 3)
    assert not zombie.is_committed(folder_id)


def test_a_winner_whose_file_has_gone_stops_the_commit(place):
    output = master(place, 1)
    finish_tasks(place, output)
    place[0].delete(f"{output.attempt_folder('first')}/part-0")
    with pytest.raises(FileNotFoundError):
        output.assemble(FILES)


def test_overwrite_spares_a_folder_that_appeared_meanwhile_and_is_no_output(place):
    output = master(place, 1)
    finish_tasks(place, output)
    output.assemble(FILES)
    place[0].write_bytes(f"{place[1]}/out/precious", b"!")
    with pytest.raises(FileExistsError):
        output.commit(overwrite=True)
    output.discard()
    assert contents(place) == {"/out/precious": b"!"}


def record(state):
    return pb.JobRecord(status=pb.JobStatus(id="job_1_0001", state=state))


def test_a_verdict_outranks_later_progress_and_the_first_history_stands(place):
    records = JobRecords(*place, "job_1_0001")
    assert (records.latest(), records.history()) == (None, None)
    records.save_verdict(1, record(pb.SUCCEEDED))
    records.save_progress(2, record(pb.RUNNING))
    assert records.latest() == record(pb.SUCCEEDED)

    records.publish_verdict(1)
    records.save_verdict(2, record(pb.FAILED))
    with pytest.raises(FileExistsError):
        records.publish_verdict(2)
    records.discard_drafts()
    assert records.history() == record(pb.SUCCEEDED)
    assert list(contents(place)) == ["/job_1_0001/history"]


def test_a_history_that_is_cut_corrupt_or_newer_is_refused():
    whole = pack_record(record(pb.SUCCEEDED))
    for length in range(len(whole)):
        with pytest.raises(DamagedRecord):
            unpack_record(whole[:length], "history")
    with pytest.raises(DamagedRecord):
        unpack_record(whole[:14] + bytes([whole[14] ^ 4]) + whole[15:], "history")
    with pytest.raises(HowdahError, match="newer Howdah"):
        unpack_record(whole[:7] + b"\2" + whole[8:], "history")


def test_secrets_are_masked_in_a_history():
    settings = {"db.password": "p", "db.url": "postgresql://ana:p@host/db", "top": "10"}
    assert masked_settings(pb.JobSpec(settings=settings)) == {
        "db.password": "******",
        "db.url": "postgresql://ana:******@host/db",
        "top": "10",
    }
