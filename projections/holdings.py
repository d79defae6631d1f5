"""What each machine and each running manager last said that it holds.

A report travels with usage events, but is no part of the log: the next from the same source replaces it.
Nothing else does, since a machine that has fallen silent still holds what it held.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from skilltrail.lazy import orjson
from skilltrail.projections.database import Database

HELD = "skill:held"

# "home": the folders that a machine's managers start from. "folder" and "pinned": one that `sync` wrote.
# "copy": a skill's folder that Skilltrail cannot write, or no longer does.
HolderKind = Literal["manager", "home", "folder", "pinned", "copy"]


class Holding(NamedTuple):
    """One scope's skills as they were served at a position. Its size does not grow with the library."""

    kind: HolderKind
    place: str
    scope: str
    channel: str | None
    position: int
    # None: every skill of the scope.
    names: Sequence[str] | None = None
    # The skills that are held at another revision than was served then. 0: not at all.
    revisions: Mapping[str, int] = {}


def holdings_table(binary: str = "BLOB") -> dict[str, str]:
    """The table, with a database's own type for bytes."""
    return {"holdings": f"(source TEXT PRIMARY KEY, time TEXT NOT NULL, report {binary} NOT NULL)"}


class HoldingReports:
    """The latest report of each source, in one database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, report: Mapping[str, Any]) -> None:
        """Replaces the last report of the same actor, machine and process."""
        source = f"{report['agent']} {report['machine_id']} {report['process']}"
        if report["process"] and not report["holdings"]:
            self._database.run("DELETE FROM holdings WHERE source = ?", (source,))
            return
        statement = """INSERT INTO holdings VALUES (?,?,?)
            ON CONFLICT (source) DO UPDATE SET time = excluded.time, report = excluded.report"""
        self._database.run(statement, (source, report["timestamp"], orjson.dumps(report)))

    def all(self) -> list[dict[str, Any]]:
        """Oldest first."""
        rows = self._database.rows("SELECT report FROM holdings ORDER BY time")
        return [orjson.loads(report) for (report,) in rows]
