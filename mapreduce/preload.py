"""What a warm parent imports, so that each container forked from it starts at work.

Nothing here may start a thread or open a channel: neither survives a fork.
"""

from importlib import import_module

import pyarrow as pa

from howdah.common.config import setting_areas

_MODULES = (
    "howdah.mapreduce.master.on_cluster",
    "howdah.mapreduce.worker.loop",
    # The rest would be imported on first use, by every container.
    "grpc._channel",
    "howdah.client.hdfs.blocks.writer",
    "howdah.client.hdfs.filesystem",
    "howdah.client.hdfs.local",
    "howdah.client.hdfs.opening",
    "howdah.client.hdfs.small_files",
    "howdah.common.security.certificates",
    "howdah.mapreduce.formats.lines",
    "howdah.mapreduce.formats.tables.csv",
    "howdah.mapreduce.formats.tables.jsonl",
    "howdah.mapreduce.formats.tables.parquet",
    "howdah.mapreduce.pickling",
    "howdah.mapreduce.task.sampling",
    "yaml",
)

for _module in _MODULES:
    import_module(_module)
setting_areas()
pa.array([1])  # Arrow imports pandas, or looks for it, on its first conversion.
