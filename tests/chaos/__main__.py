"""`make chaos`: deploys to five hosts, runs a schedule of faults, and checks what clients saw."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.chaos.run import SETTINGS, run_schedule
from tests.system.installation import new_installation
from tests.system.site import HOSTS, PAIRS, new_site

parser = argparse.ArgumentParser("make chaos", description=__doc__)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
options = parser.parse_args()

signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the hosts are taken down.
records = Path(tempfile.mkdtemp(prefix="howdah-chaos-"))
print(f"Seed {options.seed}. The history and the daemons' logs go to {records}", flush=True)
with new_installation() as installation, new_site(installation) as site:
    try:
        site.deploy(PAIRS, SETTINGS)
        outcome = run_schedule(site, options.seed, options.faults, records)
    finally:
        for host in HOSTS:
            for log in site.home(host).glob("daemons/*/daemon.*"):
                shutil.copy(log, records / f"{host}-{log.parent.name}{log.suffix}")
print(outcome)
sys.exit(bool(outcome.violations))
