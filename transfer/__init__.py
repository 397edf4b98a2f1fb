"""Moves data in and out: databases, bulk copies and logs."""

from howdah.transfer.database.formats import DatabaseInput, DatabaseOutput

__all__ = ["DatabaseInput", "DatabaseOutput"]
