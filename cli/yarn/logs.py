"""`yarn logs`."""

import re
import sys
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from howdah.cli.generic import UsageError
from howdah.cli.yarn import command
from howdah.cli.yarn.command import Command, Options
from howdah.client.yarn.client import YarnClient
from howdah.client.yarn.logs import ApplicationLogs, LogFile
from howdah.common.errors import NotFound
from howdah.common.yarn import parse_attempt_id, parse_container_id

_INFO_COLUMNS = {"LogFile": 30, "LogLength": 30, "LastModificationTime": 30}


def main(argv: list[str]) -> int:
    parser = Command("logs")
    add = parser.add_argument
    add("-applicationId", metavar="ID", help="all of this application's logs")
    add("-applicationAttemptId", metavar="ID", help="only this attempt's")
    add("-containerId", metavar="ID", help="only this container's")
    add("-am", nargs="+", metavar="N", help="only the ApplicationMaster's: 1,2; -1 (last); ALL")
    add("-nodeAddress", metavar="NODE", help="only those from this node")
    add("-appOwner", metavar="USER", help="not needed: logs are found without it")
    add("-log_files", "-logFiles", nargs="+", metavar="NAME", default=[], help="such as stderr")
    add("-log_files_pattern", nargs="+", metavar="REGEX", default=[], help="names that match")
    add("-size", metavar="BYTES", type=int, help="the first of each file; if negative, the last")
    add("-out", metavar="FOLDER", type=Path, help="write to FOLDER/node/container")
    add("-show_container_log_info", action="store_true", help="list the files, with their sizes")
    add("-show_application_log_info", action="store_true", help="list the containers")
    add("-list_nodes", action="store_true", help="list the nodes that have logs")
    return parser.run(argv, _act)


def _act(yarn: YarnClient, options: Options) -> int:
    application = _application(options)
    with ApplicationLogs(yarn, application) as logs:
        files = _chosen(yarn, application, logs.files(), options)
        for node, reason in logs.unreachable.items():
            print(f"yarn logs: the logs on {node} are missing: {reason}", file=sys.stderr)
        if not files:
            raise NotFound(f"Can not find any log file of {application} that matches")
        if options.list_nodes:
            print(*sorted({log.node for log in files}), sep="\n")
        elif options.show_application_log_info or options.show_container_log_info:
            _list(files, with_files=options.show_container_log_info)
        else:
            _copy(logs, files, options)
    return 0


def _application(options: Options) -> str:
    named = {options.applicationId} - {None}
    if options.applicationAttemptId:
        named.add(parse_attempt_id(options.applicationAttemptId)[0])
    if options.containerId:
        named.add(parse_container_id(options.containerId)[0])
    if not named:
        raise UsageError("give -applicationId, -applicationAttemptId or -containerId")
    if len(named) > 1:
        raise UsageError(f"the ids are of different applications: {', '.join(sorted(named))}")
    return str(named.pop())


def _chosen(
    yarn: YarnClient, application: str, files: list[LogFile], options: Options
) -> list[LogFile]:
    if options.am:
        masters = _master_containers(yarn, application, command.split_commas(options.am))
        files = [log for log in files if log.container in masters]
    if options.applicationAttemptId:
        attempt = parse_attempt_id(options.applicationAttemptId)
        files = [log for log in files if parse_container_id(log.container) == attempt]
    names = _name_pattern(options)
    return [
        log
        for log in files
        if options.containerId in (None, log.container)
        and options.nodeAddress in (None, log.node)
        and names.search(log.name)
    ]


def _name_pattern(options: Options) -> re.Pattern[str]:
    names = command.split_commas(options.log_files)
    exact = ["" if name in ("ALL", ".*") else f"^{re.escape(name)}$" for name in names]
    try:
        return re.compile("|".join([*exact, *command.split_commas(options.log_files_pattern)]))
    except re.error as error:
        raise UsageError(f"-log_files_pattern is not a regular expression: {error}") from None


def _master_containers(yarn: YarnClient, application: str, typed: list[str]) -> set[str]:
    ids = [attempt.container.id for attempt in yarn.application(application).attempts]
    choices = {str(number): [container] for number, container in enumerate(ids, 1)}
    choices |= {"-1": ids[-1:], "ALL": ids}
    for choice in typed:
        if choice.upper() not in choices:
            raise UsageError(f"-am takes {', '.join(choices)} for this application, not {choice}")
    return {container for choice in typed for container in choices[choice.upper()]}


def _list(files: list[LogFile], *, with_files: bool) -> None:
    for (container, node), own in groupby(files, lambda log: (log.container, log.node)):
        print(f"Container: {container} on {node}")
        if with_files:
            rows = ([log.name, log.size, command.moment(log.modified_ms)] for log in own)
            command.print_columns(_INFO_COLUMNS, rows)


def _copy(logs: ApplicationLogs, files: list[LogFile], options: Options) -> None:
    for (container, node), own in groupby(files, lambda log: (log.container, log.node)):
        with ExitStack() as stack:
            out: BinaryIO = sys.stdout.buffer
            if options.out:
                parse_container_id(container)  # It becomes a file's name.
                folder = options.out / quote(node, safe="").replace("..", "%2E%2E")
                folder.mkdir(parents=True, exist_ok=True)
                out = stack.enter_context((folder / container).open("wb"))
            for log in own:
                _copy_one(logs, log, options.size, out)


def _copy_one(logs: ApplicationLogs, log: LogFile, size: int | None, out: BinaryIO) -> None:
    title = f"Container: {log.container} on {log.node}"
    name = command.printable(log.name)
    out.write(
        f"{title}\n{'=' * len(title)}\nLogType:{name}\n"
        f"LogLastModifiedTime:{command.moment(log.modified_ms)}\n"
        f"LogLength:{log.size}\nLogContents:\n".encode()
    )
    if size is not None and size >= 0:
        log = log._replace(size=min(size, log.size))
    out.writelines(logs.read(log, min(size or 0, 0)))
    end = f"End of LogType:{name}"
    out.write(f"\n{end}\n{'*' * (len(end) + 50)}\n\n".encode())
