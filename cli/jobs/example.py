"""`howdah example`: each module in `howdah.examples` has one job, a `graph` or a `main(argv)`."""

import sys
from importlib import import_module
from pathlib import Path

from howdah import examples


def main(argv: list[str]) -> int:
    names = sorted(path.stem for path in Path(examples.__path__[0]).glob("[a-z]*.py"))
    if not argv or argv[0] in ("-h", "--help"):
        print(_usage(names))
        return 0
    name, *arguments = argv
    if name not in names:
        print(f"howdah: there is no example {name!r}\n\n{_usage(names)}", file=sys.stderr)
        return 2
    module = import_module(f"{examples.__name__}.{name}")
    if hasattr(module, "main"):
        return int(module.main(arguments))
    from howdah.cli.jobs.run import job_parser, run_work
    from howdah.mapreduce.run.code import jobs_in

    (work,) = [module.graph] if hasattr(module, "graph") else jobs_in(module)
    parser = job_parser(f"example {name}", module.__doc__, with_file=False)
    return run_work(work, parser.parse_intermixed_args(arguments))


def _usage(names: list[str]) -> str:
    lines = ["usage: howdah example NAME ARGUMENTS\n"]
    for name in names:
        about = import_module(f"{examples.__name__}.{name}").__doc__ or ""
        lines.append(f"  {name:18}{about.partition(chr(10))[0]}")
    return "\n".join([*lines, "\n`howdah example NAME --help` says more."])
