"""`hdfs debug recoverLease`."""

import sys

from howdah.cli.admin.parsing import Parser, connect


def main(argv: list[str]) -> int:
    parser = Parser("hdfs debug", "Takes a file from its writer and closes it at its last flush.")
    parser.add_argument("command", choices=["recoverLease"])
    parser.add_argument("-path", required=True, help="the file")
    parser.add_argument("-retries", type=int, default=1, help="each try waits a few seconds")
    config, options = parser.read(argv)
    with connect(config) as admin:
        if any(admin.fs.recover_lease(options.path) for _ in range(max(options.retries, 1))):
            print(f"recoverLease SUCCEEDED on {options.path}")
            return 0
    print(f"{options.path} is still being recovered; run this again", file=sys.stderr)
    return 1
