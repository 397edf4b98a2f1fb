"""Hadoop's DataTransferProtocol: what its clients and its DataNodes both speak."""
