import pytest

from howdah.client.hdfs.local import BLOCK_SIZE, LocalFileSystem
from howdah.client.hdfs.status import BlockLocation
from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import InvalidRequest
from howdah.mapreduce import InputFormat, Job
from howdah.mapreduce.splits import count_reducers, plan_splits

MB = 1024**2


@pytest.fixture
def plan(tmp_path):
    def plan(sizes, pattern="", job=Job, slots=3, settings=None):
        for name, size in sizes.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            with (tmp_path / name).open("wb") as file:
                file.truncate(size)
        config = Config(settings)
        file_systems = FileSystems(config, local=True)
        return plan_splits(job, [f"{tmp_path}/{pattern}"], config, file_systems, slots)

    return plan


def names(splits):
    return [piece.uri.rpartition("/")[2] for split in splits for piece in split.pieces]


@pytest.mark.parametrize("pattern", ["", "*", "part-?"])
def test_hidden_files_are_not_read(plan, pattern):
    sizes = {"part-0": 1, "_SUCCESS": 1, ".x.crc": 1, "_temporary/a": 1}
    assert names(plan(sizes, pattern)) == ["part-0"]


@pytest.mark.parametrize("name", ["_notes", "a[1].txt"])
def test_a_file_named_outright_is_read(plan, name):
    assert names(plan({name: 1}, name)) == [name]


def test_missing_input_is_an_error_and_empty_input_is_not(plan):
    with pytest.raises(FileNotFoundError, match="Input path does not exist"):
        plan({}, "*.txt")
    assert [split.size for split in plan({"empty": 0})] == [0]


def test_inner_folders_must_be_asked_for(plan):
    with pytest.raises(InvalidRequest, match=r"Not a file.*recursive=true"):
        plan({"inner/a": 1})
    recursive = {"mapreduce.input.fileinputformat.input.dir.recursive": "true"}
    assert names(plan({}, settings=recursive)) == ["a"]


@pytest.mark.parametrize(
    ("sizes", "count"), [([512], 3), ([1000], 6), ([1, 300, 7], 3), ([0.01] * 500, 3), ([0.5], 1)]
)
def test_splits_come_in_whole_waves_of_equal_size(plan, sizes, count):
    splits = plan({f"f{number}": int(size * MB) for number, size in enumerate(sizes)})
    split_sizes = [split.size for split in splits]
    assert len(splits) == count
    assert sum(split_sizes) == sum(int(size * MB) for size in sizes)
    assert max(split_sizes) < 1.05 * min(split_sizes)


def test_an_unsplittable_file_stays_whole(plan):
    class Whole(Job):
        input_format = InputFormat()

    assert [split.size for split in plan({"a": 900 * MB}, job=Whole)] == [900 * MB]


def test_reducers(plan):
    class Auto(Job):
        reducers = "auto"

    small, large = plan({"a": 1000}), plan({"a": 1000 * MB})
    assert count_reducers(Job, Config(), large, 3) == 1
    assert count_reducers(Auto, Config(), small, 3) == 1
    assert count_reducers(Auto, Config(), large, 3) == 6
    assert count_reducers(Auto, Config({"mapreduce.job.reduces": "0"}), large, 3) == 0
    assert count_reducers(Job, Config({"mapreduce.job.reduces": "auto"}), large, 3) == 6


def test_splits_stay_within_blocks_that_are_on_different_nodes(plan, monkeypatch):
    blocks = [BlockLocation(n * 8 * MB, 8 * MB, (f"node{n}",), ("/rack",)) for n in range(2)]
    monkeypatch.setattr(LocalFileSystem, "block_locations", lambda self, path: blocks)
    placed = [(split.size, split.nodes) for split in plan({"a": 16 * MB})]
    assert placed == [(4 * MB, ("node0",))] * 2 + [(4 * MB, ("node1",))] * 2


@pytest.mark.parametrize(
    ("sizes", "settings", "expected"),
    [
        ([100], {"maps": 4}, [25] * 4),
        ([105, 95, 1], {"maps": 2}, [105, 95, 1]),
        ([3, 100], {"maps": 3}, [3, 34, 34, 32]),
        ([70 * MB], {"maps": 1}, [BLOCK_SIZE, BLOCK_SIZE, 6 * MB]),
        ([900 * MB], {"maps": 9, "least": "1t"}, [900 * MB]),
    ],
)
def test_a_chosen_number_of_maps_gives_hadoops_splits(plan, sizes, settings, expected):
    keys = {"maps": "mapreduce.job.maps", "least": "mapreduce.input.fileinputformat.split.minsize"}
    settings = {keys[name]: str(value) for name, value in settings.items()}
    splits = plan({f"f{number}": size for number, size in enumerate(sizes)}, settings=settings)
    assert [split.size for split in splits] == expected
