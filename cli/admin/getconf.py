"""`hdfs getconf`. It reads this machine's configuration and calls nobody."""

import json

from howdah.cli.admin.parsing import Parser
from howdah.cli.generic import UsageError
from howdah.common.addresses import split_address
from howdah.common.config import Config, setting_areas
from howdah.common.federation import name_services
from howdah.common.members import hadoop_addresses, member_addresses
from howdah.common.settings.kinds import DECLARED
from howdah.common.settings.namenode import EXCLUDE_FILE


def main(argv: list[str]) -> int:
    parser = Parser("hdfs getconf", "Prints a value from the configuration.")
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("-confKey", metavar="KEY", help="any setting; a size is in bytes")
    choice.add_argument("-namenodes", action="store_true", help="the NameNode's host")
    choice.add_argument("-nnRpcAddresses", action="store_true", help="its host:port in hdfs://")
    choice.add_argument("-excludeFile", action="store_true", help="the nodes to decommission")
    config, options = parser.read(argv)
    each = [service.config for service in name_services(config)]
    if options.namenodes:
        print(*(split_address(at)[0] for own in each for at in member_addresses(own, "namenode")))
    elif options.nnRpcAddresses:
        print(*(address for own in each for address in hadoop_addresses(own)), sep="\n")
    else:
        print(_value(config, EXCLUDE_FILE.key if options.excludeFile else options.confKey))
    return 0


def _value(config: Config, key: str) -> str:
    setting_areas()
    if setting := DECLARED.get(key):
        raw = config.values.get(setting.key, setting.default)
        if setting.expects.startswith("a size"):
            return str(config[setting])
    elif key in config.values:
        raw = config.values[key]
    else:
        raise UsageError(f"Configuration {key} is missing.")
    return raw if isinstance(raw, str) else json.dumps(raw)
