"""Containers' logs: on this node's disk, served live, and gathered when their application ends."""
