"""`howdah import` and `howdah export`"""

import os
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from howdah.cli.cluster.options import new_parser
from howdah.cli.transfer.running import Transfer
from howdah.common.config import parse_definitions
from howdah.common.errors import InvalidRequest
from howdah.mapreduce.formats.tables.declared import FORMATS, CsvInput
from howdah.transfer.database.formats import CONNECTIONS, DatabaseInput, DatabaseOutput
from howdah.transfer.database.jobs import export_job, format_of, import_job

PASSWORD_VARIABLE = "HOWDAH_DB_PASSWORD"
_URL_HELP = "such as postgresql://user@host/name, or sqlite:///file"
_URL = re.compile(r"[\w+]+://[^/]*:.*@|.*[?&]password=", re.DOTALL)  # One that has a password.


def import_table(argv: list[str]) -> int:
    parser = _parser("import", "Copies a table or a query from a database into a new folder.")
    add = parser.add_argument
    add("url", metavar="URL", help=_URL_HELP)
    add("output", metavar="OUT", help="a folder that does not exist yet")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--table", help="a table or a view")
    what.add_argument("--query", metavar="SQL", help="a SELECT")
    add("--format", choices=FORMATS, default="parquet", help="default: %(default)s")
    add("--columns", type=_names, default=[], metavar="A,B", help="only these")
    add("--where", metavar="SQL", help="only the rows for which this holds")
    add("--split-by", metavar="COLUMN", help="each task reads a range; default: the primary key")
    add(
        "--connections",
        "-m",
        type=int,
        default=CONNECTIONS,
        metavar="N",
        help="at most; default: %(default)s",
    )
    add("--check-column", metavar="COLUMN", help="one that only grows; its last value is printed")
    add("--last-value", metavar="VALUE", help="only rows past this in the check column")
    add("--overwrite", action="store_true", help="on success, replace an earlier job's output")
    options = _parse(parser, argv, "output")
    chosen = ("query", "columns", "where", "split_by", "connections", "check_column")
    after = options.last_value or None  # The import of an empty table prints nothing.
    source = DatabaseInput(**_target(options, *chosen), after=after)
    job, last_value = import_job(source, options.format)
    name = f"import {options.table or 'query'}"
    code = _transfer(options).run(job, [], options.output, name=name, overwrite=options.overwrite)
    if not code and last_value is not None:
        print(last_value)
    return code


def export_table(argv: list[str]) -> int:
    parser = _parser("export", "Adds files' rows to a database's table: all of them, or none.")
    add = parser.add_argument
    add("inputs", metavar="IN", nargs="+", help="files, folders or globs")
    add("url", metavar="URL", help=_URL_HELP)
    add("--table", required=True, help="one that exists")
    add("--format", choices=FORMATS, help="default: by the files' suffix")
    add("--separator", default=",", help="of CSV; default: a comma")
    add("--skip-lines", type=int, default=0, metavar="N", help="above the header of CSV")
    add("--trim", action="store_true", help="drop the spaces around the values of CSV")
    add("--update-key", type=_names, default=[], metavar="A,B", help="update rows, found by these")
    add("--insert-missing", action="store_true", help="in an update, add rows that match none")
    options = _parse(parser, argv, "inputs")
    target = DatabaseOutput(**_target(options, "update_key", "insert_missing"))
    transfer = _transfer(options)
    with transfer.file_systems() as file_systems:
        format_name = options.format or format_of(options.inputs, file_systems)
    input_format = FORMATS[format_name][0]()
    if format_name == "csv":
        separator = options.separator.replace(r"\t", "\t")
        input_format = CsvInput(
            separator=separator, skip_lines=options.skip_lines, trim=options.trim
        )
    job = export_job(input_format, target)
    return transfer.run(job, options.inputs, None, name=f"export {options.table}")


def _parser(command: str, description: str) -> ArgumentParser:
    parser = new_parser(command, description, definitions="a setting of the job")
    parser.allow_abbrev = False
    add = parser.add_argument
    add("--schema", help="the one that holds the table")
    add("--password-file", type=Path, metavar="FILE", help=f"or set {PASSWORD_VARIABLE}")
    add("--local", action="store_true", help="run on this machine's files and cores")
    return parser


def _parse(parser: ArgumentParser, argv: list[str], paths: str) -> Namespace:
    """No mistake makes it repeat a password."""
    options, extra = parser.parse_known_intermixed_args(argv)
    if extra:
        flags = [word.partition("=")[0] for word in extra if word.startswith("--")]
        parser.error(f"unknown option {flags[0]}" if flags else "there are too many arguments")
    if _URL.search(str(getattr(options, paths))):
        raise InvalidRequest(f"a URL stands where a path should; see `{parser.prog} --help`")
    return options


def _target(options: Namespace, *names: str) -> dict[str, Any]:
    password = os.environ.get(PASSWORD_VARIABLE)
    if options.password_file:
        password = options.password_file.read_text("utf-8-sig").rstrip("\r\n")
    url = options.url
    if relative := re.fullmatch(r"(sqlite[\w+]*:///)([^/].*)", url):  # Tasks run elsewhere.
        url = relative[1] + os.path.abspath(relative[2])
    chosen = {name: getattr(options, name) for name in ("table", "schema", *names)}
    return chosen | {"url": url, "password": password}


def _transfer(options: Namespace) -> Transfer:
    return Transfer(parse_definitions(options.definitions), local=options.local)


def _names(typed: str) -> list[str]:
    return [name.strip() for name in typed.split(",")]
