"""Starts and stops daemons."""
