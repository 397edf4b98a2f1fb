"""Makes the folders that a mount table stands on.

As on Unix, a mount point is also an empty folder of the file system above it. That one has a
quota which lets nothing in, so a client with an outdated table cannot write what others miss.
"""

from howdah.client.hdfs.admin import Admin
from howdah.client.hdfs.filesystem import FileSystem
from howdah.common import fs_paths
from howdah.common.errors import ConfigError
from howdah.common.federation import NameService, name_services, shared_trashes
from howdah.common.settings.federation import MAIN, NAME_SERVICES

_OPEN_AND_STICKY = 0o1777


def make_mount_points(files: FileSystem) -> None:
    """For the superuser. It leaves alone what is in order, and never hides a file."""
    if not files.mounts.points:
        return
    first, *further = name_services(files.config)
    for service in further:
        _require_all_mounted(files, service)
    with _alone(files, first) as main:
        for point, name in files.mounts.points.items():
            if main.exists(point) and main.list_page(point, limit=1)[0]:
                raise ConfigError(
                    f"{point} already holds files, which mounting {name} there would hide. Move "
                    f"them aside with `hdfs dfs -fs hdfs://{MAIN} -mv {point} {point}.old`, or "
                    f"take the mount point out of {NAME_SERVICES.key}; then run this again"
                )
            main.mkdirs(point)
            Admin(main).set_quota(point, names=1)
            if not files.exists(point):
                covered = main.stat(point)
                files.mkdirs(point, permission=covered.mode)
                files.chown(point, covered.owner, covered.group)
                files.chmod(point, covered.mode)
    for trash in shared_trashes(files.config).values():
        files.mkdirs(trash)
        files.chmod(trash, _OPEN_AND_STICKY)


def _require_all_mounted(files: FileSystem, service: NameService) -> None:
    with _alone(files, service) as own:
        for path in [entry.path for entry in own.scandir("/") if entry.path not in service.mounts]:
            if _holds_files(own, path):
                raise ConfigError(
                    f"the name service {service.name} holds {path}, which its mounts in "
                    f"{NAME_SERVICES.key} leave hidden. List it there again, or remove it with "
                    f"`hdfs dfs -fs hdfs://{service.name} -rm -r {path}`; then run this again"
                )


def _holds_files(own: FileSystem, path: str) -> bool:
    """Apart from the trash that a shell which looks past the table keeps in a home folder."""
    trashes = own.glob(fs_paths.trash_folder("*")) if path == fs_paths.HOMES else []
    discarded = sum(own.content_summary(trash.path).files for trash in trashes)
    return own.content_summary(path).files > discarded


def _alone(files: FileSystem, service: NameService) -> FileSystem:
    return FileSystem(config=service.config, credentials=files.session.credentials)
