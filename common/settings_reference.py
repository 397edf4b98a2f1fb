"""Prints docs/settings.md from the declarations: `make docs`."""

import json
from collections.abc import Iterator
from typing import Any

from howdah.common.config import setting_areas
from howdah.common.settings.kinds import Setting

_INTRODUCTION = """\
# Settings

`cluster.yaml`, in `HOWDAH_HOME`, has one `key: value` for each setting that differs from its
default. `-D key=value` overrides one for a command or a job, and `howdah up -D` saves it. Daemons
read the file when they start. An unknown key is an error in the file; a job's own `-D` keys pass
through to it.

Sizes are in bytes, or have a binary unit: `64k`, `128m`. Times take `ms`, `s`, `m`, `h` or `d`.

`make docs` generates this page from `common/settings/`."""


def reference() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    listed: set[str] = set()
    for area in setting_areas():
        yield f"\n## {str(area.__doc__).splitlines()[0].rstrip('.')}\n"
        yield "| Key | Default | Meaning |\n|---|---|---|"
        for setting in vars(area).values():
            if isinstance(setting, Setting) and setting.key not in listed:
                listed.add(setting.key)
                yield _row(setting)


def _row(setting: Setting[Any]) -> str:
    default = setting.default if isinstance(setting.default, str) else json.dumps(setting.default)
    about = setting.about
    if setting.expects.startswith("one of"):
        about += f" It is {setting.expects}."
    if setting.old_names:
        about += f" Also named {', '.join(f'`{name}`' for name in setting.old_names)}."
    cells = [f"`{setting.key}`", f"`{default}`" if setting.default else "", about]
    escaped = (cell.replace("|", "\\|").replace("\t", "\\t") for cell in cells)
    return f"| {' | '.join(escaped)} |"


if __name__ == "__main__":
    print(reference(), end="")
