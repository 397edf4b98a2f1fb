"""Tables, object stores and ingest"""

from howdah.common.settings import kinds

BAD_RECORDS_MAX = kinds.integer(
    "howdah.input.bad-records.max",
    0,
    "How many malformed CSV or JSON Lines records a job may leave out, in all. "
    "Each is counted, and named in its task's log.",
)
CSV_RECORD_BYTES_MAX = kinds.size(
    "howdah.input.csv.record.max-size",
    "16m",
    "A longer CSV record fails the job. A task may look this far back for an open quote.",
    minimum=1,
)
S3_ENDPOINT = kinds.text("fs.s3a.endpoint", "", "The URL of an S3 service other than Amazon's.")
S3_ACCESS_KEY = kinds.text("fs.s3a.access.key", "", "The id of the key for `s3://` and `s3a://`.")
S3_SECRET_KEY = kinds.text("fs.s3a.secret.key", "", "The secret of that key.")
ROLL_BYTES = kinds.size(
    "howdah.ingest.roll-size", "128m", "`howdah ingest` closes a file at this size.", minimum=1
)
ROLL_INTERVAL_S = kinds.duration(
    "howdah.ingest.roll-interval", "5m", "It closes a file this long after its first line."
)
