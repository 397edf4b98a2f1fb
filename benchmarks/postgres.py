"""Debian's PostgreSQL, started in a folder of its own and reached by a socket there or over TLS."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from howdah.common.security.certificates import new_throwaway
from howdah.common.transport import open_port

PASSWORD = "s3cret-horse"


def program(name: str) -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if not found:
        raise RuntimeError("PostgreSQL is not installed; run `.ci/install postgres`")
    return found[-1]


@contextmanager
def postgres(*, tls: bool = False) -> Iterator[str]:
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
        options, address = "-h ''", f"/postgres?host={folder}"
        if tls:
            port = _prepare_tls(Path(folder, "data"), account)
            options, address = (
                f"-h 127.0.0.1 -p {port} -l",
                f"127.0.0.1:{port}/postgres?sslmode=require",
            )
        run("pg_ctl", "start", "--log=log", f"--options={options} -k {folder} -F")
        try:
            yield f"postgresql://howdah:{PASSWORD}@{address}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def _prepare_tls(data: Path, account: str | None) -> int:
    """Gives the server a certificate, and finds it a port."""
    _, identity_pem = new_throwaway()
    for path in (data / "server.crt", data / "server.key"):
        path.write_bytes(identity_pem)
        path.chmod(0o600)
        if account:
            shutil.chown(path, account)
    with open_port("127.0.0.1", 0) as probe:
        return probe.getsockname()[1]
