"""The ResourceManager's process."""

from collections.abc import Callable

from howdah.common.addresses import each_address
from howdah.common.config import Config
from howdah.common.daemon import Daemon
from howdah.common.failover.post import Post
from howdah.common.failover.seat import take_seat
from howdah.common.settings.cluster import RESOURCEMANAGER_ADDRESS
from howdah.common.settings.resourcemanager import JOURNAL_FOLDERS
from howdah.resourcemanager.master import SERVICES, Master


async def serve(daemon: Daemon) -> None:
    config = daemon.config
    folders = [daemon.folder / name for name in config[JOURNAL_FOLDERS] or ["journal"]]
    reload = _reloader(config)
    post = Post(
        title="ResourceManager",
        journal="resourcemanager",
        addresses=each_address(config[RESOURCEMANAGER_ADDRESS]),
        folders=folders,
        services=list(SERVICES.values()),
        load=lambda survey: Master(daemon, folders, reload),
    )
    seat = take_seat(daemon, post)
    async with daemon.serving(seat.services, seat.port) as port:
        await seat.run(lambda: daemon.ready(rpc=port))


def _reloader(config: Config) -> Callable[[], Config]:
    """Reads cluster.yaml anew, under whatever the command line had set over it."""
    stored = Config.load(config.home).values
    overrides = {key: value for key, value in config.values.items() if stored.get(key) != value}
    return lambda: Config.load(config.home).override(overrides)
