"""Saves the tutorial's files and types its commands, which must print what it shows."""

import re
from pathlib import Path

from howdah.testing.cluster import LocalCluster

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial(tmp_path):
    cluster = LocalCluster(tmp_path / "home")  # Configured on free ports; the tutorial starts it.
    (folder := tmp_path / "work").mkdir()
    try:
        for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", TUTORIAL.read_text()):
            if language == "python":
                (folder / block.split()[1]).write_text(block)
                continue
            assert language == "console"
            for step in re.split(r"(?m)^\$ ", block)[1:]:
                command, _, shown = step.partition("\n")
                assert cluster.run("sh", "-c", command, cwd=folder).stdout == shown, command
    finally:
        cluster.stop()
