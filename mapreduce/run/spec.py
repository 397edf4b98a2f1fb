"""What the submitter, the ApplicationMaster and the workers agree on."""

import shlex
from pathlib import Path

from howdah.common.errors import HowdahError
from howdah.proto.mapreduce_pb2 import JobSpec
from howdah.proto.yarn_pb2 import LaunchContext

SPEC_VERSION = 1
#: In the ApplicationMaster's working folder.
SPEC_FILE = ".howdah-job"
#: Where a packed environment is unpacked, in every working folder.
ENVIRONMENT_FOLDER = ".howdah-environment"
NO_PYTHON = "the environment has no bin/python at its top; pack it with conda-pack or venv-pack"

MASTER_MODULE = "howdah.mapreduce.master.on_cluster"
LOCAL_MASTER_MODULE = "howdah.mapreduce.master.local.start"
WORKER_MODULE = "howdah.mapreduce.worker.loop"

# How a worker finds its ApplicationMaster.
MASTER_ADDRESS_VARIABLE = "HOWDAH_MASTER_ADDRESS"
MASTER_TOKEN_VARIABLE = "HOWDAH_MASTER_TOKEN"
MASTER_CERTIFICATE_VARIABLE = "HOWDAH_MASTER_CERTIFICATE"

LOG_FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


def read_spec() -> JobSpec:
    spec = JobSpec.FromString(Path(SPEC_FILE).read_bytes())
    if spec.version > SPEC_VERSION:
        raise HowdahError("the job was submitted by a newer Howdah than the cluster's")
    return spec


def launch_context(spec: JobSpec, module: str) -> LaunchContext:
    """Calls the module's `main`: in the node's warm Python, unless the job has its own."""
    if not spec.python:
        return LaunchContext(entry_point=f"{module}:main", resources=spec.resources)
    run = shlex.join(python_command(spec.python, module))
    complain = f"echo {shlex.quote(NO_PYTHON)} >&2; exit 1"
    command = f"test -x {shlex.quote(spec.python)} && exec {run}; {complain}"
    return LaunchContext(command=command, resources=spec.resources)


def python_command(python: str, module: str) -> list[str]:
    return [python, "-c", f"import sys, {module} as it; sys.exit(it.main(sys.argv[1:]))"]
