"""Which paths the file system takes, and its other fixed limits (docs/limits.md)."""

from howdah.common.errors import LimitExceeded
from howdah.common.fs_errors import InvalidPath

NAME_BYTES_MAX = 255
PATH_BYTES_MAX = 8000
DEPTH_MAX = 1000
REPLICATION_MAX = 512
#: Of one bulk call. With long paths, the limit on a message's size comes first.
BATCH_ITEMS_MAX = 5000

SNAPSHOTS_NAME = ".snapshot"
TRASH_NAME = ".Trash"
TRASH_CURRENT_NAME = "Current"
#: Of a trash checkpoint's name, in UTC.
TRASH_CHECKPOINT_FORMAT = "%y%m%d%H%M%S"
SUCCESS_NAME = "_SUCCESS"
HOMES = "/user"


def home_folder(user: str) -> str:
    return f"{HOMES}/{user}"


def trash_folder(user: str) -> str:
    return f"{home_folder(user)}/{TRASH_NAME}"


def encode_path(path: str) -> bytes:
    """A local file's name may be any bytes, and then no message can carry it."""
    try:
        return path.encode()
    except UnicodeEncodeError:
        raise InvalidPath(f"{path!r} is not valid UTF-8; rename it") from None


def split_path(path: str) -> list[bytes]:
    """The names in an absolute path, in UTF-8. Repeated and trailing slashes count for nothing."""
    encoded = encode_path(path)
    names = encoded.split(b"/")
    if names[0] or not path:
        raise InvalidPath(f"{path[:200]!r} is not an absolute path")
    del names[0]
    if b"" in names:
        names = [name for name in names if name]
    if len(encoded) > NAME_BYTES_MAX:
        _check_size(path, len(encoded), names)
    if ":" in path:
        raise InvalidPath(f"{path!r} is not a valid path: as on HDFS, no name may hold a colon")
    if "\0" in path:
        raise InvalidPath(f"{path!r} is not a valid path: no name may hold a NUL character")
    if "/." in path and (b"." in names or b".." in names):
        raise InvalidPath(f"{path!r} is not a valid path: `.` and `..` are not names")
    return names


def join_path(names: list[bytes]) -> str:
    return "/" + b"/".join(names).decode()


def _check_size(path: str, size_bytes: int, names: list[bytes]) -> None:
    for what, size, limit, unit in (
        ("the path", size_bytes, PATH_BYTES_MAX, "bytes long"),
        ("the path", len(names), DEPTH_MAX, "levels deep"),
        ("a name in", max(map(len, names), default=0), NAME_BYTES_MAX, "bytes long"),
    ):
        if size > limit:
            raise LimitExceeded(
                f"{what} {path[:80]!r}… is {size:,} {unit}, and the limit is {limit:,}"
            )
