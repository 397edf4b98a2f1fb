"""The file system client and shell"""

from howdah.common.settings import kinds


def _parse_umask(raw: str) -> int:
    if not 0 <= (umask := int(raw, 8)) <= 0o777:
        raise ValueError(raw)
    return umask


UMASK = kinds.Setting(
    "fs.permissions.umask-mode",
    "022",
    "The permission bits that new files and folders lack.",
    "an octal number such as 022",
    _parse_umask,
)
SAFELY_DELETE_FILES_MAX = kinds.integer(
    "hadoop.shell.safely.delete.limit.num.files",
    100,
    "`-rm -safely` asks before it deletes more files than this. 0 means never.",
)
