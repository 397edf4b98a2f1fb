import subprocess
import sys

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
