"""Where the NameNode and the SecondaryNameNode keep their journals."""

from collections.abc import Sequence
from pathlib import Path

from howdah.common.config import Config
from howdah.common.settings.namenode import CHECKPOINT_FOLDERS, NAME_FOLDERS


def name_folders(config: Config, daemon_folder: Path) -> list[Path]:
    return _resolve(config[NAME_FOLDERS], daemon_folder)


def checkpoint_folders(config: Config, daemon_folder: Path) -> list[Path]:
    return _resolve(config[CHECKPOINT_FOLDERS], daemon_folder)


def _resolve(names: Sequence[str], daemon_folder: Path) -> list[Path]:
    paths = [Path(name.removeprefix("file://")).expanduser() for name in names or ["name"]]
    return list(dict.fromkeys((daemon_folder / path).resolve() for path in paths))
