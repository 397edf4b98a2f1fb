"""`yarn applicationattempt`."""

from howdah.cli.yarn import command
from howdah.cli.yarn.applications import master_address, tracking_url
from howdah.cli.yarn.command import Command, Options
from howdah.client.yarn.client import YarnClient, has_ended
from howdah.common.errors import NotFound
from howdah.common.yarn import attempt_id, parse_attempt_id
from howdah.proto import resourcemanager_pb2 as pb

_COLUMNS = {"ApplicationAttempt-Id": 30, "State": 20, "AM-Container-Id": 35, "Tracking-URL": 35}


def main(argv: list[str]) -> int:
    parser = Command("applicationattempt")
    action = parser.add_mutually_exclusive_group(required=True).add_argument
    action("-list", metavar="APPLICATION", help="list its attempts")
    action("-status", metavar="ATTEMPT", help="report on one")
    action("-fail", metavar="ATTEMPT", help="end it, so that the next begins if any is left")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> None:
    if options.list is not None:
        report = yarn.application(options.list)
        print(f"Total number of application attempts :{len(report.attempts)}")
        url = tracking_url(yarn, report)
        rows = (
            [attempt_id(report.id, it.number), _state(report, it), it.container.id, url]
            for it in report.attempts
        )
        command.print_columns(_COLUMNS, rows)
    elif options.status is not None:
        _status(yarn, options.status)
    else:
        application, number = parse_attempt_id(options.fail)
        print(f"Failing attempt {options.fail} of application {application}")
        yarn.fail_attempt(application, number)


def _status(yarn: YarnClient, typed: str) -> None:
    application, number = parse_attempt_id(typed)
    report = yarn.application(application)
    if not 1 <= number <= len(report.attempts):
        raise NotFound(f"Application Attempt with id '{typed}' doesn't exist in RM.")
    attempt = report.attempts[number - 1]
    fields = {
        "ApplicationAttempt-Id": typed,
        "State": _state(report, attempt),
        "AMContainer": attempt.container.id,
        "Tracking-URL": tracking_url(yarn, report),
        "RPC Port": "-1" if attempt.finished_ms else master_address(report)["RPC Port"],
        "AM Host": attempt.container.node.name,
        "Diagnostics": attempt.diagnostics,
    }
    command.print_report("Application Attempt Report", fields)


def _state(report: pb.ApplicationReport, attempt: pb.AttemptReport) -> str:
    if not attempt.finished_ms:
        return "RUNNING" if report.state == pb.RUNNING else "LAUNCHED"
    ended_with_it = has_ended(report) and attempt.finished_ms == report.finished_ms
    return pb.ApplicationState.Name(report.state) if ended_with_it else "FAILED"
