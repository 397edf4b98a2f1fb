"""The bytes of open files: streams to and from DataNodes, which carry on when one fails."""
