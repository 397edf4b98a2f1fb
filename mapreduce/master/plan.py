"""From a job's settings and input to its tasks, and the rules that they run by."""

from pathlib import Path
from typing import NamedTuple

from howdah.client.hdfs.uris import FileSystems
from howdah.common.config import Config
from howdah.common.errors import LimitExceeded
from howdah.common.settings import master as settings
from howdah.mapreduce.job import Job
from howdah.mapreduce.master.core.model import KindPolicy, Placement, Policy
from howdah.mapreduce.run.wire import pack_split
from howdah.mapreduce.splits import count_reducers, plan_splits
from howdah.mapreduce.task.attempt import Attempt, Progress
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.yarn_pb2 import Resource

#: What the master needs for each task, as it saves its progress, with some to spare.
_TASK_KB = 16


class Plan(NamedTuple):
    splits: list[pb.Split]
    reduces: int
    boundaries: list[bytes]

    @classmethod
    def recorded(cls, record: pb.JobRecord) -> Plan:
        """The input may have changed since, and the finished tasks belong to the first plan."""
        splits = [task.split for task in record.status.tasks if task.is_map]
        return cls(splits, record.status.reduces.tasks, list(record.boundaries))

    def placements(self) -> list[Placement]:
        return [
            Placement(
                tuple(split.nodes), tuple(split.racks), sum(each.length for each in split.pieces)
            )
            for split in self.splits
        ]


def make_plan(
    job: type[Job], spec: pb.JobSpec, file_systems: FileSystems, cluster: Resource
) -> Plan:
    config = file_systems.config
    maps = read_policy(config).maps
    slots = max(min(cluster.memory_mb // maps.memory_mb, cluster.vcores // maps.vcores), 1)
    splits = plan_splits(job, spec.inputs, config, file_systems, slots)
    reduces = count_reducers(job, config, splits, slots)
    if spec.records:  # A local job's master has no limit.
        _check_room(len(splits) + reduces, config)
    boundaries = []
    if job.total_order and reduces > 1:
        from howdah.mapreduce.task.sampling import sample_boundaries

        memory_bytes = maps.memory_mb * 1024**2
        sampler = Attempt(
            job, config, file_systems, 0, reduces, memory_bytes, Path.cwd(), "", Progress()
        )
        boundaries = sample_boundaries(sampler, splits)
    return Plan([pack_split(split) for split in splits], reduces, boundaries)


def _check_room(tasks: int, config: Config) -> None:
    """Or the master would run out of memory hours later, once its tasks have their counters."""
    memory_mb = tasks * _TASK_KB // 1024
    if memory_mb > config[settings.MASTER_MEMORY_MB]:
        raise LimitExceeded(
            f"the job has {tasks:,} tasks, too many for its ApplicationMaster's memory: "
            f"raise {settings.MASTER_MEMORY_MB.key} to {memory_mb}, or have fewer tasks"
        )


def read_policy(config: Config) -> Policy:
    return Policy(
        maps=KindPolicy(
            config[settings.MAP_ATTEMPTS_MAX],
            config[settings.MAP_SPECULATIVE],
            config[settings.MAP_MEMORY_MB],
            config[settings.MAP_VCORES],
        ),
        reduces=KindPolicy(
            config[settings.REDUCE_ATTEMPTS_MAX],
            config[settings.REDUCE_SPECULATIVE],
            config[settings.REDUCE_MEMORY_MB],
            config[settings.REDUCE_VCORES],
        ),
        timeout_s=config[settings.TASK_TIMEOUT_S],
        slow_start=config[settings.SLOW_START],
        node_failures_max=config[settings.NODE_FAILURES_MAX],
        reuse_s=config[settings.CONTAINER_REUSE_S],
    )
