"""What a warm parent imports for database jobs, where their extras are installed."""

from contextlib import suppress
from importlib import import_module

with suppress(ImportError):
    import_module("howdah.transfer.database.jobs")
    import_module("howdah.transfer.database.formats")
    import_module("howdah.transfer.database.selection")
    import_module("howdah.transfer.database.postgres")
    import_module("sqlalchemy.dialects.postgresql.psycopg")
