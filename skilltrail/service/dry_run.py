"""What changes would come to, with nothing written."""

import sys
from functools import cached_property

from skilltrail.domain import commands
from skilltrail.domain.errors import SkillError
from skilltrail.domain.gate import TAKING_BACK
from skilltrail.domain.results import Outcome
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.service.command_bus import CommandBus
from skilltrail.service.library import Library


class DryRun:
    """The real handlers and the real gate, and a count of the proposals that would have joined the queue."""

    def __init__(self, library: Library, max_pending: int = sys.maxsize) -> None:
        self._library = library
        views, events = library.views, library.store.event_store
        self._bus = CommandBus(events, views, BlobReferences(views, events), max_pending)
        self._max_pending = max_pending
        self._queued = 0

    def run(self, command: commands.AnyCommand) -> Outcome | SkillError:
        """A new proposal has no id."""
        library = self._library
        _, (result, events) = self._bus.handle(
            command, library.actor, library.contents(), queued=self._queued
        )
        if isinstance(result, SkillError) or not any(new.event.type == "proposed" for new in events):
            return result
        self._queued += (result.status == "pending") - sum(new.event.type == "superseded" for new in events)
        return result._replace(id=None)

    def admit(self, command: commands.AnyChange) -> bool:
        """Counts a proposal that cannot be tried, and says whether the queue would take it."""
        self._queued += 1
        return self._queued <= self._room or command.type in TAKING_BACK

    @cached_property
    def _room(self) -> int:
        return self._max_pending - self._library.store.views.proposals.count_capped()
