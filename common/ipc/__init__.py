"""Hadoop IPC: how Hadoop's own clients call a NameNode or a DataNode."""
