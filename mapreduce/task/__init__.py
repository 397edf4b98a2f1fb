"""Runs one attempt at a map or reduce task, wherever its host puts it."""
