"""Packs the Howdah that is running into a wheel, so that hosts get exactly the operator's code."""

import hashlib
import io
import shlex
import tarfile
import zipfile
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import howdah
from howdah.common.errors import InvalidRequest
from howdah.common.settings.deploy import HOST_FOLDER, HOST_PYTHON
from howdah.common.version import __version__

_WHEEL = f"howdah-{__version__}-py3-none-any.whl"
_INFO = f"howdah-{__version__}.dist-info"
_WHEEL_FACTS = b"Wheel-Version: 1.0\nGenerator: howdah\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# Each release has an environment of its own, so that no running daemon's code changes under it.
_INSTALL = """\
set -eu
umask 022
{python} -c 'import sys; sys.exit(sys.version_info < {oldest})' ||
  {{ echo {too_old} >&2; exit 1; }}
release=releases/{name}-py$({python} -c 'import sysconfig; print(sysconfig.get_python_version())')
mkdir -p {folder}/"$release" ||
  {{ echo 'Set {folder_key} to a folder that this login can write to' >&2; exit 1; }}
cd {folder}/"$release"
tar -xf -
if [ ! -e installed ]; then
  bin/python -c 'import pip' 2>/dev/null || {python} -m venv . >&2
  bin/python -m pip install --quiet {sources} './{wheel}[ha]'
  touch installed
fi
rm -rf wheels {wheel}
ln -sfn "$release" ../../current
"""


class Release(NamedTuple):
    name: str  # The version, and a digest of the code.
    archive: bytes  # A tar of the wheel, and of any wheels of its dependencies.
    is_complete: bool  # Whether it has those, so that hosts need no package index.

    def install_script(self, folder: str, python: str) -> str:
        """For `sh`, with the archive as its input."""
        oldest = distribution("howdah").metadata["Requires-Python"].removeprefix(">=")
        remedy = f"install one there, and name it in {HOST_PYTHON.key}"
        return _INSTALL.format(
            folder=shlex.quote(folder),
            folder_key=HOST_FOLDER.key,
            python=shlex.quote(python),
            oldest=tuple(map(int, oldest.split("."))),
            too_old=shlex.quote(f"{python} is not Python {oldest} or newer: {remedy}"),
            name=self.name,
            wheel=_WHEEL,
            sources="--no-index --find-links wheels" if self.is_complete else "",
        )


def release_name() -> str:
    digest = hashlib.sha256()
    for name, content in _sources():
        digest.update(b"%s %d %s" % (name.encode(), len(content), content))
    return f"{__version__}-{digest.hexdigest()[:10]}"


def pack(dependencies: Path | None = None) -> Release:
    if dependencies and not any(dependencies.glob("*.whl")):
        raise InvalidRequest(f"{dependencies} holds no wheels; `pip wheel` makes them")
    archive, wheel = io.BytesIO(), _wheel()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        entry = tarfile.TarInfo(_WHEEL)
        entry.size = len(wheel)
        tar.addfile(entry, io.BytesIO(wheel))
        for path in dependencies.glob("*.whl") if dependencies else ():
            tar.add(path, f"wheels/{path.name}")
    return Release(release_name(), archive.getvalue(), is_complete=bool(dependencies))


def _wheel() -> bytes:
    installed = distribution("howdah")
    files = dict(_sources())
    files[f"{_INFO}/WHEEL"] = _WHEEL_FACTS
    for name in ("METADATA", "entry_points.txt"):
        files[f"{_INFO}/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{_INFO}/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record]).encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return content.getvalue()


def _sources() -> Iterator[tuple[str, bytes]]:
    root = Path(next(iter(howdah.__path__)))
    for package in sorted(root.iterdir()):  # In a checkout these are links, which globs skip.
        for path in sorted(package.rglob("*")):
            if "__pycache__" not in path.parts and path.is_file():
                yield f"howdah/{path.relative_to(root).as_posix()}", path.read_bytes()
