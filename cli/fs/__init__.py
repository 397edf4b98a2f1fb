"""The file system shell: `hdfs dfs` and `hadoop fs`."""
