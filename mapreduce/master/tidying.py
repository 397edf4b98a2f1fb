"""Clears up after a user's earlier jobs. Their later ones do it, so no daemon needs the right."""

import re
import time
from contextlib import suppress

from howdah.client.jobs.client import JobClient
from howdah.client.jobs.history import history_folder
from howdah.client.jobs.status import APPLICATION_TYPE
from howdah.client.yarn.client import has_ended
from howdah.common.errors import EXPECTED
from howdah.common.settings.master import HISTORY_RETAINED_S

_INTERVAL_MS = 3600 * 1000
_STAMP = ".tidied"
_EXPIRING = re.compile(r"job_[0-9]+_[0-9]+|staging-[0-9a-f]+")


def tidy(client: JobClient) -> None:
    """Settles jobs that were cut short, and deletes old histories: hourly, or as they expire."""
    user, now_ms = client.yarn.credentials.user, time.time() * 1000
    fs, folder = client.file_systems.resolve(history_folder(client.config, user))
    stamp = fs.stat_or_none(f"{folder}/{_STAMP}")
    retained_ms = client.config[HISTORY_RETAINED_S] * 1000
    if stamp and stamp.modified_ms > now_ms - min(_INTERVAL_MS, retained_ms):
        return
    in_use_since_ms = now_ms
    for report in client.yarn.applications(types=[APPLICATION_TYPE], user=user):
        if not has_ended(report):
            in_use_since_ms = min(in_use_since_ms, report.submitted_ms)
        elif not stamp or report.finished_ms > stamp.modified_ms - _INTERVAL_MS:
            with suppress(*EXPECTED):  # One job's trouble must not keep the others' files.
                client.settle(report)
    before_ms = in_use_since_ms - retained_ms
    expired = [
        entry.path
        for entry in fs.listdir(folder)
        if _EXPIRING.fullmatch(entry.name) and entry.owner == user and entry.modified_ms < before_ms
    ]
    fs.delete_many(expired, recursive=True)
    fs.write_bytes(f"{folder}/{_STAMP}", b"")
