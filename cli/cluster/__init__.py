"""The `howdah` commands that set up and run a cluster."""
