"""A database as a job names it. SQLAlchemy is imported only to connect."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from howdah.common.settings.master import MAP_SPECULATIVE
from howdah.mapreduce.committer import Committer
from howdah.mapreduce.formats.base import Chunk, Piece, Source
from howdah.mapreduce.formats.tables.declared import Columns, TableOutput
from howdah.transfer.database.connection import Database

if TYPE_CHECKING:
    import pyarrow as pa

    from howdah.client.hdfs.uris import FileSystems
    from howdah.common.config import Config
    from howdah.mapreduce.task.attempt import Attempt
    from howdah.transfer.database.generic import Types
    from howdah.transfer.database.selection import Selection
    from howdah.transfer.database.staging import Stage

CONNECTIONS = 4


class DatabaseInput(Source):
    """The rows of a table or a query. The key is a row's number in its range.

    Each of at most `connections` maps reads a range of `split_by`, or else of the primary key.
    Only rows whose `check_column` is over `after`, and at most `until`, are read.
    """

    settings = {MAP_SPECULATIVE.key: "false"}  # A second attempt would be one connection too many.

    def __init__(
        self,
        url: str,
        table: str | None = None,
        *,
        query: str | None = None,
        schema: str | None = None,
        columns: Sequence[str] = (),
        where: str | None = None,
        split_by: str | None = None,
        connections: int = CONNECTIONS,
        check_column: str | None = None,
        after: Any = None,
        until: Any = None,
        password: str | None = None,
    ) -> None:
        self.database = Database(url, password)
        self.table, self.schema, self.query = table, schema, query
        self.columns, self.where = columns, where
        self.split_by, self.connections = split_by, connections
        self.check_column, self.after, self.until = check_column, after, until
        #: The columns, as this process last found them.
        self.types: Types = {}

    def plan(self, file_systems: FileSystems, slots: int) -> list[list[Piece]]:
        with self.selecting() as selection:
            return [
                [Piece(name, 0, 1, 1)] for name in selection.ranges(min(self.connections, slots))
            ]

    def fetch(self, piece: Piece, config: Config) -> Iterator[Chunk]:
        import numpy as np

        from howdah.mapreduce.formats.tables.reading import TableChunk

        row = 0
        with self.selecting() as selection, closing(selection.read(piece.uri)) as batches:
            for rows in batches:
                numbers = np.arange(row, row := row + len(rows))
                yield TableChunk(np.broadcast_to(0, len(rows)), rows, numbers)

    @contextmanager
    def selecting(self) -> Iterator[Selection]:
        with self.database.connect() as connection:
            from howdah.transfer.database.selection import Selection

            selection = Selection(connection, self)
            self.types = selection.types
            yield selection


class DatabaseOutput(TableOutput, Committer):
    """Adds the job's rows to an existing table, in one transaction once the job has succeeded.

    With `update_key`, they update the rows that agree with them in those columns. One that
    matches none fails the job, unless `insert_missing` is set.
    """

    def __init__(
        self,
        url: str,
        table: str,
        *,
        schema: str | None = None,
        columns: Columns = None,
        update_key: str | Sequence[str] = (),
        insert_missing: bool = False,
        password: str | None = None,
    ) -> None:
        super().__init__(columns=columns)
        self.database = Database(url, password)
        self.table, self.schema = table, schema
        self.update_key = [update_key] if isinstance(update_key, str) else list(update_key)
        self.insert_missing = insert_missing

    def file_name(self, part: str) -> None:
        return None

    @contextmanager
    def sink(self, attempt: Attempt) -> Iterator[Callable[[pa.Array, pa.Array], None]]:
        from howdah.mapreduce.formats.tables.writing import Layout

        layout = Layout(self.columns)
        job_id = "_".join(["job", *attempt.id.split("_")[1:3]])
        with self._staging(job_id) as stage:
            stage.enrol(attempt.id)
            yield lambda keys, values: stage.add(attempt.id, layout.rows(keys, values))

    def setup(self, job_id: str) -> None:
        with self._staging(job_id) as stage:
            stage.create()

    def commit(self, job_id: str, attempt_ids: Sequence[str]) -> None:
        with self._staging(job_id) as stage:
            stage.publish(attempt_ids)

    def abort(self, job_id: str) -> None:
        self.cleanup(job_id)

    def cleanup(self, job_id: str) -> None:
        with self._staging(job_id) as stage:
            stage.drop()

    @contextmanager
    def _staging(self, job_id: str) -> Iterator[Stage]:
        with self.database.connect() as connection:
            from howdah.transfer.database.staging import Stage

            yield Stage(connection, self, job_id)
