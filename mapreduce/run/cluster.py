"""A job as an application on the cluster."""

import os
from collections.abc import Iterator
from contextlib import suppress

from howdah.client.hdfs.uris import FileSystems
from howdah.client.jobs.client import JobClient
from howdah.client.jobs.history import history_folder
from howdah.client.jobs.status import APPLICATION_TYPE, job_id
from howdah.common.config import Config
from howdah.common.errors import EXPECTED
from howdah.common.settings import master as settings
from howdah.mapreduce.run.handle import PROGRESS_INTERVAL_S, JobHandle
from howdah.mapreduce.run.resources import copy_tree
from howdah.mapreduce.run.spec import MASTER_MODULE, SPEC_FILE, launch_context
from howdah.proto import mapreduce_pb2 as pb
from howdah.proto.resourcemanager_pb2 import Submission
from howdah.proto.yarn_pb2 import Resource

# What is smaller than this travels with the launch, and saves an upload and a download.
_INLINE_FILES_BYTES_MAX = 32 * 1024  # In all. They are sent again for every container.
_INLINE_SPEC_BYTES_MAX = 256 * 1024


class ClusterJob(JobHandle):
    """`samples` says that the ApplicationMaster will run the mapper, and so needs its memory."""

    def __init__(self, spec: pb.JobSpec, file_systems: FileSystems, *, samples: bool) -> None:
        self._spec = spec
        self._file_systems = file_systems
        self._client = JobClient(file_systems.config, file_systems)
        records = history_folder(file_systems.config, self._client.yarn.credentials.user)
        self._store = file_systems.holding(records)
        spec.records = self._store.qualify(records)
        try:
            self._ship_files()
            submission = _submission(spec, file_systems.config, samples)
            self._ship_spec(submission)
            places = pb.JobSpec(output=spec.output, staging=spec.staging)  # For `JobClient.settle`.
            submission.note = places.SerializeToString()
            self._report = self._client.yarn.submit(submission)
        except BaseException:
            self._delete_staging()
            self.close()
            raise
        self.id = job_id(self._report.id)

    def status(self, *, with_tasks: bool = False) -> pb.JobStatus:
        return self._client.status(self.id, with_tasks=with_tasks)

    def follow(self, interval_s: float = PROGRESS_INTERVAL_S) -> Iterator[pb.JobStatus]:
        return self._client.follow(self._report, interval_s)

    def kill(self) -> pb.JobStatus:
        return self._client.status_of(self._client.kill(self.id))

    def close(self) -> None:
        self._client.close()

    def _ship_files(self) -> None:
        room = _INLINE_FILES_BYTES_MAX
        for resource in self._spec.resources:
            fs, path = self._file_systems.resolve(resource.uri)
            if fs.uri != "file:":
                continue
            status = fs.stat(path)
            if not status.is_dir and status.size <= room:
                resource.content = fs.read_bytes(path)
                room -= status.size
            else:
                resource.uri = self._staged(resource.alias)
                resource.is_temporary = True
                copy_tree(fs, path, self._store, self._store.absolute(resource.uri))

    def _ship_spec(self, submission: Submission) -> None:
        resource = submission.master.resources.add(alias=SPEC_FILE)
        if self._spec.ByteSize() <= _INLINE_SPEC_BYTES_MAX:
            resource.content = self._spec.SerializeToString()
        else:
            resource.uri = self._staged(SPEC_FILE)
            resource.is_temporary = True
            self._store.write_bytes(resource.uri, self._spec.SerializeToString())

    def _staged(self, name: str) -> str:
        if not self._spec.staging:
            self._store.mkdirs(self._spec.records)
            self._spec.staging = f"{self._spec.records}/staging-{os.urandom(8).hex()}"
            self._store.mkdirs(self._spec.staging, permission=0o700)
        return f"{self._spec.staging}/{name}"

    def _delete_staging(self) -> None:
        if self._spec.staging:
            with suppress(*EXPECTED):
                self._store.delete(self._spec.staging, recursive=True)


def _submission(spec: pb.JobSpec, config: Config, samples: bool) -> Submission:
    map_mb = config[settings.MAP_MEMORY_MB]
    return Submission(
        name=spec.name,
        type=APPLICATION_TYPE,
        queue=config[settings.JOB_QUEUE],
        priority=config[settings.JOB_PRIORITY],
        master_memory_mb=max(config[settings.MASTER_MEMORY_MB], map_mb if samples else 0),
        master=launch_context(spec, MASTER_MODULE),
        attempts_max=config[settings.MASTER_ATTEMPTS_MAX],
        container_max=Resource(
            memory_mb=max(map_mb, config[settings.REDUCE_MEMORY_MB]),
            vcores=max(config[settings.MAP_VCORES], config[settings.REDUCE_VCORES]),
        ),
    )
