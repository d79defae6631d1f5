"""eventsourcing's PostgreSQL recorder, on a connection of ours. Only a process that writes imports it."""

from collections.abc import Iterator
from contextlib import contextmanager

from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore

from skilltrail.adapters.storage.postgres.database import SCHEMA, Connection


class _PostgresConnectionDatastore(PostgresDatastore):
    """Runs a recorder on one connection, so that events, blobs and receipts share one commit.

    eventsourcing has no way to join a transaction. Its own pool is never opened, and so needs no address.
    """

    def __init__(self, connection: Connection) -> None:
        # With its database function an insert takes no lock: we hold one from before we decide.
        super().__init__(
            "",
            "",
            "",
            "",
            "",
            schema=SCHEMA,
            originator_id_type="text",
            lock_timeout=15,
            enable_db_functions=True,
        )
        self._connection = connection

    @contextmanager
    def get_connection(self) -> Iterator[Connection]:
        yield self._connection


def recorder_on(connection: Connection, table: str) -> PostgresApplicationRecorder:
    """A recorder of `table` that works inside the connection's transaction."""
    return PostgresApplicationRecorder(_PostgresConnectionDatastore(connection), events_table_name=table)
