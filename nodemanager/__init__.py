"""The NodeManager: runs containers and serves their output."""
