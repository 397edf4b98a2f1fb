"""The file system client: HDFS, and the local disk behind the same interface."""
