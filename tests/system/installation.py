"""A copy of Howdah in a folder that every account can read."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

from howdah.deploy.fleet import release
from tests.system.network import run

ROOT = Path(__file__).parents[2]
PYTHON = os.path.realpath(sys.executable)  # Outside the environment. Every account must reach it.
#: pip must find the dependencies in place, and need not compile what is never imported.
PIP_ENVIRONMENT = {"PIP_NO_INDEX": "1", "PIP_COMPILE": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class Installation:
    """The dependencies are installed once, and each environment has a link to them."""

    def __init__(self, folder):
        self.folder = folder
        self._libraries = folder / "libraries"
        self.scripts = folder / "operator/current/bin"
        self.release = release.pack()

    def install_libraries(self):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        needs = ["pip", *project["dependencies"], *project["optional-dependencies"]["ha"]]
        options = ["--no-compile", "--target", self._libraries, "-c", ROOT / "constraints.txt"]
        pip = [sys.executable, "-m", "pip", "--python", PYTHON]
        run(*pip, "install", *options, *needs, umask=0o022)

    def install_howdah(self):
        self.prepare(self.folder / "operator")
        script = self.release.install_script(str(self.folder / "operator"), PYTHON)
        environment = os.environ | PIP_ENVIRONMENT
        subprocess.run(
            ["sh", "-c", script], input=self.release.archive, env=environment, check=True
        )

    def prepare(self, host_folder):
        """The environment that a deployment would make, but with its dependencies. Returns where
        its packages go."""
        version = sysconfig.get_python_version()
        environment = host_folder / "releases" / f"{self.release.name}-py{version}"
        run(PYTHON, "-m", "venv", "--without-pip", environment, umask=0o022)
        (packages,) = environment.glob("lib/python*/site-packages")
        (packages / "libraries.pth").write_text(str(self._libraries))
        return packages

    def environment(self, home):
        path = os.pathsep.join([str(self.scripts), "/usr/local/bin:/usr/bin:/usr/sbin:/bin"])
        return {"PATH": path, "HOWDAH_HOME": str(home)}


@contextmanager
def open_folder():
    """Not one of pytest's, which are closed to other accounts."""
    with (
        tempfile.TemporaryDirectory(prefix="howdah-", dir="/tmp") as name,
        memory_disk(Path(name), "size=4g,mode=755"),
    ):
        yield Path(name)


@contextmanager
def memory_disk(folder, options):
    """It takes memory only as it is filled."""
    run("mount", "-t", "tmpfs", "-o", options, "howdah", folder)
    try:
        yield
    finally:
        run("umount", "--lazy", folder)


@contextmanager
def new_installation():
    with open_folder() as folder:
        installation = Installation(folder)
        installation.install_libraries()
        installation.install_howdah()
        yield installation
