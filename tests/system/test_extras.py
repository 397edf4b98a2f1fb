"""The tests' environment has extras that a plain install lacks."""

import subprocess
import sys

EXTRAS = ["distributed", "etcd3gw", "fastavro", "psycopg", "pytest", "requests", "sqlalchemy"]
DAEMONS = ["namenode", "datanode", "resourcemanager", "nodemanager", "web"]


def test_the_daemons_need_no_extra():
    lines = [f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"]
    lines += [f"import howdah.{daemon}.daemon" for daemon in DAEMONS]
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
