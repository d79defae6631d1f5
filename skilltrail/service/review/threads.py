"""A proposal's conversation, where its review stands, and what changed since someone last looked."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail import service
from skilltrail.domain.errors import ErasedError, NotFoundError, StaleError
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.landing import landing
from skilltrail.domain.names import stored_name
from skilltrail.domain.review import CheckResult, Review, ReviewState, Rules, review_state
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import Files, changed_paths
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.rolled_back import is_unapproved_target
from skilltrail.projections.views import Views
from skilltrail.service.disclosure import check_may_see, may_see_proposal, suspended_error
from skilltrail.service.library import Library
from skilltrail.service.previews import (
    PendingProposal,
    content_version,
    differing_files,
    note_shown,
    preview,
    skill_of,
)
from skilltrail.service.review.approvers import approvers_in

if TYPE_CHECKING:
    import skilltrail.service.policy  # noqa: F401


class Interdiff(NamedTuple):
    """How a proposal differs from the version that an actor knew."""

    # The events that have changed it since.
    changes: list[HistoryEntry]
    # The files that differ, and SKILL.md.
    before: Files
    after: Files
    # Whether the actor has been shown the proposal as it is now.
    is_read: bool = False

    def as_dict(self) -> dict[str, object]:
        """Ready for JSON."""
        return {"changes": [it.as_dict() for it in self.changes], "diff": unified(self.before, self.after)}


def thread(library: Library, proposal: str) -> list[HistoryEntry]:
    """Every event of a proposal, oldest first. A name means the one that waits, or else the last."""
    views = library.views
    proposal_id = proposal if views.audit.knows_id(proposal) else _id_for(library, proposal)
    check_may_see(library.actor, views, proposal_id)
    return library.trail.entries(Selection(id=proposal_id))


def _id_for(library: Library, name: str) -> str:
    views = library.store.views
    try:
        return views.proposals.find(name).id
    except NotFoundError:
        entries = views.audit.entries(Selection(stored_name(name)), newest_first=True)
        for proposal_id in (it.id for it in entries if it.id and not it.imported):
            if may_see_proposal(library.actor, views, proposal_id):
                return proposal_id
        for entry in views.audit.stream(Selection(event="entry_imported")):
            if entry.id == name:
                raise NotFoundError(
                    f"{name} is from another tool's log; `skilltrail log {entry.name}` shows its entries."
                ) from None
        raise


def review_of(views: Views, proposal_id: str) -> Review:
    """What people have done about a proposal so far."""
    review = Review()
    for entry in views.audit.entries(Selection(id=proposal_id)):
        review = review.after(entry.event, entry.actor, entry.digest)
    return review


def state_of(library: Library, proposal: PendingProposal | str) -> ReviewState:
    """What a waiting proposal has, and what it needs."""
    if isinstance(proposal, str):
        proposal = preview(library, proposal).proposal
    views = library.store.views
    review = review_of(views, proposal.id)
    state = review_state(
        *(review, _rules_for(views, proposal), library.actor),
        authors={proposal.seen_by or proposal.actor, *review.edited_by},
        proposed=proposal.tree,
        landing=proposal.digest,
        checks=library.trail.checks(proposal.key, proposal.digest) if proposal.digest else (),
    )
    if voters := (*state.approved_by, *state.changes_requested_by):
        votes = (it for it in latest_votes(views, proposal.id) if it.actor in voters)
        state = state._replace(revoked=tuple(it.actor for it in votes if _is_revoked(views, it.token)))
    # Whoever holds the store itself can approve under any name.
    return state._replace(approvers=approvers_in(views)) if library.actor.authenticated else state


def latest_votes(views: Views, proposal_id: str) -> list[HistoryEntry]:
    """Each reviewer's last approval of a proposal, or request for changes to it."""
    entries = views.audit.entries(Selection(id=proposal_id))
    return list({it.actor: it for it in entries if it.event in ("approved", "changes_requested")}.values())


def _is_revoked(views: Views, token_id: str | None) -> bool:
    entries = views.audit.token_events(token_id) if token_id else ()
    return any(it.event == "token_revoked" for it in entries)


def rules_left_behind(views: Views, proposal: PendingProposal) -> list[str]:
    """In words, the policy's rules that a move would free its skill from."""
    if not (proposal.destination and views.settings.get("policy_set")):
        return []
    return service.policy.policy_in(views).lost_by_renaming(proposal.name, proposal.final_key.name)


def _rules_for(views: Views, proposal: PendingProposal) -> Rules:
    # A policy is read with pydantic, which listing the queue does not otherwise load.
    if not views.settings.get("policy_set"):
        return Rules()
    is_rollback = proposal.action == "rollback"
    return service.policy.policy_in(views).rules_for(
        {proposal.name, proposal.final_key.name},
        proposal.action,
        to_unapproved=is_rollback and is_unapproved_target(views.audit, proposal.key, proposal.to),
    )


def check_report(library: Library, result: CheckResult) -> str | None:
    """A check's longer report, if it has one."""
    views = library.store.views
    for entry in views.audit.entries(Selection(after=result.position - 1, event="checked"), limit=1):
        if entry.position == result.position and may_see_proposal(library.actor, views, str(entry.id)):
            if library.is_withheld(entry.key):  # An eval's answers quote the skill.
                raise suspended_error(entry.name)
            return views.contents().text(entry.detail("report"))
    raise NotFoundError("There is no such check among those that you may read.")


def proposed_files(library: Library, proposal: PendingProposal | str) -> Files:
    """The whole skill as the proposal would leave it or, if it is stale, as it was proposed."""
    if isinstance(proposal, str):
        proposal = preview(library, proposal).proposal
    views = library.store.views
    contents, view = views.contents(), views.proposals.find(proposal.id)
    check_may_see(library.actor, views, view.id)
    if library.is_withheld(view.key):
        raise suspended_error(view.name)
    # A merge is stored only once it lands, so it is made anew.
    merged = None if proposal.stale else landing(skill_of(view, views), view, contents)
    if (merged, view.tree) != (proposal.digest, proposal.tree):
        raise StaleError(f"{view.id} has changed meanwhile; try again.")
    return contents.files(merged or view.tree)


def interdiff(library: Library, proposal: str) -> Interdiff | None:
    """What has changed since the version of a proposal that the actor knew before this one."""
    view = library.views.proposals.find(proposal)
    entries = thread(library, view.id)
    known = None if library.is_withheld(view.key) else _last_known(library, view, entries)
    return _since(library, view, entries, known) if known else None


def note_shown_in_part(library: Library, proposal: PendingProposal, left_out: Collection[str]) -> list[str]:
    """The actor was shown a proposal without some files, which counts unless one of those was revised.

    Then it returns all the revised files, since they have to be shown together.
    """
    view, entries = library.store.views.proposals.find(proposal.id), thread(library, proposal.id)
    news = _since(library, view, entries, _last_known(library, view, entries) or view.position)
    if news and not news.is_read:
        revised = changed_paths(news.before, news.after)
        if not set(revised).isdisjoint(left_out):
            return revised
    note_shown(library, proposal)
    return []


def _last_known(library: Library, view: ProposalView, entries: list[HistoryEntry]) -> int | None:
    """The position of the actor's last act on its content, or of the last earlier version that they saw."""
    shown = library.seen.earlier_versions(library.actor, view.id)
    earlier = (it for it in entries if it.event in OFFERING and it.position != view.content_position)
    return max(
        (
            *(it.position for it in entries if it.actor == library.actor.name and _is_on_content(it)),
            *(it.position for it in earlier if content_version(view.id, it.position) in shown),
        ),
        default=None,
    )


def _is_on_content(entry: HistoryEntry) -> bool:
    """A remark on the whole proposal, or a check, can come from someone who has not read it."""
    return entry.event in (*OFFERING, "approved", "changes_requested") or bool(entry.detail("line"))


def _since(library: Library, view: ProposalView, entries: list[HistoryEntry], known: int) -> Interdiff | None:
    views, offers = library.store.views, [entry for entry in entries if entry.event in OFFERING]
    if not (changes := [offer for offer in offers if offer.position > known]):
        return None
    then, contents, skill = offers[-len(changes) - 1], views.contents(), skill_of(view, views)
    trees = str(then.digest), view.tree
    with suppress(StaleError):
        # Both as they would land now, so that what others have landed meanwhile stays out of it.
        earlier = view._replace(base=then.detail("base"), tree=trees[0])
        trees = landing(skill, earlier, contents), landing(skill, view, contents)
    shown = library.seen.earlier_versions(library.actor, view.id)
    is_read = content_version(view.id, view.content_position) in shown
    try:
        return Interdiff(changes, *differing_files(*trees, contents), is_read)
    except ErasedError:
        return Interdiff(changes, {}, {}, is_read)
