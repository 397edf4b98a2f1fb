"""Far more data than a container's memory. It needs about 10 GB of disk."""

import random
import zlib

import pytest

from howdah.client.jobs.status import counters_of
from howdah.mapreduce import Job, submit

SEEDS, VALUES_PER_SEED, VALUE_BYTES = 3000, 1000, 1000


def values_of(seed):
    data = random.Random(seed).randbytes(VALUES_PER_SEED * VALUE_BYTES)
    return (data[at : at + VALUE_BYTES] for at in range(0, len(data), VALUE_BYTES))


def digest(values):
    """It depends on their order too."""
    size = checksum = 0
    for value in values:
        size, checksum = size + len(value), zlib.crc32(value, checksum)
    return f"{size} {checksum}"


class OneKey(Job):
    def map(self, offset, seed):
        return (("hot", value) for value in values_of(int(seed)))

    def reduce(self, key, values):
        yield key, digest(values)


@pytest.mark.large
@pytest.mark.timeout(1800)
def test_three_gigabytes_under_one_key_pass_through_containers_of_one(new_cluster):
    cluster = new_cluster(nodes=3)
    params = {"mapreduce.map.memory.mb": 1024, "mapreduce.reduce.memory.mb": 1024}
    with cluster.filesystem() as fs:
        fs.write_bytes("/seeds", "".join(f"{seed}\n" for seed in range(SEEDS)).encode())
        with submit(OneKey, "/seeds", "/out", params=params, config=cluster.config) as job:
            status = job.wait()
        output = fs.read_bytes("/out/part-r-00000").decode()

    expected = digest(value for seed in range(SEEDS) for value in values_of(seed))
    assert expected.startswith("3000000000 ")
    assert output == f"hot\t{expected}\n"
    assert not status.recent_failures
    assert counters_of(status)["Map-Reduce Framework"]["Reduce input groups"] == 1
