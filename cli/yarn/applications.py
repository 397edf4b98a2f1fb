"""`yarn application`."""

import sys
from contextlib import suppress

from howdah.cli.generic import UsageError
from howdah.cli.yarn import command
from howdah.cli.yarn.command import ABSENT, Command, Options
from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.addresses import console_url
from howdah.common.errors import EXPECTED, NotFound, describe
from howdah.common.settings.cluster import CONNECT_PATIENCE_S
from howdah.common.settings.resourcemanager import PRIORITY_MAX
from howdah.proto import resourcemanager_pb2 as pb

#: Hadoop's. An application here is ACCEPTED by the time that anyone can see it.
_STATES = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED")
_COLUMNS = {
    "Application-Id": 30,
    "Application-Name": 20,
    "Application-Type": 20,
    "User": 10,
    "Queue": 10,
    "State": 18,
    "Final-State": 18,
    "Progress": 15,
    "Tracking-URL": 35,
}


def main(argv: list[str]) -> int:
    parser = Command("application")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-list", action="store_true", help="list applications; by default, those not ended")
    action("-status", metavar="ID", help="report on one, and on why it waits")
    action("-kill", metavar="ID", nargs="+", help="kill them")
    action("-movetoqueue", metavar="ID", help="move it to the queue given by -queue")
    action("-changeQueue", metavar="QUEUE", help="move the application given by -appId")
    action("-updatePriority", metavar="N", type=int, help="of the application given by -appId")
    for name in ("States", "Types", "Tags"):
        about = f"with -list: only these {name.lower()}, parted by commas"
        parser.add_argument(f"-app{name}", metavar=name.upper(), nargs="+", default=[], help=about)
    parser.add_argument("-queue", help="the queue for -movetoqueue, or the only one for -list")
    parser.add_argument("-appId", metavar="ID", help="for -changeQueue and -updatePriority")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> int | None:
    if options.list:
        _list(yarn, options)
    elif options.status is not None:
        return _status(yarn, options.status)
    elif options.kill:
        return _kill(yarn, options.kill)
    elif options.movetoqueue is not None:
        _move(yarn, options.movetoqueue, _required(options.queue, "-queue"))
    elif options.changeQueue is not None:
        _move(yarn, _required(options.appId, "-appId"), options.changeQueue)
    else:
        _prioritise(yarn, _required(options.appId, "-appId"), options.updatePriority)
    return None


def _list(yarn: YarnClient, options: Options) -> None:
    states = command.parse_states(options.appStates, _STATES, "application") or _STATES[2:5]
    types = [name.upper() for name in command.split_commas(options.appTypes)]
    tags = command.split_commas(options.appTags)
    known = dict(pb.ApplicationState.items())
    reports = list(
        yarn.applications(
            states=[known.get(state, pb.NEW) for state in states],
            types=types,
            tags=tags,
            queue=options.queue or "",
        )
    )
    print(
        f"Total number of applications (application-types: [{', '.join(types)}], "
        f"states: [{', '.join(states)}] and tags: [{', '.join(tags)}]):{len(reports)}"
    )
    command.print_columns(_COLUMNS, (_row(yarn, report) for report in reports))


def _row(yarn: YarnClient, report: pb.ApplicationReport) -> list[str]:
    return [
        report.id,
        report.name,
        report.type,
        report.user,
        report.queue,
        pb.ApplicationState.Name(report.state),
        pb.Final.Status.Name(report.final_status),
        command.percent(report.progress),
        tracking_url(yarn, report),
    ]


def tracking_url(yarn: YarnClient, report: pb.ApplicationReport) -> str:
    return f"{console_url(yarn.config)}/apps/{report.id}"


def master_address(report: pb.ApplicationReport) -> dict[str, str]:
    node = report.attempts[-1].container.node.name if report.attempts else ABSENT
    return {"RPC Port": report.master.address.rpartition(":")[2] or "-1", "AM Host": node}


def _status(yarn: YarnClient, application: str) -> int:
    if not (report := _find(yarn, application)):
        return command.FAILURE
    if report.state in (pb.KILLED, pb.FAILED) and report.note:
        report = _amended(yarn, report)
    used = f"{report.memory_mb_seconds} MB-seconds, {report.vcore_seconds} vcore-seconds"
    waiting = report.waiting_reason and f"Waiting: {report.waiting_reason}"
    fields = {
        "Application-Id": report.id,
        "Application-Name": command.printable(report.name),
        "Application-Type": command.printable(report.type),
        "User": report.user,
        "Queue": report.queue,
        "Application Priority": report.priority,
        "Start-Time": report.submitted_ms,
        "Finish-Time": report.finished_ms,
        "Progress": command.percent(report.progress),
        "State": pb.ApplicationState.Name(report.state),
        "Final-State": pb.Final.Status.Name(report.final_status),
        "Tracking-URL": tracking_url(yarn, report),
        **master_address(report),
        "Aggregate Resource Allocation": used,
        "Diagnostics": report.diagnostics or waiting,
    }
    command.print_report("Application Report", fields)
    return 0


def _amended(yarn: YarnClient, report: pb.ApplicationReport) -> pb.ApplicationReport:
    """A job that was cut short may have committed, which only its files can tell."""
    from howdah.client.jobs.client import JobClient

    impatient = yarn.config.override({CONNECT_PATIENCE_S.key: "0s"})
    with suppress(*EXPECTED), JobClient(impatient) as jobs:
        jobs.status(report.id)  # It tells the ResourceManager what it finds.
    return yarn.application(report.id)


def _kill(yarn: YarnClient, applications: list[str]) -> int:
    """As in Hadoop, it fails only if none of them exists."""
    code = command.FAILURE
    for application in applications:
        if report := _find(yarn, application):
            code = 0
            if has_ended(report):
                print(f"Application {application} has already finished ")
            else:
                print(f"Killing application {application}")
                _settle(yarn, yarn.kill(application))
    return code


def _settle(yarn: YarnClient, report: pb.ApplicationReport) -> None:
    """A job that is killed in this way cannot clean up after itself."""
    from howdah.client.jobs.client import JobClient
    from howdah.proto.mapreduce_pb2 import SUCCEEDED

    try:
        with JobClient(yarn.config) as jobs:
            status = jobs.settle(report)
    except EXPECTED as error:
        print(f"It was killed, but its files are left: {describe(error)}", file=sys.stderr)
        return
    if status and status.state == SUCCEEDED:
        print(f"{status.id} had just succeeded, and its output is complete")


def _move(yarn: YarnClient, application: str, queue: str) -> None:
    if has_ended(yarn.application(application)):
        print(f"Application {application} has already finished ")
        return
    print(f"Moving application {application} to queue {queue}")
    yarn.update(application, queue=queue)
    print("Successfully completed move.")


def _prioritise(yarn: YarnClient, application: str, priority: int) -> None:
    if not -(2**31) <= priority < 2**31:
        raise UsageError(f"a priority must fit in 32 bits, which {priority} does not")
    print(f"Updating priority of an application {application}")
    given = yarn.update(application, priority=priority).priority
    if given < priority:
        print(f"The highest priority is {given} ({PRIORITY_MAX.key})")
    print(f"Successfully updated the application {application} with priority '{given}'")


def _find(yarn: YarnClient, application: str) -> pb.ApplicationReport | None:
    try:
        return yarn.application(application)
    except NotFound:
        print(f"Application with id '{application}' doesn't exist in RM.")
        return None


def _required(value: str | None, option: str) -> str:
    if value is None:
        raise UsageError(f"{option} is missing")
    return value
