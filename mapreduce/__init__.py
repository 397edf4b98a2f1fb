"""MapReduce: the job API, and the engine and ApplicationMaster that run it.

Importing this loads neither Arrow nor numpy, so submitting a job stays quick.
"""

from howdah.mapreduce.chains import chained
from howdah.mapreduce.committer import Committer
from howdah.mapreduce.fields import descending
from howdah.mapreduce.formats.base import InputFormat, NullOutput, OutputFormat, Source, Writer
from howdah.mapreduce.formats.fixed import FixedLengthInput, FixedLengthOutput
from howdah.mapreduce.formats.sequence import SequenceFileInput, SequenceFileOutput
from howdah.mapreduce.formats.tables.declared import (
    AvroInput,
    AvroOutput,
    CsvInput,
    CsvOutput,
    JsonLinesInput,
    JsonLinesOutput,
    ParquetInput,
    ParquetOutput,
)
from howdah.mapreduce.formats.text import KeyValueInput, NLineInput, TextInput, TextOutput
from howdah.mapreduce.formats.whole import WholeFileInput
from howdah.mapreduce.job import Job, PairStream
from howdah.mapreduce.joins import BroadcastJoin, MergeJoin, ReduceJoin
from howdah.mapreduce.run.graph import Step, run_graph
from howdah.mapreduce.run.handle import JobFailed, JobHandle
from howdah.mapreduce.run.submit import submit

__all__ = [
    "AvroInput",
    "AvroOutput",
    "BroadcastJoin",
    "Committer",
    "CsvInput",
    "CsvOutput",
    "FixedLengthInput",
    "FixedLengthOutput",
    "InputFormat",
    "Job",
    "JobFailed",
    "JobHandle",
    "JsonLinesInput",
    "JsonLinesOutput",
    "KeyValueInput",
    "MergeJoin",
    "NLineInput",
    "NullOutput",
    "OutputFormat",
    "PairStream",
    "ParquetInput",
    "ParquetOutput",
    "ReduceJoin",
    "SequenceFileInput",
    "SequenceFileOutput",
    "Source",
    "Step",
    "TextInput",
    "TextOutput",
    "WholeFileInput",
    "Writer",
    "chained",
    "descending",
    "run_graph",
    "submit",
]
