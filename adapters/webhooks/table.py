"""The `webhooks` table: each one's address, secret and cursor. It is no part of the history or a backup."""

from typing import NamedTuple

import orjson

from skilltrail.projections.database import Database, Row


class WebhookRow(NamedTuple):
    """A webhook as it is stored. `domain.webhooks.Webhook` explains the fields."""

    id: str
    url: str
    secret: str
    slack: bool
    events: tuple[str, ...]
    created_at: str
    created_by: str
    position: int
    # The public address of the review page, once a server has stated it.
    page: str | None = None
    failures: int = 0
    error: str | None = None
    retry_at: str | None = None
    ended_at: str | None = None

    def __repr__(self) -> str:
        return self.id


_COLUMNS = ", ".join(WebhookRow._fields)


class WebhookTable:
    """Reads and writes the rows, in SQLite or PostgreSQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[WebhookRow]:
        """Oldest first."""
        return list(map(_row, self._database.rows(f"SELECT {_COLUMNS} FROM webhooks ORDER BY created_at")))

    def get(self, webhook_id: str) -> WebhookRow | None:
        """The one with this id."""
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM webhooks WHERE id = ?", (webhook_id,))
        return _row(rows[0]) if rows else None

    def insert(self, row: WebhookRow) -> None:
        """Adds a row."""
        stored = row._asdict() | {"slack": int(row.slack), "events": orjson.dumps(row.events).decode()}
        statement = f"INSERT INTO webhooks ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})"
        with self._database.write():
            self._database.run(statement, list(stored.values()))

    def delete(self, webhook_id: str) -> None:
        """Removes a row."""
        with self._database.write():
            self._database.run("DELETE FROM webhooks WHERE id = ?", (webhook_id,))

    def update(self, row: WebhookRow, **columns: object) -> None:
        """Sets columns, unless the cursor has moved since the row was read."""
        settings = ", ".join(f"{column} = ?" for column in columns)
        statement = f"UPDATE webhooks SET {settings} WHERE id = ? AND position = ?"
        # Not synced: what a power cut takes from a cursor is sent again.
        with self._database.write(durable=False):
            self._database.run(statement, (*columns.values(), row.id, row.position))


def _row(values: Row) -> WebhookRow:
    row = WebhookRow._make(values)
    return row._replace(slack=bool(row.slack), events=tuple(orjson.loads(values[4])))
