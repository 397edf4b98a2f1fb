"""The NameNode: the namespace, and where each block lives."""
