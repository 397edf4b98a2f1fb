"""Connects to a database, and keeps its password out of everything that is shown."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from howdah.common.errors import HowdahError, InvalidRequest
from howdah.common.extras import optional

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

_SQLITE_PATIENCE_S = 600  # It lets one task write at a time.
_PROBLEM_LENGTH_MAX = 2000
_BAD_URL = (
    "a database's URL is like postgresql://user:password@host/name or sqlite:////path/file; "
    "in a password, write @ as %40"
)


class Database:
    def __init__(self, url: str, password: str | None = None) -> None:
        """Never raises: a traceback would quote the caller's line, which may hold the password."""
        self._url = url
        self._password = password

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """What the database refuses is an InvalidRequest, unless trying again might help."""
        sa = optional("sqlalchemy", "sql")
        url = self._parsed(sa)
        engine = _engine(sa, url)
        driver = engine.dialect.loaded_dbapi
        try:
            with engine.connect() as connection:
                yield connection
        except (sa.exc.SQLAlchemyError, driver.Error) as error:
            cause = getattr(error, "orig", None) or error  # Without the statement and its values.
            may_pass = isinstance(cause, driver.OperationalError) and engine.name != "sqlite"
            problem = str(cause).strip()
            for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
                problem = problem.replace(secret, "***")
            shown = url.set(query={}).render_as_string(hide_password=True)
            message = f"{shown}: {problem[:_PROBLEM_LENGTH_MAX]}"
            raise (HowdahError if may_pass else InvalidRequest)(message) from None
        finally:
            engine.dispose()

    def _parsed(self, sa: Any) -> URL:
        try:
            url: URL = sa.make_url(self._url)
        except sa.exc.ArgumentError, ValueError:
            raise InvalidRequest(_BAD_URL) from None
        if url.password and "@" in f"{url.host}{url.database}":  # Part of the password is there.
            raise InvalidRequest(_BAD_URL)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        return url.set(password=self._password)


def _engine(sa: Any, url: URL) -> Engine:
    arguments: dict[str, Any] = {}
    if url.drivername == "postgresql+psycopg":
        optional("psycopg", "postgres")
        arguments["client_encoding"] = "utf8"
    if url.get_backend_name() == "sqlite":
        arguments["timeout"] = _SQLITE_PATIENCE_S
        if not os.path.isfile(url.database or ""):  # SQLite would make an empty one.
            raise InvalidRequest(
                f"there is no SQLite database {url.database} here; "
                "tasks need its full path, as in sqlite:////path/file"
            )
    try:
        engine: Engine = sa.create_engine(url, connect_args=arguments, poolclass=sa.NullPool)
    except ImportError as error:
        raise InvalidRequest(
            f"{url.drivername} needs the driver {error.name}; install it here and on every node"
        ) from None
    except sa.exc.ArgumentError:
        raise InvalidRequest(
            f"SQLAlchemy cannot use this {url.drivername} URL; {_BAD_URL}"
        ) from None
    return engine
