"""The skills of every scope, a page at a time."""

from __future__ import annotations

from skilltrail.domain.landing import Status
from skilltrail.projections.database import Database
from skilltrail.projections.views import SkillView


class SkillPager:
    """The skills of one status whose names contain a text."""

    def __init__(self, database: Database, status: Status, containing: str = "") -> None:
        self._database = database
        self._arguments = status, containing

    def count(self) -> int:
        query = "SELECT count(*) FROM skills WHERE status = ?1 AND instr(name, ?2)"
        return int(self._database.value(query, self._arguments))

    def skills(self, limit: int, offset: int = 0) -> list[SkillView]:
        """By name. One that is named exactly so comes first."""
        query = """SELECT * FROM skills WHERE rowid IN (
            SELECT rowid FROM skills WHERE status = ?1 AND instr(name, ?2)
            ORDER BY name != ?2, name, scope LIMIT ?3 OFFSET ?4) ORDER BY name != ?2, name, scope"""
        return list(map(SkillView._make, self._database.rows(query, (*self._arguments, limit, offset))))
