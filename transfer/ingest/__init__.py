"""Gathers lines from logs, a spool folder or a pipe into files that jobs can read."""
