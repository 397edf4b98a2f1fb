"""What a node holds for one application, from its first container until its logs are gone."""

from pathlib import Path

from howdah.common.config import Config
from howdah.common.security.credentials import TOKEN_FILE, write_client_home
from howdah.nodemanager import accounts, untrusted
from howdah.proto.yarn_pb2 import ContainerStatus

HOME = "home"
OUTPUTS = "outputs"


class Application:
    def __init__(self, application_id: str) -> None:
        self.id = application_id
        self.user = ""  # Unknown for one that an earlier run of the NodeManager left logs of.
        self._token = ""
        #: Holds the home, the outputs and the containers' working folders. None before the first
        #: container and after the application's end.
        self.folder: Path | None = None
        #: Kept to the end, since a restarted ResourceManager must hear them all again.
        self.ended: dict[str, ContainerStatus] = {}
        self.has_ended = False

    def settle(self, disk: Path, config: Config, token: str, uid: int | None = None) -> Path:
        """Makes its folder there, with a `HOWDAH_HOME` for its containers."""
        folder = disk / self.id
        untrusted.remove_trees(folder)  # What an earlier try left, on a disk that was full.
        accounts.make_passable(disk)
        for own in (folder, folder / OUTPUTS):
            own.mkdir(mode=0o700)  # Never one that exists, where a container may have left links.
        write_client_home(config, folder / HOME, token)
        for name in (HOME, OUTPUTS):
            accounts.give(folder / name, uid)
        accounts.let_through(folder, uid)
        self.folder, self._token = folder, token
        return folder

    def renew(self, token: str) -> None:
        if self.folder and token != self._token:
            names = (self.id, HOME, *TOKEN_FILE.split("/"))
            untrusted.replace_file(self.folder.parent, *names, content=token.encode())
            self._token = token
