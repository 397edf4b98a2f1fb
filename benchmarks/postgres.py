"""Debian's PostgreSQL, started in a folder of its own and reached only by a socket there."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret-horse"


def program(name: str) -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise RuntimeError("PostgreSQL is not installed; run `.ci/install postgres`")
    return found[-1]


@contextmanager
def postgres() -> Iterator[str]:
    """Gives the URL of an empty database, with the password."""
    account = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="howdah-pg-") as folder:

        def run(name: str, *arguments: str) -> None:
            command = [program(name), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=account, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if account:
            shutil.chown(folder, account)
        run(
            "initdb", "-Uhowdah", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--no-sync"
        )
        run("pg_ctl", "start", "--log=log", f"--options=-h '' -k {folder} -F")
        try:
            yield f"postgresql://howdah:{PASSWORD}@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
