"""The DataNode: stores block replicas and streams them."""
