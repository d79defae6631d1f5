"""What people said before of a change that is proposed again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.contents import ERASED, Contents
from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.event_types import OFFERING
from skilltrail.domain.repeats import Delta, differ_in_spacing_alone, repeats
from skilltrail.domain.results import REMOVALS, TEXTLESS
from skilltrail.domain.review import Review
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.prompts import shortened
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import WITHHELD, HistoryEntry, Selection
from skilltrail.projections.proposals import ProposalView

if TYPE_CHECKING:
    from skilltrail.domain.events import Change

# These bound what a proposal costs, however long its skill's history is.
_MOST_SETBACKS = 50
_MOST_STEPS_BACK = 20
_LONGEST_REASON = 1_000


class Attempt(NamedTuple):
    """A change, as far as it takes to know it again."""

    action: str
    delta: Delta
    # The key that a move leads to, or the channel of a promotion.
    target: str | None = None

    @classmethod
    def of(cls, change: Change | ProposalView) -> Attempt:
        """That of a change that is being made, or of a pending proposal."""
        return cls(change.action, Delta(change.base, change.tree), change.destination or change.channel)


def precedent(
    trail: AuditTrail, key: SkillKey, proposal_id: str | None, attempt: Attempt, contents: Contents
) -> str | None:
    """A sentence on who last turned this change down or took it back, and why."""
    names = (key, *trail.earlier_names(key))
    setbacks = [it for name in names for it in trail.setbacks(name, _MOST_SETBACKS)]
    # Someone who rejects a change for the second time seldom says why again.
    for setback in sorted(setbacks, key=lambda it: not it.reason):
        with suppress(NotFoundError):  # What was purged cannot be compared.
            if setback.id and setback.id == proposal_id:
                if differ_in_spacing_alone(str(setback.digest), attempt.delta.after, contents):
                    story = f"the version to which {setback.actor} requested changes{with_words(setback)}"
                    return f"But for white space, this repeats {story}"
                continue
            for earlier, story in _turned_down(trail, setback):
                if _is_repeat(attempt, earlier, contents):
                    return f"This repeats {story}"
    return None


def open_request(thread: list[HistoryEntry]) -> HistoryEntry | None:
    """The last request for changes that neither new content nor its reviewer's approval has answered."""
    review, tree = Review(), ""
    for entry in thread:
        review = review.after(entry.event, entry.actor, entry.digest)
        tree = str(entry.digest) if entry.event in OFFERING else tree
    objectors = review.objectors(tree)
    return next(
        (it for it in reversed(thread) if it.event == "changes_requested" and it.actor in objectors), None
    )


def taken_back(trail: AuditTrail, rollback: HistoryEntry) -> Iterator[HistoryEntry]:
    """The entries of the revisions that a rollback undid, the latest first."""
    trail, number = trail.as_of(rollback.position), int(rollback.revision or 0) - 1
    for _ in range(_MOST_STEPS_BACK):
        if number <= rollback.detail("to", 0):
            return
        revision = trail.revision_entry(rollback.key, number)
        # An earlier rollback stands for the revision that it brought back.
        if revision.event != "rolled_back":
            yield revision
        number = revision.detail("to" if revision.event == "rolled_back" else "previous", 0)


def with_words(entry: HistoryEntry) -> str:
    """The end of a sentence about an entry: its reason in quotes, if there is one to read."""
    if not entry.reason or entry.reason in (WITHHELD, ERASED):
        return "."
    words = shortened(" ".join(entry.reason.split()), _LONGEST_REASON)
    return ': "' + words.replace('"', "'") + '"'


def _turned_down(trail: AuditTrail, setback: HistoryEntry) -> Iterator[tuple[Attempt, str]]:
    """The changes that an event turned down or took back, each with the words that say so."""
    if setback.event == "rolled_back":
        for it in taken_back(trail, setback):
            previous = it.detail("previous", 0)
            before = trail.as_of(it.position).revision_entry(it.key, previous).digest if previous else None
            story = f"revision {it.revision}, which {setback.actor} rolled back{with_words(setback)}"
            yield Attempt("edit", Delta(before, str(it.digest))), story
        return
    if setback.event == "demoted":
        channel, number = setback.detail("channel"), setback.detail("previous", 0)
        tree = str(trail.as_of(setback.position).revision_entry(setback.key, number).digest)
        story = f"a promotion of revision {number}, which {setback.actor} took back{with_words(setback)}"
        yield Attempt("promote", Delta(None, tree), channel), story
        return
    thread = trail.entries(Selection(id=setback.id))
    offers = [entry for entry in thread if entry.event in OFFERING]
    if setback.event == "rejected":
        story = f"{setback.id}, which {setback.actor} rejected{with_words(setback)}"
    elif setback == open_request(thread):
        story = f"{setback.id}, to which {setback.actor} requested changes{with_words(setback)}"
    else:
        return
    # Its last version and, where that was a reviewer's edit, its author's last.
    by_author = (entry for entry in reversed(offers) if entry.actor == offers[0].actor)
    last = (*offers[-1:], *islice(by_author, offers[-1].actor != offers[0].actor))
    # A proposal that was built in steps starts again with its first.
    for offer in (*last, *offers[:-1][: setback.event == "rejected"]):
        target = offer.detail("destination") or offer.detail("channel")
        yield Attempt(str(offer.action), Delta(offer.detail("base"), str(offer.digest)), target), story


def _is_repeat(attempt: Attempt, earlier: Attempt, contents: Contents) -> bool:
    if not any(it.action in TEXTLESS and it.action != "rollback" for it in (attempt, earlier)):
        return repeats(attempt.delta, earlier.delta, contents)
    if attempt.action in REMOVALS:
        return earlier.action in REMOVALS
    is_same_content = attempt.action == "move" or attempt.delta.after == earlier.delta.after
    return is_same_content and (attempt.action, attempt.target) == (earlier.action, earlier.target)
