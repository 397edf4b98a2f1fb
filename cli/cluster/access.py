"""`howdah env` and `token`: letting other tools and other people in."""

import shlex
import sys
from argparse import ArgumentTypeError
from pathlib import Path

from howdah.cli.cluster.options import add_action, new_parser
from howdah.common.config import Config
from howdah.common.settings.kinds import parse_duration


def env(argv: list[str]) -> int:
    """Prints the variables that outside tools need. Use it as: eval "$(howdah env)"."""
    from howdah.deploy import hadoop_home

    new_parser("env", env.__doc__).parse_args(argv)
    for name, value in hadoop_home.export(Config.load()).items():
        print(f"export {name}={shlex.quote(value)}")
    return 0


def token(argv: list[str]) -> int:
    """Issues or revokes a user's tokens. Only the cluster's owner can."""
    from howdah.deploy import users

    parser = new_parser("token", token.__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    issue = add_action(actions, "issue", "make the user's home folder and a token for them")
    issue.add_argument("user", help="any name; it needs no Unix account")
    issue.add_argument("--lifetime", type=_lifetime_s, metavar="TIME", help="such as 12h or 90d")
    issue.add_argument(
        "--config",
        type=Path,
        metavar="FOLDER",
        help="write a HOWDAH_HOME to hand to the user, in place of printing the token",
    )
    revoke = add_action(actions, "revoke", "void every token issued to the user so far")
    revoke.add_argument("user")
    options = parser.parse_args(argv)

    config = Config.load()
    if options.action == "revoke":
        users.revoke(config, options.user)
        print(f"Every token of {options.user} is revoked.")
        if not users.has_home_folder(config, options.user):
            print(f"But {options.user} has no home folder: check the name.", file=sys.stderr)
    elif options.config:
        users.hand_over(config, options.user, options.lifetime, options.config)
        print(f"Give {options.config} to {options.user}, to use as HOWDAH_HOME. It holds a token.")
    else:
        print(users.admit(config, options.user, options.lifetime))
    return 0


def _lifetime_s(typed: str) -> float:
    try:
        return parse_duration(typed)
    except ValueError:
        raise ArgumentTypeError(f"{typed!r} is not a time such as 30m, 12h or 90d") from None
