"""A skill's past: its events, what one revision changed, and any two compared."""

from contextlib import suppress

from starlette.responses import Response

from skilltrail.adapters.web.context import RequestContext, Routes
from skilltrail.adapters.web.diffs import DiffView, diff_view
from skilltrail.adapters.web.skills.skill_page import (
    readable_skill,
    revision_of,
    revisions_of,
    shown_skill,
    skill_page,
)
from skilltrail.domain.errors import ErasedError
from skilltrail.domain.event_types import TAKING_EFFECT
from skilltrail.domain.findings import findings

PAGE = 50


def timeline(context: RequestContext) -> Response:
    """A skill's events, newest first."""
    shown = shown_skill(context)
    latest = context.repository.history(str(shown.skill.key), before=context.number("before"), last=PAGE + 1)
    entries = list(latest)[::-1]
    older = entries[PAGE - 1].position if entries[PAGE:] else None
    # A change that took effect names its proposer and approvers itself.
    effects = [entry for entry in entries if entry.event in TAKING_EFFECT]
    settled = {entry.id for entry in effects if entry.id}
    listed = [entry for entry in entries[:PAGE] if entry in effects or entry.id not in settled]
    lost = {it.entry.position: it.revisions for it in context.repository.annotator().purges(shown.skill.key)}
    return skill_page(context, shown, "timeline", lost=lost, entries=listed, older=older)


def revision(context: RequestContext) -> Response:
    """What one revision changed."""
    shown = shown_skill(context)
    number = shown.entry.revision or 0
    before = next((it for it in revisions_of(context, shown.skill) if (it.revision or 0) < number), None)
    change = None if shown.is_withheld else difference(context, before and before.digest, shown.entry.digest)
    return skill_page(context, shown, "revision", diff_view=change)


def compare(context: RequestContext) -> Response:
    """What differs between revisions `old` and `new`, which by default are the last two."""
    shown = readable_skill(context)
    revisions = revisions_of(context, shown.skill)
    old, new = (
        revision_of(context, shown.skill, number) if (number := context.number(side)) else default
        for side, default in (("old", revisions[:2][-1]), ("new", revisions[0]))
    )
    change = difference(context, old.digest, new.digest)
    return skill_page(context, shown, "compare", revisions=revisions, old=old, new=new, diff_view=change)


def difference(
    context: RequestContext, before: str | None, after: str | None, *, with_findings: bool = False
) -> DiffView | None:
    """The diff of two trees. None if what differs was erased on either side."""
    with suppress(ErasedError):
        sides = context.repository.differing_files(before, after)
        return diff_view(*sides, findings(*sides) if with_findings else ())
    return None


ROUTES: Routes = (
    ("GET", "/skills/{name}/timeline", timeline, "read"),
    ("GET", "/skills/{name}/revisions/{revision}", revision, "read"),
    ("GET", "/skills/{name}/compare", compare, "read"),
)
