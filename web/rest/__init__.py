"""Hadoop's REST APIs. They take tokens, and never a browser's cookie."""
