"""An auditor's questions, as they are typed."""

from collections.abc import Iterator
from itertools import chain
from typing import Unpack

from skilltrail.domain.actors import actor_meant
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.event_types import EVENT_TYPES
from skilltrail.domain.names import stored_name
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.audit.moments import Period, period_of
from skilltrail.service.audit.revisions import Reference
from skilltrail.service.audit.uses import Followed, lineages, uses
from skilltrail.service.library import Library, takes_repository


@takes_repository
def selection_of(
    library: Library,
    name: str | None = None,
    *,
    actor: str | None = None,
    event: str | None = None,
    **period: Unpack[Period],
) -> Selection:
    """The filter for a question. `name` can be `SCOPE/NAME`, and an actor's prefix can be left out."""
    if not all(isinstance(text, str | None) for text in (name, actor, event)):
        raise InvalidInputError("A skill, an actor and an event are each named by text.")
    if event is not None:
        event = event.strip().lower().removeprefix("skill:").replace("-", "_")
        if event not in EVENT_TYPES:
            raise InvalidInputError(
                f"{event[:40]!r} is not an event of the history; use {', '.join(EVENT_TYPES)}."
            )
    if name and Reference.parse(name).revision is not None:
        raise InvalidInputError(
            "The log is that of a whole skill; leave out the @, or use `skilltrail show`."
        )
    scope, name = None, name and stored_name(name)
    if name is not None and "/" in name:
        scope, name = library.key_meant(name)
    if actor is not None:
        actor = actor_meant(actor, library.trail.knows_actor) or actor
    start, end = period_of(**period)
    lineage = tuple(chain.from_iterable(lineages(library, name or "", scope).values()))
    purges = _purges(library, name, scope) if name and event in (None, "purged") else ()
    return Selection(name, scope, actor, event, since=start, until=end, lineage=lineage, purges=purges)


def _purges(library: Library, name: str, scope: str | None) -> tuple[int, ...]:
    if not library.trail.as_found().entries(Selection(event="purged"), limit=1):
        return ()
    from skilltrail.service.audit.annotator import (
        Annotator,  # It loads pydantic, which a reader does without.
    )

    annotator = Annotator(library)
    keys = (it.key for it in library.views.skills.named(name) if scope in (None, it.scope))
    return tuple({purge.entry.position for key in keys for purge in annotator.purges(key)})


def entries_of(trail: AuditTrail, selection: Selection, last: int | None) -> Iterator[HistoryEntry]:
    """All that match, or the last few, oldest first."""
    if last is None:
        return trail.stream(selection)
    return iter(trail.entries(selection, limit=last, newest_first=True)[::-1])


@takes_repository
def followed(
    library: Library,
    name: str | None = None,
    *,
    agent: str | None = None,
    run_id: str | None = None,
    **period: Unpack[Period],
) -> list[Followed]:
    """What agents were handed in a period, in the order of first use. `name` can be `NAME@REV`."""
    return uses(library, name, agent, run_id, **period)
