"""Pending candidates as a reviewer sees them."""

from __future__ import annotations

import orjson

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.runs import Run
from skilltrail.domain.learning.tallies import NO_EVIDENCE, Evidence
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning.candidacy import declared_toolbox, learned_in, pending_candidates
from skilltrail.service.library import Library


def list_candidates(library: Library, scope: str | None = None) -> list[Candidate]:
    """The pending candidates, the one that would have saved most calls first."""
    tallies = current_tallies(library)
    found = (_candidate(library, tallies, view) for view in pending_candidates(library.views, scope))
    return sorted(filter(None, found), key=lambda one: (-one.evidence.calls_saved, one.skill.steps))


def candidate_of(library: Library, proposal_id: str) -> Candidate | None:
    """The new learned skill that a proposal gives an agent, a shared one too."""
    view = library.views.proposals.get(proposal_id)
    if view is None or view.base or not view.scope.startswith(AGENT_PREFIX):
        return None
    return _candidate(library, current_tallies(library), view)


def sample_runs(library: Library, candidate: Candidate) -> list[Run]:
    """Some of the runs that a candidate was mined from."""
    tallies = Tallies(library.store.usage)
    return [run for run_id in candidate.evidence.samples if (run := tallies.run(candidate.scope, run_id))]


def current_tallies(library: Library) -> Tallies:
    """The tallies, having taken in every observed run."""
    tallies = Tallies(library.store.usage)
    tallies.catch_up()
    return tallies


def _candidate(library: Library, tallies: Tallies, view: ProposalView) -> Candidate | None:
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
