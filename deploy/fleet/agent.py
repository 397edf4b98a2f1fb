"""A host's end of `howdah deploy`. It reads one request, and prints the reply, both as JSON."""

import json
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from sysconfig import get_python_version
from typing import Any

from howdah.common.config import Config, default_home
from howdah.common.durable import exists, make_folder
from howdah.common.errors import EXPECTED, ConfigError, HowdahError, describe
from howdah.common.security.credentials import CA_KEY_FILE, KEYS_FILE, write_secret
from howdah.common.settings.deploy import HOST_FOLDER, USES_SYSTEMD
from howdah.deploy import process
from howdah.deploy.process import DaemonProcess
from howdah.deploy.roles import MODULES, default_folder

_UNIT = "howdah@.service"
_UNITS_FOLDER = Path("/etc/systemd/system")
_DRAIN_POLL_S = 0.1


def place(files: dict[str, str]) -> None:
    """Makes these the host's configuration, and its only secrets."""
    home = _hosts_home()
    make_folder(home)
    for name, content in files.items():
        write_secret(home / name, content.encode())
    for path in (home / KEYS_FILE).parent.rglob("*"):
        if path.is_file() and str(path.relative_to(home)) not in files:
            path.unlink()


def start(roles: list[str]) -> None:
    """Returns once they are ready."""
    config = Config.load()
    daemons = _daemons(config, roles)
    if config[USES_SYSTEMD]:
        unit = (Path(__file__).parents[1] / "files" / _UNIT).read_text()
        unit = unit.replace(str(HOST_FOLDER.default), config[HOST_FOLDER])
        (_UNITS_FOLDER / _UNIT).write_text(unit)
        _systemctl("enable", daemons)
        process.wait_until_ready(daemons, lambda daemon: daemon.ports is not None)
    else:
        process.start_all(daemons)


def stop(roles: list[str]) -> None:
    config = Config.load()
    daemons = _daemons(config, roles)
    if config[USES_SYSTEMD]:
        _systemctl("disable", [daemon for daemon in daemons if daemon.folder.exists()])
    process.stop_all(daemons)


def drain() -> None:
    """Returns once no application needs this node, and its NodeManager has stopped."""
    for daemon in _daemons(Config.load(), ["nodemanager"]):
        daemon.send_signal(signal.SIGUSR1)
        while not daemon.is_gone():
            time.sleep(_DRAIN_POLL_S)


def leave() -> None:
    """Stops everything and deletes the cluster's secrets. The data stays."""
    home = _hosts_home()
    stop(list(MODULES))
    shutil.rmtree((home / KEYS_FILE).parent)


def status(roles: list[str]) -> dict[str, int | None]:
    return {daemon.role: daemon.pid for daemon in _daemons(Config.load(), roles)}


def examine(roles: list[str], release: str) -> dict[str, object]:
    from howdah.deploy.doctor import machine

    config = Config.load()
    findings = [*machine.check_release(release), *machine.examine(config, _daemons(config, roles))]
    return {"findings": findings, "time_s": time.time(), "python": get_python_version()}


def _hosts_home() -> Path:
    """Refuses the operator's own, which has the only list of hosts and the only key of the CA."""
    if exists((home := default_home()) / CA_KEY_FILE):
        raise ConfigError(
            f"{home} holds the CA's key, so it is an owner's HOWDAH_HOME and not a host's: "
            f"move it, or set {HOST_FOLDER.key} to another folder"
        )
    return home


def _daemons(config: Config, roles: list[str]) -> list[DaemonProcess]:
    return [
        DaemonProcess(role, "", default_folder(config, role), config.home, {}) for role in roles
    ]


def _systemctl(verb: str, daemons: list[DaemonProcess]) -> None:
    for daemon in daemons:
        command = ["systemctl", verb, "--now", f"howdah@{daemon.role}"]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise HowdahError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")


def main() -> None:
    actions: list[Callable[..., Any]] = [place, start, stop, drain, leave, status, examine]
    name, arguments = json.load(sys.stdin)
    try:
        reply = {action.__name__: action for action in actions}[name](**arguments)
    except EXPECTED as error:
        sys.exit(describe(error))
    print(f"\n{json.dumps(reply)}")


if __name__ == "__main__":
    main()
