import os
import subprocess
import sys
from pathlib import Path

import pytest

from howdah.mapreduce.run.spec import SPEC_FILE


@pytest.fixture
def command(tmp_path):
    """Runs one of ours in the test's folder, with no cluster."""

    def run(program, *arguments, code=0, **options):
        words = [Path(sys.executable).with_name(program), *map(os.fspath, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == code, done.stderr
        return done

    return run


@pytest.fixture
def holding():
    """Stops a cluster, and names its files that hold a text: logs, and blocks of histories."""

    def find(cluster, text):
        cluster.stop()
        files = (path for path in cluster.home.rglob("*") if path.is_file())
        journal = cluster.daemon("resourcemanager").folder  # It keeps what was submitted.
        return [
            path
            for path in files
            if path.name != SPEC_FILE
            and (path.suffix == ".log" or not path.is_relative_to(journal))
            and text.encode() in path.read_bytes()
        ]

    return find
