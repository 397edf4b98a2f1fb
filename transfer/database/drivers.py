"""The fastest way to move a database's rows."""

import sqlalchemy as sa

from howdah.transfer.database.generic import Driver


def driver_for(connection: sa.Connection) -> Driver:
    if connection.dialect.driver == "psycopg":
        from howdah.transfer.database.postgres import PostgresDriver

        return PostgresDriver(connection)
    return Driver(connection)
