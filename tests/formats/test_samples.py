"""What any release has stored must open. If this fails, mend the code and leave the samples be."""

import json
import shutil
from pathlib import Path

import pytest

from howdah.common.journal.survey import Survey
from howdah.namenode.state import image
from howdah.namenode.state.state import State
from howdah.proto.edits_pb2 import Edit
from tests.formats.sampling import describe, write

SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "sample")


def test_a_sample_reads_as_it_did_when_it_was_written(sample):
    assert describe(sample) == json.loads((sample / "expected.json").read_bytes())


def test_a_samples_edits_add_up_to_its_image(sample):
    loaded = image.rebuild(Survey([sample / "name"]))
    loaded.check_invariants()
    replayed = image.catch_up(State(), Survey([sample / "name"], after_txid=0))
    assert image.dump(replayed) == image.dump(loaded)


def test_a_new_sample_has_every_kind_of_edit(tmp_path):
    write(tmp_path)
    edits = [edit for record in describe(tmp_path)["edits"] for edit in record["edits"]]
    assert set().union(*edits) == set(Edit.DESCRIPTOR.fields_by_name)
