"""Refuses what users send before it can change anything."""

from howdah.common.errors import InvalidRequest, LimitExceeded
from howdah.common.yarn import LAUNCH_BYTES_MAX
from howdah.proto import resourcemanager_pb2 as pb
from howdah.proto import yarn_pb2 as yarn

_LABEL_CHARS_MAX = 1000
_TAGS_MAX = 10
_NOTE_BYTES_MAX = 32 * 1024


def check_submission(submission: pb.Submission) -> None:
    check_launch(submission.master)
    if submission.master_memory_mb < 1:
        raise InvalidRequest("the ApplicationMaster needs memory: set master_memory_mb")
    if submission.HasField("container_max"):
        check_resource(submission.container_max)
    if submission.attempts_max < 0:
        raise InvalidRequest(f"attempts_max cannot be {submission.attempts_max}")
    if len(submission.tags) > _TAGS_MAX:
        raise LimitExceeded(f"an application may have at most {_TAGS_MAX} tags")
    if len(submission.note) > _NOTE_BYTES_MAX:
        raise LimitExceeded(f"an application's note may be {_NOTE_BYTES_MAX:,} bytes at most")
    labels = [submission.name, submission.type, submission.queue, *submission.tags]
    if max(map(len, labels)) > _LABEL_CHARS_MAX:
        raise LimitExceeded(
            f"an application's name, type, queue and tags may each have {_LABEL_CHARS_MAX} "
            "characters at most"
        )


def check_launch(launch: yarn.LaunchContext) -> None:
    if not (launch.command or launch.entry_point):
        raise InvalidRequest("a launch context needs a command or an entry point")
    if (size := launch.ByteSize()) > LAUNCH_BYTES_MAX:
        raise LimitExceeded(
            f"the launch context is {size:,} bytes, and the limit is {LAUNCH_BYTES_MAX:,}: "
            "put large files in the file system, and name them by URI"
        )


def check_resource(resource: yarn.Resource) -> None:
    if resource.memory_mb < 1 or resource.vcores < 0:
        raise InvalidRequest(
            f"a container cannot have {resource.memory_mb} MB and {resource.vcores} cores"
        )
