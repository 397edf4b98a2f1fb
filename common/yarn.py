"""What all of YARN's parties agree on: ids, limits, and the errors that steer the protocols."""

import re

from howdah.common.errors import HowdahError, InvalidRequest

#: A launch context, with the files that travel in it. Larger files go by URI.
LAUNCH_BYTES_MAX = 1024 * 1024
#: What an ApplicationMaster leaves in the application's report for its client.
RESULT_BYTES_MAX = 64 * 1024
#: The longest that a long poll waits. It is well within a call's deadline.
WAIT_S_MAX = 20.0
#: In every container's environment: `hash` of text, and so a set's order, is then the same in all.
ONE_HASH_SEED = {"PYTHONHASHSEED": "0"}

_APPLICATION = r"([0-9]{1,19}_[0-9]{4,19})"


class Resync(HowdahError):
    """The ResourceManager does not know this session: register again."""


class Fenced(HowdahError):
    """This attempt of the application is over, and must change nothing more."""


def application_id(cluster_ms: int, number: int) -> str:
    return f"application_{cluster_ms}_{number:04}"


def attempt_id(application: str, attempt: int) -> str:
    return f"appattempt_{application.removeprefix('application_')}_{attempt:06}"


def container_id(application: str, attempt: int, number: int, epoch: int = 0) -> str:
    """`epoch` counts the restarts that the application has outlived, so that no id is reused."""
    prefix = f"container_e{epoch:02}" if epoch else "container"
    return f"{prefix}_{application.removeprefix('application_')}_{attempt:02}_{number:06}"


def parse_application_id(typed: str) -> tuple[int, int]:
    """The ResourceManager's start time and the application's number, which sort by age."""
    match = _match(f"application_{_APPLICATION}", typed, "application_1700000000000_0001")
    cluster_ms, number = match[1].split("_")
    return int(cluster_ms), int(number)


def parse_attempt_id(typed: str) -> tuple[str, int]:
    """The application's id and the attempt's number."""
    pattern = f"appattempt_{_APPLICATION}_([0-9]{{1,9}})"
    match = _match(pattern, typed, "appattempt_1700000000000_0001_000001")
    return f"application_{match[1]}", int(match[2])


def parse_container_id(typed: str) -> tuple[str, int]:
    """The application's id and the attempt's number."""
    pattern = f"container_(?:e[0-9]+_)?{_APPLICATION}_([0-9]{{1,9}})_[0-9]+"
    match = _match(pattern, typed, "container_1700000000000_0001_01_000001")
    return f"application_{match[1]}", int(match[2])


def _match(pattern: str, typed: str, example: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, typed):
        return match
    is_job = typed.startswith("job_") and example.startswith("application_")
    hint = "; for a job, write application_ in place of job_" if is_job else ""
    raise InvalidRequest(f"{typed!r} is not an id of the form {example}{hint}")
