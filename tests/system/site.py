"""Five hosts and an operator's machine: each a network namespace, and each host with an sshd."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from howdah.common import presence
from howdah.testing.cluster import wait_until
from tests.system.installation import PIP_ENVIRONMENT, PYTHON, memory_disk, open_folder
from tests.system.network import new_network, run

OPERATOR = "operator"
WORKER = ["datanode", "nodemanager"]
PAIRS = {
    "h1": ["namenode", "resourcemanager", "etcd", "datanode"],
    "h2": ["namenode", "resourcemanager", "etcd", "datanode"],
    "h3": ["etcd", *WORKER],
    "h4": WORKER,
    "h5": ["web", *WORKER],
}
HOSTS = list(PAIRS)


class Site:
    def __init__(self, installation, network, folder):
        self.installation = installation
        self.network = network
        self.folder = folder
        self.roles = {}

    def home(self, host):
        return self.folder / host / "home"

    def daemon_folder(self, host, role):
        return self.home(host) / "daemons" / role

    def pid(self, host, role):
        return presence.holder(self.daemon_folder(host, role))

    def entry(self, host, roles):
        return {
            "address": self.network.addresses[host],
            "rack": f"/rack{HOSTS.index(host) % 2}",
            "roles": list(roles),
            "settings": {"howdah.deploy.folder": str(self.folder / host)},
        }

    def deploy(self, roles, settings):
        self.roles = roles
        plan = {
            "howdah.hosts": {host: self.entry(host, own) for host, own in roles.items()},
            "howdah.deploy.ssh": f"ssh -F {self.folder / 'ssh/config'}",
            "howdah.deploy.python": PYTHON,
            "yarn.nodemanager.resource.cpu-vcores": 1,
            "yarn.nodemanager.resource.memory-mb": 4096,
            **settings,
        }
        self.home(OPERATOR).mkdir(parents=True, mode=0o700)
        (self.home(OPERATOR) / "cluster.yaml").write_text(yaml.dump(plan))
        return self.run("howdah", "deploy")

    def run(self, *command, on=OPERATOR, home=None, **options):
        environment = self.installation.environment(home or self.home(on))
        return run(*self.network.inside(on, *command), env=environment, **options)

    def start(self, *command, on=OPERATOR, **options):
        environment = self.installation.environment(self.home(on))
        return subprocess.Popen(self.network.inside(on, *command), env=environment, **options)


@contextmanager
def new_site(installation):
    """Each host's home is a small disk of its own."""
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder())
        for host in HOSTS:
            installation.prepare(folder / host)
            (disk := folder / host / "home").mkdir()
            stack.enter_context(memory_disk(disk, "size=1g,mode=700"))
        network = stack.enter_context(new_network([*HOSTS, OPERATOR]))
        _make_keys(folder / "ssh")
        for host in HOSTS:
            stack.enter_context(_sshd(network, host, folder / "ssh"))
        yield Site(installation, network, folder)


def _make_keys(folder):
    folder.mkdir(mode=0o700)
    for name in ("host", "operator"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    (folder / "known_hosts").write_text(f"* {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"IdentityFile {folder}/operator\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nKexAlgorithms curve25519-sha256\n"
    )


@contextmanager
def _sshd(network, host, keys):
    Path("/run/sshd").mkdir(exist_ok=True)
    environment = {**PIP_ENVIRONMENT, "HOME": keys.parent / host}  # Not this machine's dot files.
    options = {
        "ListenAddress": network.addresses[host],
        "HostKey": keys / "host",
        "AuthorizedKeysFile": keys / "operator.pub",
        "AuthenticationMethods": "publickey",
        "StrictModes": "no",  # It would object to /tmp.
        "PidFile": "none",
        "SetEnv": " ".join(f"{name}={value}" for name, value in environment.items()),
    }
    log = keys / f"{host}.log"
    log.touch()
    command = ["/usr/sbin/sshd", "-D", "-f", "/dev/null", "-E", log]
    command += [f"-o{name}={value}" for name, value in options.items()]
    with subprocess.Popen(network.inside(host, *command)) as server:
        try:
            wait_until(lambda: "listening" in log.read_text(), f"sshd, whose log is {log}")
            yield
        finally:
            server.terminate()
