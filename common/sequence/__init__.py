"""Hadoop's SequenceFile, for jobs and for `hdfs dfs -text`. docs/formats/sequence-files.md."""
