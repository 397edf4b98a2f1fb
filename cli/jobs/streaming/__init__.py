"""`mapred streaming` and `hadoop jar`."""
