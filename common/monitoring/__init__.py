"""Every daemon's Prometheus metrics and health check. docs/rest.md lists them."""
