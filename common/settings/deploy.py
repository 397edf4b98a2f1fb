"""Deploying to many machines"""

from howdah.common.settings import kinds

HOSTS = kinds.mapping(
    "howdah.hosts",
    {},
    "The machines of `howdah deploy`, by name. Each may have an `address`, a `rack`, `roles` "
    "and `settings` of its own.",
)
SSH_COMMAND = kinds.text(
    "howdah.deploy.ssh", "ssh", "The command that logs in to a host, such as `ssh -l root -i key`."
)
HOST_FOLDER = kinds.text(
    "howdah.deploy.folder", "/opt/howdah", "Where a host keeps Howdah, its secrets and its data."
)
HOST_PYTHON = kinds.text(
    "howdah.deploy.python", "python3", "A host's Python: 3.14 or newer, with the `venv` module."
)
USES_SYSTEMD = kinds.flag(
    "howdah.deploy.systemd",
    False,
    "Run a host's daemons as systemd units, which restart after a crash or a reboot.",
)
