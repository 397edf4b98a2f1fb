"""From a command as it was typed to a program that can start. No shell is involved."""

import codecs
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from howdah.common.errors import InvalidRequest

_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_FIRST_LINE_BYTES_MAX = 1024


def split_command(command: str) -> list[str]:
    """As Hadoop does: a quote also ends a word, a backslash is plain, and no word is empty."""
    return [word for groups in _WORD.findall(command) if (word := "".join(groups))]


def find_program(name: str, search_path: str) -> str:
    """In the working folder, or else on the search path."""
    path = Path(name)
    if path.is_file():
        if len(path.parts) == 1:
            _make_runnable(path)
        return str(path.absolute())
    if program := shutil.which(name, path=search_path):
        return program
    raise InvalidRequest(
        f'Cannot run program "{name}": it is neither in the task\'s folder nor on its PATH; '
        "ship it with -files"
    )


def scripts_with_crlf(words: Sequence[str]) -> list[str]:
    """The files among these words that a shell, or the kernel, would misread."""
    files = [word for word in words if os.path.isfile(word) and not word.endswith(".py")]
    return [file for file in files if _first_line(Path(file)).endswith(b"\r\n")]


def _make_runnable(path: Path) -> None:
    """The file is a link to a cached one, or to the user's own, so a copy takes its place."""
    line = _first_line(path)
    is_script = line.removeprefix(codecs.BOM_UTF8).startswith(b"#!")
    is_from_windows = is_script and (line.endswith(b"\r\n") or line.startswith(codecs.BOM_UTF8))
    if os.access(path, os.X_OK) and not is_from_windows:
        return
    content = path.read_bytes()
    if is_from_windows:
        content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    copy = Path(f".howdah-copy-{os.getpid()}")
    copy.write_bytes(content)
    copy.chmod(0o500)
    copy.replace(path)


def _first_line(path: Path) -> bytes:
    if not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.readline(_FIRST_LINE_BYTES_MAX)
