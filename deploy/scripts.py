"""Where Howdah's commands are installed, and whether the shell finds them."""

import os
import shutil
import sysconfig
from importlib.metadata import files
from pathlib import Path


def scripts_folder() -> Path:
    """From the installer's record, since with `pip install --user` it is not Python's own."""
    for file in files("howdah") or ():
        if file.parts[-2:] == ("bin", "hdfs"):
            return Path(os.path.normpath(file.locate())).parent
    return Path(sysconfig.get_path("scripts"))  # A system's packages may come without a record.


def path_advice() -> str | None:
    """Links and shims may stand in for the commands, but then they do so in one folder."""
    hdfs, howdah = shutil.which("hdfs"), shutil.which("howdah")
    if hdfs and howdah and os.path.dirname(hdfs) == os.path.dirname(howdah):
        return None
    found = f"is {hdfs}, which is not Howdah's" if hdfs else "is not on the PATH"
    return f"`hdfs` {found}: put {scripts_folder()} first on the PATH."
