"""The auditing side of a manager: the history and usage."""

from __future__ import annotations

from skilltrail.adapters.agents.answers import Answer
from skilltrail.adapters.agents.reading import ReadingManager
from skilltrail.projections.audit import Selection


class AuditingManager(ReadingManager):
    def history(
        self, name: str | None = None, *, actor: str | None = None, event: str | None = None
    ) -> list[Answer]:
        """Oldest first."""
        selection = Selection(name=name, actor=actor, event=event)
        return [entry.as_dict() for entry in self.repository.trail.entries(selection)]
