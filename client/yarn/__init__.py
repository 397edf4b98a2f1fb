"""Libraries for running applications on the cluster."""
