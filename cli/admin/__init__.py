"""The operator's commands under `hdfs`."""
