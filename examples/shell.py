"""Runs a command in several containers: a whole application, client and ApplicationMaster."""

import argparse
import asyncio
import json
import shlex
import sys

from howdah.client.yarn.client import YarnClient, has_ended
from howdah.client.yarn.logs import ApplicationLogs
from howdah.client.yarn.master import ApplicationMaster, Ended
from howdah.proto import yarn_pb2
from howdah.proto.resourcemanager_pb2 import ApplicationReport, Final, Submission
from howdah.proto.yarn_pb2 import ContainerStatus, LaunchContext, Resource

CONTAINERS_MAX = 1000  # Their ids must fit in the application's result.
_NOT_THE_COMMANDS_FAULT = (yarn_pb2.PREEMPTED, yarn_pb2.NODE_LOST)


def main(argv: list[str]) -> int:
    """The client: submits, waits, and prints what each container wrote."""
    options = _parse(argv)
    command = options.command[0] if len(options.command) == 1 else shlex.join(options.command)
    submission = Submission(
        name=command[:80],
        type="SHELL",
        queue=options.queue,
        master=LaunchContext(
            entry_point="howdah.examples.shell:run_master",
            arguments=[command, *map(str, (options.containers, options.memory, options.vcores))],
        ),
        master_memory_mb=256,
        container_max=Resource(memory_mb=options.memory, vcores=options.vcores),
        attempts_max=1,  # Only the loss of its node is worth running every command again.
    )
    with YarnClient() as yarn:
        report = _follow(yarn, yarn.submit(submission))
        _print_logs(yarn, report)
    if report.final_status == Final.SUCCEEDED:
        return 0
    print(f"{report.id} failed: {report.diagnostics}", file=sys.stderr)
    return 1


def run_master(arguments: list[str]) -> None:
    """The ApplicationMaster's entry point."""
    asyncio.run(_run_everywhere(arguments[0], *map(int, arguments[1:])))


async def _run_everywhere(command: str, count: int, memory_mb: int, vcores: int) -> None:
    master = ApplicationMaster()
    index_of_want: dict[int, int] = {}
    ended: dict[int, ContainerStatus] = {}

    def request(index: int) -> None:
        launch = LaunchContext(command=command, environment={"HOWDAH_SHELL_INDEX": str(index)})
        index_of_want[master.request(launch, memory_mb=memory_mb, vcores=vcores)] = index

    for index in range(count):
        request(index)
    async with master:
        async for event in master.events():
            if isinstance(event, Ended):
                index = index_of_want.pop(event.status.container.want)
                if event.status.ending in _NOT_THE_COMMANDS_FAULT:
                    request(index)
                else:
                    ended[index] = event.status
                master.progress = len(ended) / count
            if len(ended) == count:
                break
        statuses = [ended[index] for index in range(count)]
        diagnostics = _describe_failures(statuses)
        result = json.dumps([status.container.id for status in statuses]).encode()
        await master.finish(succeeded=not diagnostics, diagnostics=diagnostics, result=result)


def _describe_failures(statuses: list[ContainerStatus]) -> str:
    failed = [status for status in statuses if not Ended(status).succeeded]
    if not failed:
        return ""
    first = failed[0]
    return (
        f"the command failed in {len(failed)} of {len(statuses)} containers, "
        f"first in {first.container.id} on {first.container.node.name}: {first.diagnostics}"
    )


def _follow(yarn: YarnClient, report: ApplicationReport) -> ApplicationReport:
    print(f"Submitted application {report.id}", file=sys.stderr)
    try:
        while not has_ended(report):
            previous, report = report, yarn.next_report(report)
            if report.waiting_reason not in ("", previous.waiting_reason):
                print(f"Waiting: {report.waiting_reason}", file=sys.stderr)
    except KeyboardInterrupt:
        yarn.kill(report.id, "interrupted by its user")
        raise
    return report


def _print_logs(yarn: YarnClient, report: ApplicationReport) -> None:
    with ApplicationLogs(yarn, report.id) as logs:
        files = {(log.container, log.name): log for log in logs.files()}
        for container in json.loads(report.result or "[]"):
            for name, stream in (("stdout", sys.stdout.buffer), ("stderr", sys.stderr.buffer)):
                if log := files.get((container, name)):
                    stream.writelines(logs.read(log))
                    stream.flush()
        for node, reason in logs.unreachable.items():
            print(f"The output from {node} is missing: {reason}", file=sys.stderr)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "howdah example shell",
        description="Runs a command in several containers, and prints their output in order. "
        "Each finds its number, from 0, in HOWDAH_SHELL_INDEX. "
        "After preemption or the loss of a node, a command may run again.",
    )
    parser.add_argument("--containers", type=int, default=1, metavar="N", help="default 1")
    parser.add_argument("--memory", type=int, default=512, metavar="MB", help="each; default 512")
    parser.add_argument("--vcores", type=int, default=1, metavar="N", help="each; default 1")
    parser.add_argument("--queue", default="")
    parser.add_argument(
        "command", nargs="+", help="after --: a program and its arguments, or one line of shell"
    )
    options = parser.parse_args(argv)
    if not 1 <= options.containers <= CONTAINERS_MAX:
        parser.error(f"--containers must be from 1 to {CONTAINERS_MAX}")
    if not (0 < options.memory < 2**31 and 0 < options.vcores < 2**31):
        parser.error("--memory and --vcores must be from 1 up")
    try:
        "".join([options.queue, *options.command]).encode()
    except UnicodeEncodeError:
        parser.error("the command must be valid UTF-8; write other bytes with printf's escapes")
    return options
