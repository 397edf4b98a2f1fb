"""Running a job"""

from howdah.common.settings import kinds

JOB_NAME = kinds.text(
    "mapreduce.job.name",
    "",
    "The job's name. Empty means that of its class.",
    old_names=["mapred.job.name"],
)
JOB_QUEUE = kinds.text(
    "mapreduce.job.queuename",
    "default",
    "The queue that the job runs in.",
    old_names=["mapred.job.queue.name"],
)

_PRIORITIES = {"VERY_HIGH": 5, "HIGH": 4, "NORMAL": 3, "LOW": 2, "VERY_LOW": 1, "DEFAULT": 0}


def _parse_priority(raw: str) -> int:
    priority = int(_PRIORITIES.get(raw.strip().upper(), raw))
    if abs(priority) >= 2**31:
        raise ValueError(raw)
    return priority


JOB_PRIORITY = kinds.Setting(
    "mapreduce.job.priority",
    "0",
    "Within a queue, a job with a higher priority goes first.",
    f"a whole number, or one of {', '.join(_PRIORITIES)}",
    _parse_priority,
    old_names=["mapred.job.priority"],
)

_MB_MAX, _VCORES_MAX = 2**31, 2**15

MASTER_MEMORY_MB = kinds.integer(
    "yarn.app.mapreduce.am.resource.mb",
    512,
    "The memory of the job's ApplicationMaster.",
    minimum=1,
    maximum=_MB_MAX,
)
MAP_MEMORY_MB = kinds.integer(
    "mapreduce.map.memory.mb", 1024, "The memory of a map's container.", minimum=1, maximum=_MB_MAX
)
REDUCE_MEMORY_MB = kinds.integer(
    "mapreduce.reduce.memory.mb",
    1024,
    "The memory of a reducer's container.",
    minimum=1,
    maximum=_MB_MAX,
)
MAP_VCORES = kinds.integer(
    "mapreduce.map.cpu.vcores", 1, "The cores of a map's container.", minimum=1, maximum=_VCORES_MAX
)
REDUCE_VCORES = kinds.integer(
    "mapreduce.reduce.cpu.vcores",
    1,
    "The cores of a reducer's container.",
    minimum=1,
    maximum=_VCORES_MAX,
)
CONTAINER_REUSE_S = kinds.duration(
    "howdah.job.container-reuse",
    "10s",
    "How long a container goes on taking the job's next task. It then goes back to the scheduler, "
    "which may owe it to another job. With 0, every task gets a fresh process.",
)
SLOW_START = kinds.number(
    "mapreduce.job.reduce.slowstart.completedmaps",
    0.05,
    "The share of maps that must finish before reducers start. "
    "Nor do they start while a map waits for a container.",
    maximum=1,
    old_names=["mapred.reduce.slowstart.completed.maps"],
)

MASTER_ATTEMPTS_MAX = kinds.integer(
    "mapreduce.am.max-attempts",
    0,
    "How many times the job's ApplicationMaster may be started. 0 leaves it to the cluster.",
    maximum=1000,
)
MAP_ATTEMPTS_MAX = kinds.integer(
    "mapreduce.map.maxattempts",
    4,
    "The job fails when one map has failed this many times.",
    minimum=1,
    old_names=["mapred.map.max.attempts"],
)
REDUCE_ATTEMPTS_MAX = kinds.integer(
    "mapreduce.reduce.maxattempts",
    4,
    "The job fails when one reducer has failed this many times.",
    minimum=1,
    old_names=["mapred.reduce.max.attempts"],
)
TASK_TIMEOUT_S = kinds.duration(
    "mapreduce.task.timeout",
    "10m",
    "An attempt fails if for this long it reads nothing, writes nothing, counts nothing and sets "
    "no status. 0 means never.",
    bare_unit="ms",
    old_names=["mapred.task.timeout"],
)
NODE_FAILURES_MAX = kinds.integer(
    "mapreduce.job.maxtaskfailures.per.tracker",
    3,
    "The job avoids a node once this many of its attempts have failed there, "
    "unless it would then avoid over a third of the cluster.",
    minimum=1,
    old_names=["mapred.max.tracker.failures"],
)
MAP_SPECULATIVE = kinds.flag(
    "mapreduce.map.speculative",
    True,
    "On a cluster, start a copy of a map that lags far behind its peers.",
    old_names=["mapred.map.tasks.speculative.execution"],
)
REDUCE_SPECULATIVE = kinds.flag(
    "mapreduce.reduce.speculative",
    True,
    "On a cluster, start a copy of a reducer that lags far behind its peers.",
    old_names=["mapred.reduce.tasks.speculative.execution"],
)
LOCAL_CORES = kinds.integer(
    "howdah.job.local-cores", 0, "How many cores a local job uses. 0 means all."
)
HISTORY_RETAINED_S = kinds.duration(
    "mapreduce.jobhistory.max-age-ms",
    "7d",
    "A job's history is kept this long. One of its owner's later jobs then deletes it.",
    bare_unit="ms",
)
HISTORY_FOLDER = kinds.text(
    "mapreduce.jobhistory.done-dir",
    "/user/{user}/.howdah/jobs",
    "The folder in HDFS for a user's job histories, and for the uploads of running jobs.",
)
