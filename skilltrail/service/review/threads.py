"""A proposal's conversation, where its review stands, and what changed since someone last looked."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import service
from skilltrail.domain.errors import ErasedError, NotFoundError, StaleError
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.landing import landing
from skilltrail.domain.review import CheckResult, Review, ReviewState, Rules, review_state
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import Files
from skilltrail.projections.audit import HistoryEntry, Selection
from skilltrail.service.disclosure import check_may_see, may_see_proposal
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, content_version, differing_files, preview, skill_of

if TYPE_CHECKING:
    import skilltrail.service.policy  # noqa: F401


class Interdiff(NamedTuple):
    """How a proposal differs from the version that an actor knew."""

    # The events that have changed it since.
    changes: list[HistoryEntry]
    # The files that differ, and SKILL.md.
    before: Files
    after: Files

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        return {"changes": [it.as_dict() for it in self.changes], "diff": unified(self.before, self.after)}


def thread(library: Library, proposal: str) -> list[HistoryEntry]:
    """Every event of a proposal, oldest first, whether it waits or was decided."""
    views = library.views
    proposal_id = proposal if views.audit.knows_id(proposal) else views.proposals.find(proposal).id
    check_may_see(library.actor, views, proposal_id)
    return library.trail.entries(Selection(id=proposal_id))


def state_of(library: Library, proposal: PendingProposal | str) -> ReviewState:
    """What a waiting proposal has, and what it needs."""
    if isinstance(proposal, str):
        proposal = preview(library, proposal).proposal
    views, review = library.store.views, Review()
    for entry in views.audit.entries(Selection(id=proposal.id)):
        review = review.after(entry.event, entry.actor, entry.digest)
    names = [proposal.name, *([SkillKey.parse(proposal.destination).name] if proposal.destination else [])]
    # A policy is read with pydantic, which listing the queue does not otherwise load.
    has_policy = views.settings.get("policy_set")
    rules = service.policy.policy_in(views).rules_for(names, proposal.action) if has_policy else Rules()
    return review_state(
        *(review, rules, library.actor),
        authors={proposal.seen_by or proposal.actor, *review.edited_by},
        proposed=proposal.tree,
        landing=proposal.digest,
        checks=library.trail.checks(proposal.key, proposal.digest) if proposal.digest else (),
    )


def check_report(library: Library, result: CheckResult) -> str | None:
    """A check's longer report, if it has one."""
    views = library.store.views
    for entry in views.audit.entries(Selection(after=result.position - 1, event="checked"), limit=1):
        if entry.position == result.position and may_see_proposal(library.actor, views, str(entry.id)):
            return views.contents().text((entry.details or {}).get("report"))
    raise NotFoundError("There is no such check among those that you may read.")


def proposed_files(library: Library, proposal: PendingProposal | str) -> Files:
    """The whole skill as the proposal would leave it or, if it is stale, as it was proposed."""
    if isinstance(proposal, str):
        proposal = preview(library, proposal).proposal
    views = library.store.views
    contents, view = views.contents(), views.proposals.find(proposal.id)
    check_may_see(library.actor, views, view.id)
    # A merge is stored only once it lands, so it is made anew.
    merged = None if proposal.stale else landing(skill_of(view, views), view, contents)
    if (merged, view.tree) != (proposal.digest, proposal.tree):
        raise StaleError(f"{view.id} has changed meanwhile; try again.")
    return contents.files(merged or view.tree)


def interdiff(library: Library, proposal: str) -> Interdiff | None:
    """What has changed since the actor last acted on a proposal, or saw another version of it."""
    views = library.views
    view, entries = views.proposals.find(proposal), thread(library, proposal)
    offers = [entry for entry in entries if entry.event in OFFERING]
    shown = library.seen.earlier_versions(library.actor, view.id)
    known = [
        *(it.position for it in entries if it.actor == library.actor.name and it.event != "approval_failed"),
        *(it.position for it in offers[:-1] if content_version(view.id, it.position) in shown),
    ]
    changes = [offer for offer in offers if offer.position > max(known)] if known else []
    if not changes:
        return None
    then, contents, skill = offers[-len(changes) - 1], views.contents(), skill_of(view, views)
    trees = str(then.digest), view.tree
    with suppress(StaleError):
        # Both as they would land now, so that what others have landed meanwhile stays out of it.
        earlier = view._replace(base=(then.details or {}).get("base"), tree=trees[0])
        trees = landing(skill, earlier, contents), landing(skill, view, contents)
    try:
        return Interdiff(changes, *differing_files(*trees, contents))
    except ErasedError:
        return Interdiff(changes, {}, {})
