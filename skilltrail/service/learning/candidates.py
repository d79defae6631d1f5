"""Pending candidates as a reviewer sees them."""

import orjson

from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.tallies import NO_EVIDENCE, Evidence
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning.learned_skills import declared_toolbox, learned_in, pending_candidates
from skilltrail.service.library import Library


def list_candidates(library: Library, scope: str | None = None) -> list[Candidate]:
    """The pending candidates, the one that would have saved most calls first."""
    tallies = current_tallies(library)
    found = (candidate_of(library, tallies, view) for view in pending_candidates(library.views, scope))
    return sorted(filter(None, found), key=lambda one: (-one.evidence.calls_saved, one.skill.steps))


def current_tallies(library: Library) -> Tallies:
    """The tallies, having taken in every observed run."""
    tallies = Tallies(library.store.usage)
    tallies.catch_up()
    return tallies


def candidate_of(library: Library, tallies: Tallies, view: ProposalView) -> Candidate | None:
    """The learned skill in a proposal, with the evidence for it."""
    skill = learned_in(library.contents(), view.tree, view.name)
    if skill is None:
        return None
    # A pruned log may know of fewer runs than the proposal did.
    known = tallies.evidence(view.scope, skill.steps) or NO_EVIDENCE, _first_evidence(library, view)
    evidence = max(known, key=lambda evidence: evidence.runs)
    return Candidate(view.id, view.scope, skill, declared_toolbox(library.store.views, view.scope), evidence)


def encode_evidence(evidence: Evidence) -> str:
    """What the history keeps beside a candidate's SKILL.md."""
    return orjson.dumps(evidence._asdict()).decode()


def _first_evidence(library: Library, view: ProposalView) -> Evidence:
    try:
        fields = orjson.loads(library.contents().text(view.candidate) or "")
        counts = int(fields["runs"]), int(fields["successes"]), int(fields["calls_saved"])
        if not all(0 <= count < 2**53 for count in counts):
            return NO_EVIDENCE  # A client of a server can send anything.
        return Evidence(*counts, tuple(map(str, fields["samples"])))
    except (ValueError, KeyError, TypeError):
        return NO_EVIDENCE  # The skill was shared, or its evidence erased.
