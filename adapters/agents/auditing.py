"""The auditing side of a manager: the history, the past, usage and tracing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from skilltrail.adapters.agents.answers import Answer, answering, failure
from skilltrail.adapters.agents.reading import ReadingManager
from skilltrail.domain.errors import SkillError
from skilltrail.domain.names import check_is_text
from skilltrail.service.tracing import Invocation, timed_use

if TYPE_CHECKING:
    from skilltrail.service.audit.following import Cursor, Follower
    from skilltrail.service.audit.moments import Time


class AuditingManager(ReadingManager):
    """A question that cannot be understood is answered with `{success: False, error}`.

    An empty list would read as "nothing happened". Imports wait until needed, to keep start-up short.
    """

    def history(
        self,
        name: str | None = None,
        *,
        actor: str | None = None,
        event: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        diffs: bool = False,
    ) -> list[Answer] | Answer:
        """Oldest first. Both ends of the period count. With `diffs`, each entry has a `diff`."""
        from skilltrail.service.audit.inquiring import selection_of
        from skilltrail.service.audit.revisions import diff_of

        library = self.repository
        try:
            selection = selection_of(library, name, actor=actor, event=event, since=since, until=until)
            return [
                entry.as_dict() | ({"diff": diff_of(library, entry)} if diffs else {})
                for entry in library.trail.stream(selection)
            ]
        except SkillError as error:
            return failure(error)

    def at(self, position_or_time: int | Time) -> Self | Answer:
        """A read-only manager of the approved skills as they stood then. Its reads are not recorded."""
        from skilltrail.service.audit.past import library_at

        past = object.__new__(type(self))
        try:
            ReadingManager.__init__(past, library_at(self.repository, position_or_time))
        except SkillError as error:
            return failure(error)
        past.prompt_budget = self.prompt_budget
        past.catalog.capabilities = self.catalog.capabilities
        return past

    @answering
    def usage(self, name: str) -> Answer:
        """Uses and outcomes, in all and for each of the `revisions`. Pruning does not change them."""
        from skilltrail.service.audit.statistics import patch_count, statistics, usage_of

        check_is_text(name)
        library, listing = self.repository, self.catalog.get(name)
        used = usage_of(library, listing.key) if listing else statistics(library, name)[0]
        return {"success": True, **used.as_dict(), "patch_count": patch_count(library, used.key)}

    @contextmanager
    def use(self, name: str, *, run_id: str | None = None) -> Iterator[Invocation]:
        """Hands out a skill's `instructions`, and records how the block came out and how long it took.

        With no such skill they are None, and nothing is recorded.
        """
        skill = self.get_skill(name)
        if skill is None or not skill.activate():
            yield Invocation()
            return
        listing = skill.listing
        with timed_use(
            self.repository, listing.key, listing.revision, listing.tree, run_id=run_id
        ) as invocation:
            invocation.instructions = skill.instructions
            yield invocation

    def follow(self, after: Cursor | str | int | None = None, pattern: str = "skill:*") -> Follower:
        """Every process's events, from now or after a cursor. Raises for another store's cursor."""
        from skilltrail.service.audit.following import Follower

        return Follower(self.repository, after, pattern)
