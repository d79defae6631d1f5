"""What a usage log is known to lack, so that no answer from it passes for whole."""

from typing import Literal

from skilltrail.projections.database import Database

# "pruned": the events before the time. "loaded": the holders' reports until then, which no backup has.
GapKind = Literal["pruned", "loaded"]
Gaps = dict[GapKind, str]
GAPS_TABLE = {"gaps": "(kind TEXT PRIMARY KEY, time TEXT NOT NULL)"}


def note_gap(database: Database, kind: GapKind, time: str) -> None:
    """A gap only ever grows."""
    statement = """INSERT INTO gaps VALUES (?, ?)
        ON CONFLICT (kind) DO UPDATE SET time = excluded.time WHERE gaps.time < excluded.time"""
    database.run(statement, (kind, time))


def gaps_in(database: Database) -> Gaps:
    """The time up to which each kind reaches."""
    return dict(database.rows("SELECT kind, time FROM gaps"))
