"""What a warm parent imports, so that each container forked from it starts at work.

Nothing here may start a thread or open a channel: neither survives a fork.
"""

import cloudpickle  # noqa: F401
import pyarrow as pa
import yaml  # noqa: F401

import howdah.client.hdfs.filesystem
import howdah.client.hdfs.local
import howdah.common.security.certificates
import howdah.mapreduce.master.on_cluster
import howdah.mapreduce.task.sampling
import howdah.mapreduce.worker.loop  # noqa: F401
from howdah.common.config import setting_areas

setting_areas()
pa.array([1])  # Arrow imports pandas, or looks for it, on its first conversion.
