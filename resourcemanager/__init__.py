"""The ResourceManager: shares the cluster among applications."""
