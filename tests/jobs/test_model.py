"""The engine's random jobs, on real processes."""

import pickle

import pytest

from howdah.mapreduce import submit
from howdah.mapreduce.counters import SPILLED_RECORDS, Counters
from howdah.mapreduce.run.wire import unpack_counters
from tests.mapreduce import test_model as model
from tests.mapreduce.engine import Result

KINDS = [model.test_any_keys_and_values, model.test_aggregates, model.test_sorting_and_grouping]


@pytest.fixture
def run(job_files, tmp_path):
    def run(job, *contents, memory, settings):
        inputs = [tmp_path / f"in{number}" for number in range(len(contents))]
        for path, pairs in zip(inputs, contents, strict=True):
            job_files.write_bytes(path, pickle.dumps(pairs))
        params = settings | {"howdah.task.buffer-share": memory / 2**31}
        with submit(job, inputs, tmp_path / "out", params=params) as handle:
            counters = Counters(unpack_counters(handle.wait().counters))
        parts = job_files.glob(tmp_path / "out/part*")
        return Result({part.name: job_files.read_bytes(part.path) for part in parts}, counters)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_job_equals_the_model(seed, run, monkeypatch):
    monkeypatch.setattr(model, "run", run)
    KINDS[seed % len(KINDS)](seed)


def test_a_job_that_spills_keeps_every_type(run):
    values = [value for some in model.VALUES for value in some]
    files = [[(key, value) for key in model.KEYS[7] for value in values]] * 2
    formats = {"input_format": model.PickleInput(), "output_format": model.PickleOutput()}
    job = type("Collect", (model.Job,), {"reduce": model.collect, **formats})
    result = run(job, *files, memory=20_000, settings={"mapred.max.split.size": 1})
    assert result.counters[SPILLED_RECORDS] > 0
    assert repr(result.pairs) == repr(model.model(files, model.collect))
