"""The package as users install it: into a new environment, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_job(tmp_path, source):
    scripts = tmp_path / "venv/bin"
    environment = os.environ | {
        "HOWDAH_HOME": str(tmp_path / "home"),
        "PATH": f"{scripts}{os.pathsep}{os.defpath}",
    }

    def run(*command, env=environment):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def pip(*arguments):
        run(scripts / "pip", *arguments, "-c", ROOT / "constraints.txt", env=os.environ)

    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        pip("wheel", "--no-deps", ROOT)
        pip("install", *tmp_path.glob("*.whl"))
    else:
        pip("install", f"git+{ROOT.as_uri()}")

    pip("install", "pytest")
    assert "howdah_cluster" in run("pytest", "--fixtures", "-W", "error")

    (tmp_path / "job.py").write_text((ROOT / "benchmarks/jobs/wordcount.py").read_text())
    (tmp_path / "in.txt").write_text("to be or\nnot to be\n")
    try:
        run("howdah", "up")
        run("hdfs", "dfs", "-put", "in.txt")
        run("howdah", "run", "job.py", "in.txt", "out")
        assert run("hdfs", "dfs", "-cat", "out/part-r-00000") == "be\t2\nnot\t1\nor\t1\nto\t2\n"
    finally:
        run("howdah", "down")
