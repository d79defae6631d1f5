"""Bringing skills from a source into a library, the first time and again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, QueueFullError, SkillError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.document import read_document
from skilltrail.domain.tree import Files, document_path
from skilltrail.projections.views import SkillView
from skilltrail.service.repository import Options, SkillService

# One commit holds this much, so that memory stays small and other writers get their turn.
_BATCH_SKILLS = 200
_BATCH_BYTES = 16 * 2**20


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
    version: str | None = None


class ImportResult(NamedTuple):
    name: str
    place: str
    status: Literal["imported", "archived", "pending", "unchanged", "queue_full", "failed"]
    id: str | None = None
    message: str | None = None


class _Step(NamedTuple):
    place: str
    command: commands.Import | commands.Archive
    note: str | None = None


class Importer:
    def __init__(self, service: SkillService, source: Source, options: Options) -> None:
        if options.get("approve"):
            service.actor.must_be_person("approve")
        self._service = service
        self._source = source
        self._options = options
        self._scope = service.layout().write_scope
        self._source_digest = service.contents().add_text(source.address)

    def run(self, skills: Iterable[Incoming], *, whole: bool = True) -> Iterator[ImportResult]:
        """One bad skill never stops the rest. Given the `whole` source, what has left it is archived."""
        seen: set[str] = set()
        batch: list[_Step] = []
        size, doubt = 0, False
        for skill in skills:
            seen.add(skill.name)
            try:
                batch.append(self._step(skill))
            except SkillError as error:
                doubt = doubt or not skill.files
                yield ImportResult(skill.name, skill.place, "failed", message=str(error))
            size += sum(len(file.content) for file in skill.files.values())
            if len(batch) >= _BATCH_SKILLS or size >= _BATCH_BYTES:
                yield from self._commit(batch)
                batch, size = [], 0
        if whole:
            batch += self._departures(seen, doubt=doubt)
        yield from self._commit(batch)
        # Looking now spares the next reader from reading every new file.
        self._service.check_folders()

    def _step(self, skill: Incoming) -> _Step:
        service = self._service
        if skill.problem:
            raise SkillError(skill.problem)
        key = SkillKey(self._scope, skill.name)
        options, note = self._options, None
        known = service.views.skill(key)
        if known and known.status == "active":
            service.folders.check_skill(key)
            if not self._continues(known, skill.files):
                options = self._for_review()
                note = f"'{skill.name}' is another skill here, so replacing it needs a look at the diff."
        elif (holder := service.occupant(key)) and not service.holds(holder, skill.files):
            raise ConflictError(f"{holder} is in the way, with other content; move it away first.")
        command = commands.Import(
            **service.envelope(key, options),
            files=dict(skill.files),
            source=self._source.address,
            source_version=self._source.version,
        )
        return _Step(skill.place, command, note)

    def _continues(self, known: SkillView, files: Files) -> bool:
        """Whether this is a version of the same skill: from its source, or a copy kept elsewhere."""
        if known.source == self._source_digest:
            return True
        if known.upstream is None:
            return False
        contents = self._service.contents()
        path = document_path(contents.tree(known.upstream))
        old, new = _lines(contents.files(known.upstream, [path])), _lines(files)
        return 2 * len(old & new) >= min(len(old), len(new))

    def _departures(self, seen: set[str], *, doubt: bool) -> Iterator[_Step]:
        # A skill that could not be read may be one of these, under a name that is not known.
        options = self._for_review() if doubt else self._options
        for skill in self._service.views.active(self._scope):
            if skill.source == self._source_digest and skill.name not in seen:
                self._service.folders.check_skill(skill.key)
                changed_here = skill.tree != skill.upstream
                fields = self._service.envelope(skill.key, self._for_review() if changed_here else options)
                fields["reason"] = f"It is gone from {self._source.address}."
                command = commands.Archive(**fields, gone_from=self._source.address)
                yield _Step(skill.name, command, "It is gone from the source; approve to archive it.")

    def _for_review(self) -> Options:
        return {**self._options, "approve": False, "propose": True}

    def _commit(self, batch: list[_Step]) -> Iterator[ImportResult]:
        results = self._service.execute([step.command for step in batch]) if batch else []
        return map(_result, batch, results)


def _result(step: _Step, outcome: Outcome | SkillError) -> ImportResult:
    name = step.command.name
    if isinstance(outcome, SkillError):
        full = isinstance(outcome, QueueFullError)
        return ImportResult(name, step.place, "queue_full" if full else "failed", message=str(outcome))
    if outcome.status == "pending":
        return ImportResult(name, step.place, "pending", outcome.id, outcome.note or step.note)
    if outcome.status == "unchanged":
        return ImportResult(name, step.place, "unchanged")
    return ImportResult(
        name, step.place, "archived" if outcome.action == "archive" else "imported", outcome.id
    )


def _lines(files: Files) -> set[str]:
    document = read_document(files[document_path(files)].content, "")
    return {document.description, *filter(None, document.body.split("\n"))}
