"""What a check or an eval is run on: a skill as it would be, beside what it would replace."""

from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.errors import ConflictError, NotFoundError, StaleError
from skilltrail.domain.evals.exam import without_evals
from skilltrail.domain.evals.report import EvalReport
from skilltrail.domain.results import TAKING_OUT
from skilltrail.domain.review import EVALS, ReviewState
from skilltrail.domain.tree import Files, document_path
from skilltrail.service.audit.revisions import Reference, resolve
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, pending, preview
from skilltrail.service.review.threads import check_report, proposed_files, state_of
from skilltrail.service.serving.lint import Linted, lint_files


class Subject(NamedTuple):
    """A skill's files under test. `proposal` is None for a revision that has landed."""

    name: str
    proposal: str | None
    digest: str
    files: Files


class Pairing(NamedTuple):
    """A subject, and what it is held against."""

    subject: Subject
    label: str
    # What agents are served without it. Empty for no skill.
    baseline: Files
    baseline_label: str
    # The revision whose cases are the exam. None for a new skill.
    approved: Files | None

    @property
    def sides_are_equal(self) -> bool:
        """Whether an agent under test would get the same files, as when only the cases change."""
        return without_evals(self.baseline) == without_evals(self.subject.files)


def proposed_skill(library: Library, proposal: str) -> Subject:
    """The skill as a proposal would land it."""
    return _subject(library, preview(library, proposal).proposal)


def lint_proposal(library: Library, proposal: str) -> Linted:
    """The problems of that skill."""
    name, id, _, files = proposed_skill(library, proposal)
    return Linted(f"{id}/{document_path(files)}", lint_files(name, files))


def pair_proposal(library: Library, proposal: str) -> Pairing:
    """A proposal against the latest revision or, for a promotion, against what its channel serves."""
    waiting = preview(library, proposal).proposal
    subject, contents = _subject(library, waiting), library.contents()
    skill = library.views.skills.get(waiting.key)
    if skill is None or waiting.action == "create" or skill.status not in ("active", "archived"):
        return Pairing(subject, "proposed", {}, "no skill", None)
    served = skill.pointers.get(waiting.channel) if waiting.channel else skill
    approved = contents.files(skill.tree)
    if served is None or skill.status != "active":
        return Pairing(subject, "proposed", {}, "no skill", approved)
    return Pairing(subject, "proposed", contents.files(served.tree), f"revision {served.revision}", approved)


def pair_target(library: Library, target: str) -> Pairing:
    """A proposal by its id, or `NAME[@REV]` against no skill. A name that has yet to land is its proposal."""
    if library.views.audit.knows_id(target):
        return pair_proposal(library, target)
    try:
        entry = resolve(library, Reference.parse(target))
    except NotFoundError:
        if pending(library, target):
            return pair_proposal(library, target)
        raise
    subject = Subject(entry.name, None, str(entry.digest), library.contents().files(entry.digest))
    return Pairing(subject, f"revision {entry.revision}", {}, "no skill", subject.files)


def unchecked(library: Library, check: str) -> list[PendingProposal]:
    """The proposals that would land files on which this check has no result that counts."""
    library.store.sync_or_raise()  # An outage must not look like an empty queue.
    return [
        proposal
        for proposal in pending(library)
        if not proposal.stale and proposal.action not in TAKING_OUT
        if not _has_result(library, state_of(library, proposal), check)
    ]


def _has_result(library: Library, state: ReviewState, check: str) -> bool:
    """An eval in which most runs failed even without the change says nothing of the proposal."""
    if check == EVALS and state.evidence.get(check) == "failed":
        *_, last = (it for it in state.checks if it.check == check and it.actor not in state.barred)
        with suppress(NotFoundError, ValueError):  # Its report was purged.
            report = EvalReport.model_validate_json(check_report(library, last) or "")
            return report.verdict == "worse" or report.baseline.failed <= report.baseline.finished
    return check in state.evidence


def _subject(library: Library, proposal: PendingProposal) -> Subject:
    if proposal.action in TAKING_OUT:
        raise ConflictError(f"{proposal.id} takes '{proposal.name}' out of use, so it would land no files.")
    if proposal.digest is None:
        raise StaleError(f"{proposal.id} cannot land as it is. {proposal.stale_because}")
    return Subject(proposal.final_key.name, proposal.id, proposal.digest, proposed_files(library, proposal))
