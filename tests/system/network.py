"""Network namespaces on one bridge. They are joined to each other and to nothing else."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from howdah.testing.cluster import wait_until


def run(*command, check=True, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert not (check and done.returncode), f"{done.args}:\n{done.stdout}{done.stderr}"
    return done


class Network:
    def __init__(self, hosts):
        self.addresses = {host: f"10.213.0.{number}" for number, host in enumerate(hosts, 1)}
        self._prefix = f"howdah-{os.urandom(3).hex()}"

    def namespace(self, host):
        return f"{self._prefix}-{host}"

    def inside(self, host, *command):
        return ["ip", "netns", "exec", self.namespace(host), *map(str, command)]

    def pids(self, host):
        return [int(pid) for pid in run("ip", "netns", "pids", self.namespace(host)).stdout.split()]

    @contextmanager
    def cut(self, links):
        """Drops every packet from the first to the second host of each pair, as it arrives."""
        table = f"cut{os.urandom(4).hex()}"
        with ExitStack() as stack:
            for target in sorted({target for _, target in links}):
                sources = ", ".join(self.addresses[it] for it, to in links if to == target)
                hook = "type filter hook input priority 0"
                rule = f"ip saddr {{ {sources} }} drop"
                rules = f"table ip {table} {{ chain input {{ {hook}; {rule}; }}; }}"
                run(*self.inside(target, "nft", "-f", "-"), input=rules)
                stack.callback(run, *self.inside(target, "nft", "delete", "table", "ip", table))
            yield

    def end_processes(self, host):
        """Whatever is in a namespace was started by the test that made it."""

        def are_gone():
            for pid in (pids := self.pids(host)):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        wait_until(are_gone, f"the processes of {host} to end")


@contextmanager
def new_network(hosts):
    def ip(arguments):
        run("ip", *arguments.split())

    network = Network(hosts)
    switch = network.namespace("switch")
    with ExitStack() as stack:
        for host in ["switch", *hosts]:
            ip(f"netns add {network.namespace(host)}")
            stack.callback(ip, f"netns delete {network.namespace(host)}")
            stack.callback(network.end_processes, host)
        ip(f"-n {switch} link add name lan up type bridge")
        for number, (host, address) in enumerate(network.addresses.items()):
            name = network.namespace(host)
            ip(f"-n {name} link add cable type veth peer port{number} netns {switch}")
            ip(f"-n {switch} link set port{number} master lan up")
            ip(f"-n {name} address add {address}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield network
