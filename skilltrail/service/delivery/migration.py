"""Bringing in what another tool keeps beside its live skills: its archive, its queue and its audit log."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.clock import timestamp
from skilltrail.domain.errors import InvalidInputError, SkillError
from skilltrail.domain.events import ForeignEvent
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import decode
from skilltrail.domain.tree import Files, digest_of_files, is_document
from skilltrail.projections.entries import Selection
from skilltrail.projections.proposals import ProposalView
from skilltrail.projections.skills import SkillView
from skilltrail.service.delivery.import_items import ImportResult, Incoming
from skilltrail.service.delivery.importer import BATCH_COMMANDS, Importer, Step


class ForeignProposal(NamedTuple):
    """A proposal in another tool's queue.

    It asks for a `change`, whose scope and mode are still open, or for the skill to hold `files`.
    """

    # What tells it from the other proposals of its skill, in every import.
    label: str
    name: str
    place: str
    change: commands.AnyChange | None = None
    files: Files = {}


class ForeignEntry(NamedTuple):
    """A line of another tool's audit log."""

    name: str
    event: ForeignEvent
    occurred_at: datetime
    id: str | None
    action: str | None


class Migration:
    """The import of another tool's records. Every part can be run again, and then brings only what is new."""

    def __init__(self, importer: Importer, tool: str) -> None:
        importer.library.actor.require("decide", f"import the records of {tool}")
        self._importer = importer
        self._library = importer.library
        self._scope = importer.scope
        self._tool = tool

    def bring_audit_log(self, entries: Iterable[ForeignEntry]) -> int:
        """Returns how many of the entries were new."""
        known = Counter(
            (entry.name, entry.event, entry.detail("occurred_at"), entry.id, entry.action)
            for entry in self._library.trail.stream(Selection(scope=self._scope))
            if entry.imported
        )
        new = []
        for entry in entries:
            same = entry.name, entry.event, timestamp(entry.occurred_at), entry.id, entry.action
            known[same] -= 1
            if known[same] < 0:
                reason = self._importer.because(f"From the audit log of {self._tool}.")["reason"]
                new.append(commands.ImportEntry(scope=self._scope, reason=reason, **entry._asdict()))
        for start in () if self._importer.dry_run else range(0, len(new), BATCH_COMMANDS):
            for result in self._library.execute(new[start : start + BATCH_COMMANDS]):
                if isinstance(result, SkillError):
                    raise result
        return len(new)

    def bring_archive(self, skills: Iterable[Incoming]) -> Iterator[ImportResult]:
        """Oldest first, and before the live skills. Each goes in and is archived in one commit."""
        for skill in skills:
            key = SkillKey(self._scope, skill.name)
            if skill.problem:
                yield ImportResult(skill.name, skill.place, "failed", message=skill.problem)
            elif self._library.trail.was_revision(key, digest_of_files(skill.files)):
                yield ImportResult(skill.name, skill.place, "unchanged")
            elif self._importer.active(skill.name):
                yield _waiting(skill.name, skill.place, f"'{skill.name}' is active here; archive it first.")
            elif skill.caution:
                yield _waiting(skill.name, skill.place, skill.caution)
            else:
                yield self._archive(skill)

    def bring_queue(
        self, proposals: Iterable[ForeignProposal], arrived: Container[str]
    ) -> Iterator[ImportResult]:
        """After the live skills, of which `arrived` names those that are approved or pending, or would be."""
        dry_run = self._importer.dry_run
        for proposal in proposals:
            name, place = proposal.name, proposal.place
            reason = f"Pending in {self._tool} as {proposal.label}."
            earlier = self._library.trail.entries(Selection(name=name, scope=self._scope, event="proposed"))
            base = self._importer.active(name) or self._pending_import(name)
            if any((entry.reason or "").startswith(reason) for entry in earlier):
                yield ImportResult(name, place, "unchanged")
            elif base or proposal.change is None or isinstance(proposal.change, commands.Create):
                yield from self._propose(proposal, base, reason)
            elif dry_run and name in arrived:
                fits = dry_run.admit(proposal.change)
                yield ImportResult(name, place, "pending" if fits else "queue_full")
            else:
                yield _waiting(name, place, f"It changes '{name}', which is neither approved nor pending.")

    def _pending_import(self, name: str) -> ProposalView | None:
        """The latest proposal that brings in the live skill of that name."""
        imports = (
            view
            for view in reversed(self._library.views.proposals.all(name))
            if view.scope == self._scope and view.action == "import" and not view.base
        )
        return next((view for view in imports if not self._is_foreign(view.reason)), None)

    def _is_foreign(self, reason: str | None) -> bool:
        return (self._library.contents().text(reason) or "").startswith(f"Pending in {self._tool} ")

    def _archive(self, skill: Incoming) -> ImportResult:
        importer, address = self._importer, skill.address or self._importer.source.address
        # Nothing goes live, and restoring has a gate of its own, so this needs no approval.
        options = importer.options | {"propose": False} | importer.because(f"Archived in {self._tool}.")
        arrive = importer.command_for(skill, options)
        leave = commands.Archive(**self._importer.envelope(arrive.key, options), gone_from=address)
        result = importer.commit([Step(skill.place, arrive), Step(skill.place, leave)])[0]
        if result.status == "pending":
            # Approving that proposal later would make the skill live.
            if result.id and not importer.dry_run:
                self._library.run(commands.Reject(id=result.id, reason="An archived skill is not proposed."))
            return _waiting(skill.name, skill.place, "The policy here lets nothing in without a review.")
        return result._replace(status="archived") if result.status == "imported" else result

    def _propose(
        self, proposal: ForeignProposal, base: SkillView | ProposalView | None, reason: str
    ) -> list[ImportResult]:
        key = SkillKey(self._scope, proposal.name)
        envelope = self._importer.envelope(key, self._importer.for_review() | self._importer.because(reason))
        try:
            changes = [proposal.change] if proposal.change else self._changes_towards(proposal, base)
        except InvalidInputError as error:
            return [ImportResult(proposal.name, proposal.place, "failed", message=str(error))]
        fields = {**envelope, "after": base.id if isinstance(base, ProposalView) else None}
        steps = [Step(proposal.place, change.model_copy(update=fields)) for change in changes]
        return self._importer.commit(steps) or [ImportResult(proposal.name, proposal.place, "unchanged")]

    def _changes_towards(
        self, proposal: ForeignProposal, base: SkillView | ProposalView | None
    ) -> list[commands.AnyChange]:
        """Never an import from the home itself: the next update of the live skill would undo that."""
        name = proposal.name
        if not base:
            address = f"{self._importer.source.address} (pending)"
            return [
                self._importer.command_for(
                    Incoming(name, proposal.place, proposal.files, address=address), {}
                )
            ]
        present = self._library.contents().files(base.tree)
        return [
            commands.Edit(name=name, content=decode(file.content))
            if is_document(path)
            else commands.WriteFile(
                name=name,
                file_path=path,
                content=commands.Binary(base64=file.content),
                executable=file.executable,
            )
            for path, file in sorted(proposal.files.items())
            if present.get(path) != file
        ]


def _waiting(name: str, place: str, why: str) -> ImportResult:
    return ImportResult(name, place, "waiting", message=f"{why} A later import can bring it in.")
