"""`howdah init` and `daemon`: for those who start the daemons themselves."""

from pathlib import Path

from howdah.cli.cluster.options import new_parser
from howdah.common.config import Config, parse_definitions
from howdah.common.errors import FatalError, HowdahError
from howdah.deploy import roles


def init(argv: list[str]) -> int:
    """Makes a cluster's settings, keys and certificates in HOWDAH_HOME, and starts nothing."""
    from howdah.deploy import setup

    parser = new_parser("init", init.__doc__, definitions="a setting to save in cluster.yaml")
    settings = parse_definitions(parser.parse_args(argv).definitions)
    config = setup.prepare(Config.load().override(settings, strict=True))
    print(
        f"{config.home} is ready. Copy it, without any ca.key, to each machine, "
        "and run `howdah daemon ROLE` there."
    )
    return 0


def daemon(argv: list[str]) -> int:
    """Runs one daemon in the foreground, until SIGTERM or Ctrl-C."""
    parser = new_parser("daemon", daemon.__doc__, definitions="a setting for this daemon alone")
    parser.add_argument("role", choices=roles.MODULES)
    parser.add_argument(
        "--dir", type=Path, help="for its data and log; by default HOWDAH_HOME/daemons/ROLE"
    )
    options = parser.parse_args(argv)
    config = Config.load().override(parse_definitions(options.definitions), strict=True)
    folder = (options.dir or roles.default_folder(config, options.role)).absolute()
    try:
        roles.run_role(options.role, config, folder)
    except FatalError as error:
        raise HowdahError(f"{error} (see {folder / 'daemon.log'})") from None
    return 0
