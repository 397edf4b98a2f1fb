"""MapReduce: the job API, and the engine and ApplicationMaster that run it.

Importing this loads neither Arrow nor numpy, so submitting a job stays quick.
"""

from howdah.mapreduce.committer import Committer
from howdah.mapreduce.fields import descending
from howdah.mapreduce.formats.base import InputFormat, NullOutput, OutputFormat, Writer
from howdah.mapreduce.formats.fixed import FixedLengthInput, FixedLengthOutput
from howdah.mapreduce.formats.text import TextInput, TextOutput
from howdah.mapreduce.job import Job
from howdah.mapreduce.run.handle import JobFailed, JobHandle
from howdah.mapreduce.run.submit import submit

__all__ = [
    "Committer",
    "FixedLengthInput",
    "FixedLengthOutput",
    "InputFormat",
    "Job",
    "JobFailed",
    "JobHandle",
    "NullOutput",
    "OutputFormat",
    "TextInput",
    "TextOutput",
    "Writer",
    "descending",
    "submit",
]
