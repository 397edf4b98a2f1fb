"""Replicas on disk. Nothing here knows of the network. docs/formats/replicas.md has the layout."""
