import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def command(tmp_path):
    """Runs one of ours in the test's folder, with no cluster."""

    def run(program, *arguments, code=0, **options):
        words = [Path(sys.executable).with_name(program), *map(os.fspath, arguments)]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, **options)
        assert done.returncode == code, done.stderr
        return done

    return run
