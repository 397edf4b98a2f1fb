"""Moves data in and out: databases, bulk copies and logs."""
