"""`howdah doctor` and `rotate`: for a cluster on one machine or on many."""

import os
from functools import partial

from howdah.cli.cluster.options import add_action, new_parser
from howdah.common.config import Config
from howdah.common.settings.cluster import LOCAL_NODES
from howdah.common.settings.deploy import HOSTS


def doctor(argv: list[str]) -> int:
    """Names what is wrong with the cluster, and the remedy. Exits with 1 if anything is."""
    from howdah.deploy.doctor.cluster import diagnose

    new_parser("doctor", doctor.__doc__).parse_args(argv)
    is_sound = True
    for where, finding in diagnose(Config.load()):
        print(f"{where}: {finding.kind}: {finding.problem}\n  To fix: {finding.remedy}", flush=True)
        is_sound = False
    if is_sound:
        print("Nothing is wrong.")
    return 0 if is_sound else 1


def rotate(argv: list[str]) -> int:
    """Replaces the signing key and the certificates, restarting one daemon at a time."""
    from howdah.common.security.authority import Authority
    from howdah.deploy import rotation

    parser = new_parser("rotate", rotate.__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    add_action(steps, "begin", "use new ones, and go on honouring the old")
    add_action(steps, "finish", "void the old ones, and every token that they signed")
    step, config = parser.parse_args(argv).step, Config.load()
    os.environ.pop("HOWDAH_TOKEN", None)  # Once void, it would stop the restarts halfway.
    was_rotating = Authority.load(config).is_rotating
    if step == "begin" and was_rotating:
        print(
            "Going on with the rotation that was begun earlier, and with its key. If that key "
            "may have leaked, finish this rotation and then do another."
        )
    (rotation.begin if step == "begin" else rotation.finish)(config)
    _restart_daemons(config)
    if step == "begin":
        print(
            "The old key and certificates still work. Issue new tokens to the users, let the jobs "
            "that are running end, and run `howdah rotate finish`."
        )
    elif was_rotating:
        print("Restarted daemons refuse the old key and certificates, and every token of that key.")
    else:
        print(
            "No rotation was under way, so the key is the same. `howdah rotate begin` starts one."
        )
    return 0


def _restart_daemons(config: Config) -> None:
    from howdah.deploy.fleet.operations import Fleet
    from howdah.deploy.local import LocalDaemons

    if config[HOSTS]:
        fleet = Fleet(config, partial(print, flush=True))
        fleet.restart(fleet.hosts)
    elif config[LOCAL_NODES]:
        LocalDaemons(config.home).restart()
    else:
        print(
            "Copy the credentials, without any ca.key, to every machine. "
            "Then restart the daemons one at a time."
        )
