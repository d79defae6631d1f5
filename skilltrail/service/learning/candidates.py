"""Pending candidates as a reviewer sees them, and editing their prompts."""

from __future__ import annotations

import orjson

from skilltrail.domain.actors import AGENT_PREFIX
from skilltrail.domain.commands import Amend
from skilltrail.domain.errors import InvalidInputError
from skilltrail.domain.learning.candidate import Candidate
from skilltrail.domain.learning.runs import Run
from skilltrail.domain.learning.tallies import NO_EVIDENCE, Evidence
from skilltrail.domain.results import Outcome
from skilltrail.domain.text.compose import edited_document
from skilltrail.domain.text.document import opens_frontmatter
from skilltrail.domain.tree import DOCUMENT
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.tallies import Tallies
from skilltrail.service.learning.candidacy import declared_toolbox, learned_in, pending_candidates
from skilltrail.service.library import Library
from skilltrail.service.review.decisions import amend_and_approve


def list_candidates(library: Library, scope: str | None = None) -> list[Candidate]:
    """The one that would have saved most calls first."""
    tallies = current_tallies(library)
    found = (_candidate(library, tallies, view) for view in pending_candidates(library.views, scope))
    return sorted(filter(None, found), key=lambda one: (-one.evidence.calls_saved, one.skill.steps))


def candidate_of(library: Library, proposal_id: str) -> Candidate | None:
    """For any proposal that gives an agent a new learned skill, a shared one too."""
    view = library.views.proposals.get(proposal_id)
    if view is None or view.base or not view.scope.startswith(AGENT_PREFIX):
        return None
    return _candidate(library, current_tallies(library), view)


def sample_runs(library: Library, candidate: Candidate) -> list[Run]:
    tallies = Tallies(library.store.usage)
    return [run for run_id in candidate.evidence.samples if (run := tallies.run(candidate.scope, run_id))]


def approve_with_prompt(
    library: Library, proposal: str, prompt: str, *, reason: str | None = None
) -> Outcome:
    """The history shows the edit, and then the approval of what was edited.

    Where nobody may approve their own words, it stays pending for someone else.
    """
    view = library.views.proposals.find(proposal)
    if candidate_of(library, view.id) is None:
        raise InvalidInputError(f"{view.id} is not a candidate, so it has no prompt; approve it as it is.")
    if not isinstance(prompt, str) or opens_frontmatter(prompt):
        raise InvalidInputError("Give the prompt as text, without frontmatter.")
    files = {DOCUMENT: edited_document(library.contents().document(view.tree), prompt)}
    return amend_and_approve(library, Amend(id=proposal, files=files, reason=reason))


def current_tallies(library: Library) -> Tallies:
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
