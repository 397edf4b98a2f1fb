"""Runs things on hosts, over the operator's own `ssh`. Secrets travel as input, never as words."""

import json
import shlex
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from howdah.common.errors import HowdahError
from howdah.common.settings.deploy import SSH_COMMAND
from howdah.deploy.fleet.hosts import Host

_HOSTS_AT_ONCE_MAX = 32
_SSH_FAILED = 255
_OPTIONS = ("-oBatchMode=yes", "-oConnectTimeout=10", "-oServerAliveInterval=10")
_AGENT = """\
release=$(cd -P {folder}/current 2>/dev/null && pwd) ||
  {{ echo 'Howdah is not installed; `howdah deploy` installs it' >&2; exit 1; }}
HOWDAH_HOME={folder}/home exec "$release/bin/python" -P -m howdah.deploy.fleet.agent
"""


def run_script(host: Host, script: str, given: bytes) -> bytes:
    login = [*shlex.split(host.config[SSH_COMMAND]), *_OPTIONS, host.address]
    command = shlex.join(["sh", "-c", script])  # The account's own shell may be any.
    done = subprocess.run([*login, command], input=given, capture_output=True)
    reason = done.stderr.decode(errors="replace").strip().removeprefix("howdah: ")
    if done.returncode == _SSH_FAILED:
        attempt = f"{host.config[SSH_COMMAND]} {host.address}"
        raise HowdahError(f"{host.name}: `{attempt}` must work without a prompt: {reason}")
    if done.returncode:
        raise HowdahError(f"{host.name}: {reason}")
    return done.stdout


def ask(host: Host, action: str, **arguments: object) -> Any:
    """Calls the function of that name in `agent`, on the host."""
    script = _AGENT.format(folder=shlex.quote(host.folder))
    output = run_script(host, script, json.dumps([action, arguments]).encode())
    return json.loads(output.splitlines()[-1])  # A login script may print before it.


def try_each[T](hosts: Sequence[Host], work: Callable[[Host], T]) -> list[T | HowdahError]:
    def attempt(host: Host) -> T | HowdahError:
        try:
            return work(host)
        except HowdahError as error:
            return error

    with ThreadPoolExecutor(_HOSTS_AT_ONCE_MAX) as pool:
        return list(pool.map(attempt, hosts))


def on_each(hosts: Sequence[Host], work: Callable[[Host], object]) -> None:
    """A host that fails holds up no other, and the error names them all."""
    if failures := [str(it) for it in try_each(hosts, work) if isinstance(it, HowdahError)]:
        raise HowdahError("\n".join(failures))
