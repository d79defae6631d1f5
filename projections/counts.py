"""Counts over the views, for monitoring."""

from collections import Counter

from skilltrail.projections.database import Database

# Between two steps the database is free for other threads.
_STEP = 20_000


def queue_depth(database: Database) -> tuple[int, str | None]:
    """How many proposals wait, and since when the oldest has."""
    depth, since = database.rows("SELECT count(*), min(created_at) FROM pending")[0]
    return depth, since


def proposal_events(database: Database, after: int, through: int) -> Counter[str]:
    """By type, how many events between two positions were about a proposal."""
    query = """SELECT event, count(*) FROM audit NOT INDEXED
        WHERE position > ? AND position <= ? AND id IS NOT NULL GROUP BY event"""
    counts: Counter[str] = Counter()
    for start in range(after, through, _STEP):
        counts.update(dict(database.rows(query, (start, min(start + _STEP, through)))))
    return counts
