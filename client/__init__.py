"""Libraries that talk to a cluster."""
