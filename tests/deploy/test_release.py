import subprocess
import sys

import pytest

from howdah.deploy.fleet.release import Release


def test_a_host_whose_folder_cannot_be_made_gets_nothing_in_its_login_folder(tmp_path):
    (tmp_path / "wheels").touch()
    release = Release("1-a", b"", is_complete=False)
    script = release.install_script(f"{tmp_path}/wheels/x", sys.executable)
    empty_tar = bytes(10240)
    done = subprocess.run(["sh", "-c", script], input=empty_tar, cwd=tmp_path, capture_output=True)
    assert done.returncode
    assert b"Set howdah.deploy.folder" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["wheels"]


@pytest.mark.parametrize("version", ["3.9", "3.13", None])
def test_a_host_whose_python_is_old_or_missing_is_left_as_it_was(tmp_path, version):
    python = tmp_path / "python"
    if version:
        pretence = f"import sys; sys.version_info = ({version.replace('.', ', ')}, 0)"
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{pretence}; $2"\n')
        python.chmod(0o700)
    script = Release("1-a", b"", is_complete=False).install_script(f"{tmp_path}/x", str(python))
    done = subprocess.run(["sh", "-c", script], input="", capture_output=True, text=True)
    assert done.returncode
    assert f"{python} is not Python 3.14 or newer" in done.stderr
    assert "howdah.deploy.python" in done.stderr
    assert not (tmp_path / "x").exists()
