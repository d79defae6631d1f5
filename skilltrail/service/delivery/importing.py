"""Bringing skills from a source into a library, the first time and again."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, QueueFullError, SkillError, StaleError, StoreError
from skilltrail.domain.events import Change
from skilltrail.domain.landing import landing
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.domain.text.showing import as_unicode
from skilltrail.domain.tree import Files, document_path
from skilltrail.projections.views import SkillView
from skilltrail.service.repository import Options, SkillService
from skilltrail.service.writing.rehearsing import Rehearsal

# One commit holds this much, so that memory stays small and other writers get their turn.
BATCH_COMMANDS = 200
_BATCH_BYTES = 16 * 2**20

# What becomes of the skills that came from a source and are no longer in it.
Departures = Literal["keep", "review", "archive"]
ImportStatus = Literal[
    "imported", "archived", "pending", "conflict", "unchanged", "waiting", "queue_full", "failed"
]


class Incoming(NamedTuple):
    name: str
    # Where it is in the source, for messages.
    place: str
    files: Files
    # Why it cannot be imported, if that is known already.
    problem: str | None = None


class Source(NamedTuple):
    # The same for every version: a folder's path, or a repository's URL.
    address: str
    # A commit, or an archive's digest.
    version: str | None = None

    def __str__(self) -> str:
        version = self.version
        return f"{self.address} at {version[: version.find(':') + 13]}" if version else self.address


class ImportResult(NamedTuple):
    """A `conflict` is pending too, but stale. What is `waiting` comes in with a later import."""

    name: str
    place: str
    status: ImportStatus
    id: str | None = None
    message: str | None = None


class Step(NamedTuple):
    place: str
    command: commands.AnyChange
    note: str | None = None


class Importer:
    """With a `rehearsal`, the results say what would happen."""

    def __init__(
        self, service: SkillService, source: Source, options: Options, rehearsal: Rehearsal | None = None
    ) -> None:
        if options.get("approve"):
            service.actor.must_be_person("approve")
        if options.get("allow_secrets"):
            service.actor.must_be_person("allow a credential")
        self.service = service
        self.source = source = source._replace(address=as_unicode(source.address))
        self.options: Options = {**options, "reason": options.get("reason") or f"From {source}."}
        self.rehearsal = rehearsal
        self.scope = service.layout().write_scope
        self._source_digest = service.contents().add_text(source.address)

    def run(self, skills: Iterable[Incoming], departures: Departures = "archive") -> Iterator[ImportResult]:
        """One bad skill never stops the rest."""
        seen: set[str] = set()
        batch: list[Step] = []
        size = 0
        synced = self._synced_folders()
        for skill in skills:
            seen.add(skill.name)
            if synced and os.path.realpath(skill.place) in synced:
                yield ImportResult(skill.name, skill.place, "unchanged", message="It is a synced copy.")
                continue
            try:
                batch.append(self._step(skill))
            except StoreError:
                raise
            except SkillError as error:
                # A skill that could not be read may be one of those that seem to be gone.
                departures = "review" if departures == "archive" and not skill.files else departures
                yield ImportResult(skill.name, skill.place, "failed", message=str(error))
            size += sum(len(file.content) for file in skill.files.values())
            if len(batch) >= BATCH_COMMANDS or size >= _BATCH_BYTES:
                yield from self.commit(batch)
                batch, size = [], 0
        if departures != "keep":
            batch += self._departures(seen, self.options if departures == "archive" else self.for_review())
        yield from self.commit(batch)
        if not self.rehearsal:
            # Looking now spares the next reader from reading every new file.
            self.service.check_folders()

    def command_for(self, skill: Incoming, options: Options, address: str | None = None) -> commands.Import:
        return commands.Import(
            **self.service.envelope(SkillKey(self.scope, skill.name), options),
            files=dict(skill.files),
            source=address or self.source.address,
            source_version=self.source.version,
        )

    def for_review(self) -> Options:
        return {**self.options, "approve": False, "propose": True}

    def active(self, name: str) -> SkillView | None:
        known = self.service.views.skill(SkillKey(self.scope, name))
        return known if known and known.status == "active" else None

    def commit(self, steps: Sequence[Step]) -> list[ImportResult]:
        batch = [step.command for step in steps]
        if self.rehearsal:
            outcomes = list(map(self.rehearsal.run, batch))
        else:
            outcomes = self.service.execute(batch) if batch else []
        return list(map(self._result, steps, outcomes))

    def _step(self, skill: Incoming) -> Step:
        if skill.problem:
            raise SkillError(skill.problem)
        key = SkillKey(self.scope, skill.name)
        if known := self.active(skill.name):
            self._save_edits(key)
            if not self._continues(known, skill.files):
                note = f"'{skill.name}' is another skill here, so replacing it needs a look at the diff."
                return Step(skill.place, self.command_for(skill, self.for_review()), note)
        elif (holder := self.service.occupant(key)) and not self.service.holds(holder, skill.files):
            raise ConflictError(f"{holder} is in the way, with other content; move it away first.")
        return Step(skill.place, self.command_for(skill, self.options))

    def _continues(self, known: SkillView, files: Files) -> bool:
        """Whether this is a version of the same skill: from its source, or a copy kept elsewhere."""
        if known.source == self._source_digest:
            return True
        if known.upstream is None:
            return False
        contents = self.service.contents()
        path = document_path(contents.tree(known.upstream))
        old, new = _lines(contents.files(known.upstream, [path])), _lines(files)
        return 2 * len(old & new) >= min(len(old), len(new))

    def _departures(self, seen: set[str], options: Options) -> Iterator[Step]:
        address = self.source.address
        for skill in self.service.views.active(self.scope):
            if skill.source == self._source_digest and skill.name not in seen:
                self._save_edits(skill.key)
                changed_here = skill.tree != skill.upstream
                fields = self.service.envelope(skill.key, self.for_review() if changed_here else options)
                fields["reason"] = f"It is gone from {address}."
                command = commands.Archive(**fields, gone_from=address)
                yield Step(skill.name, command, "It is gone from the source; approve to archive it.")

    def _save_edits(self, key: SkillKey) -> None:
        if not self.rehearsal:
            self.service.folders.check_skill(key)

    def _synced_folders(self) -> set[str]:
        folders = self.service.folders
        return {
            root.folder(name) for root in folders.targets.roots() for name in folders.manifest.names(root)
        }

    def _result(self, step: Step, outcome: Outcome | SkillError) -> ImportResult:
        name = step.command.name
        if isinstance(outcome, SkillError):
            full = isinstance(outcome, QueueFullError)
            return ImportResult(name, step.place, "queue_full" if full else "failed", message=str(outcome))
        if outcome.status == "unchanged":
            return ImportResult(name, step.place, "unchanged")
        if outcome.status != "pending":
            status: ImportStatus = "archived" if outcome.action == "archive" else "imported"
            return ImportResult(name, step.place, status, outcome.id)
        if because := self._stale_because(step.command):
            return ImportResult(name, step.place, "conflict", outcome.id, f"It is stale: {because}.")
        return ImportResult(name, step.place, "pending", outcome.id, outcome.note or step.note)

    def _stale_because(self, command: commands.AnyChange) -> str | None:
        known = self.active(command.name)
        if not isinstance(command, commands.Import) or not known or not known.upstream:
            return None
        contents = self.service.contents()
        try:
            update = Change(action="import", base=known.upstream, tree=contents.add_files(command.files))
            landing(known, update, contents)
        except StaleError as error:
            return str(error)
        return None


def _lines(files: Files) -> set[str]:
    document = read_document(files[document_path(files)].content, "")
    return {document.description, *filter(None, document.body.split("\n"))}
