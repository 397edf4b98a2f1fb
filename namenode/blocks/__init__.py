"""Where replicas are, and should be. DataNodes report it anew after every restart."""
