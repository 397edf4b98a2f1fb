import os
import time

from howdah.client.jobs.status import APPLICATION_TYPE
from howdah.mapreduce import Job
from howdah.proto.resourcemanager_pb2 import Submission


class Skewed(Job):
    """Nearly every record goes to one reducer."""

    reducers = 3

    def map(self, offset, line):
        for number in range(3000):
            yield ("common" if number % 50 else str(number)), 1

    def reduce(self, key, ones):
        yield key, sum(ones)


class Failing(Job):
    def map(self, offset, line):
        print("<script>printed</script>", flush=True)
        raise ValueError("<b>no good</b>")


class Held(Job):
    """Says each line, and then waits until the local file that the line names exists."""

    reducers = 0

    def map(self, offset, line):
        print("waiting for", os.path.basename(line), flush=True)
        while not os.path.exists(line):
            time.sleep(0.02)
        yield line, 1


def sleeper(places):
    """A job whose ApplicationMaster never answers, so whoever kills it must clean up."""
    master, note = {"command": "sleep 600"}, places.SerializeToString()
    return Submission(type=APPLICATION_TYPE, master=master, master_memory_mb=64, note=note)
