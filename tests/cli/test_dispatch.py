"""What all five commands do with help, versions and mistakes."""

import subprocess
import sys
from contextlib import suppress

import pytest

from howdah.cli import hadoop, hdfs, howdah, mapred, yarn
from howdah.common.errors import ConfigError

PROGRAMS = {
    "howdah": howdah.howdah,
    "hdfs": hdfs.run,
    "hadoop": hadoop.run,
    "yarn": yarn.run,
    "mapred": mapred.mapred,
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_and_version_are_found_by_their_usual_names(program, capsys):
    for word in ("help", "-h", "--help"):
        assert PROGRAMS[program]([word]) == 0
        assert f"Usage: {program} COMMAND" in capsys.readouterr().out
    for word in ("version", "--version"):
        assert PROGRAMS[program]([word]) == 0
        assert "Howdah" in capsys.readouterr().out


@pytest.mark.parametrize("name", sorted(howdah.SUBCOMMANDS.keys() - {"version"}))
def test_each_howdah_command_explains_itself(name, capsys):
    with suppress(SystemExit):
        howdah.howdah(["help", name])
    assert f"usage: howdah {name}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("redirection", "complaint"), [(">&-", ""), (">/dev/full", "howdah: No space left on device\n")]
)
def test_output_that_goes_nowhere_brings_no_traceback(redirection, complaint):
    command = ["sh", "-c", f'"$0" -m howdah.cli.howdah help {redirection}', sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (bool(complaint), complaint)


def test_a_mistyped_command_gets_the_nearest(capsys):
    assert howdah.howdah(["stauts"]) == 1
    assert "stauts is not a command; did you mean status?" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["up", "init"])
def test_a_home_that_cannot_be_made_is_named(command, monkeypatch):
    monkeypatch.setenv("HOWDAH_HOME", "/proc/howdah")
    with pytest.raises(ConfigError, match="set HOWDAH_HOME"):
        howdah.howdah([command])
