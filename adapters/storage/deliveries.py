"""The names of the usage batches that a shared store has taken."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

from skilltrail.domain.clock import now, timestamp
from skilltrail.projections.database import Database

# A machine that lost an answer and then stays off for longer than this counts that batch twice.
KEPT_FOR = timedelta(days=90)
USAGE_BATCHES_TABLE = "CREATE TABLE IF NOT EXISTS deliveries (batch TEXT PRIMARY KEY, time TEXT NOT NULL)"


def claim_batch(database: Database, batch: str) -> bool:
    """Ask in the transaction that appends the batch."""
    if batch.endswith("000"):  # One random name in 4,096.
        database.run("DELETE FROM deliveries WHERE time < ?", (timestamp(datetime.now(UTC) - KEPT_FOR),))
    statement = "INSERT INTO deliveries VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(database.rows(statement, (batch, now())))
