"""The `-k` options of KeyFieldBasedPartitioner and KeyFieldBasedComparator."""

import re
from typing import NamedTuple

from howdah.common.config import Config
from howdah.common.errors import ConfigError
from howdah.common.settings.kinds import Setting

_FLAGS = re.compile(r"-[nr]+")
_SPEC = re.compile(
    r"-k(?P<first_field>[1-9][0-9]{0,8})(\.(?P<first_byte>[1-9][0-9]{0,8}))?[nr]*"
    r"(,(?P<last_field>[0-9]{1,9})(\.(?P<last_byte>[0-9]{1,9}))?[nr]*)?"
)


class KeySpec(NamedTuple):
    """A range of a key. Fields and their bytes count from 1, and both ends are included."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0  # 0 is the end of the key.
    last_byte: int = 0  # 0 is the end of the field.
    is_numeric: bool = False
    is_reversed: bool = False


def read_key_specs(config: Config, setting: Setting[str]) -> list[KeySpec]:
    """Flags that stand alone apply to each `-k` without its own, or else to the whole key."""
    words = re.sub(r"-k\s+", "-k", config[setting]).split()
    shared_flags = "".join(filter(_FLAGS.fullmatch, words))
    ranges = [word for word in words if not _FLAGS.fullmatch(word)]
    specs = []
    for word in ranges or ["-k1"] * bool(words):
        if not (match := _SPEC.fullmatch(word)):
            raise ConfigError(
                f"{setting.key} takes -n, -r and -kFIELD[.BYTE][nr][,FIELD[.BYTE][nr]], "
                f"counting from 1, not {word!r}"
            )
        numbers = {name: int(digits) for name, digits in match.groupdict().items() if digits}
        flags = word if {"n", "r"} & set(word) else shared_flags
        specs.append(KeySpec(**numbers, is_numeric="n" in flags, is_reversed="r" in flags))
    return specs
