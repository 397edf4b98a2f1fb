"""What Hadoop's commands share: generic options, usage errors and questions."""

import sys

from howdah.common.config import Config, parse_definitions
from howdah.common.errors import ConfigError, InvalidRequest
from howdah.common.settings.cluster import DEFAULT_FS

#: Hadoop's tools exit with -1 when they are called wrongly.
USAGE_ERROR = 255
HELP_FLAGS = ("-h", "--help", "-help")

GENERIC_HELP = """\
Generic options, before the command:
  -D <key=value>   set a value for this command
  -fs <uri>        the file system of plain paths: file:/// or the cluster's hdfs://host:port
  -conf <file>     read values from a Hadoop XML configuration file"""


class UsageError(InvalidRequest):
    """The command line is wrong, so the usage follows the message."""


def parse_generic(argv: list[str]) -> tuple[Config, bool, list[str]]:
    """The configuration, whether plain paths are local, and the remaining arguments.

    `-fs` selects a file system and never redefines one, so no token goes to a new address.
    """
    config, rest = Config.load(), list(argv)
    values: dict[str, str] = {}
    while rest and (rest[0] in ("-fs", "-conf") or rest[0].startswith("-D")):
        option = rest.pop(0)
        if option.startswith("-D") and option != "-D":
            option, value = "-D", option[2:]
        elif rest:
            value = rest.pop(0)
        else:
            raise UsageError(f"{option} needs a value")
        if option == "-conf":
            values = _read_xml(value) | values
        else:
            values |= parse_definitions([value]) if option == "-D" else {DEFAULT_FS.key: value}
    chosen = [values.pop(key) for key in (DEFAULT_FS.key, *DEFAULT_FS.old_names) if key in values]
    config, local = _select(chosen[0], config) if chosen else (config, False)
    return config.override(values), local, rest


def confirm(question: str) -> bool:
    sys.stdout.flush()
    print(f"{question} (Y or N) ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _select(uri: str, config: Config) -> tuple[Config, bool]:
    """A name service's own URI selects it alone, without the mount table."""
    from howdah.client.hdfs.uris import KnownUris, split_uri
    from howdah.common.federation import name_service

    if uri == "local" or split_uri(uri).scheme == "file":
        return config, True
    name = KnownUris(config).service_of(uri if "://" in uri else f"hdfs://{uri}")
    return name_service(config, name).config if name else config, False


def _read_xml(path: str) -> dict[str, str]:
    from xml.etree import ElementTree

    try:
        properties = ElementTree.parse(path).iter("property")
    except ElementTree.ParseError as error:
        raise ConfigError(f"{path} is not a Hadoop XML configuration: {error}") from None
    return {item.findtext("name", "").strip(): item.findtext("value", "") for item in properties}
