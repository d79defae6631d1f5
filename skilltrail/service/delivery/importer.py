"""Bringing skills from a source into a library, the first time and again."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, QueueFullError, SkillError, StoreError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import as_unicode
from skilltrail.domain.tree import Files
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.projections.skills import SkillView
from skilltrail.service.changes import occupant
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library, Options

# One commit holds this much, so that memory stays small and other writers get their turn.
BATCH_COMMANDS = 200
_BATCH_BYTES = 16 * 2**20

ImportStatus = Literal[
    "imported", "archived", "pending", "conflict", "unchanged", "waiting", "queue_full", "failed"
]


class Incoming(NamedTuple):
    """A skill as a source has it."""

    name: str
    # Where it is in the source, for messages.
    place: str
    files: Files
    # Why it cannot be imported, if that is known already.
    problem: str | None = None
    # The address to record, where that is not the source's as it was given.
    address: str | None = None
    # Why a person must look at it first, whatever was asked for.
    caution: str | None = None


class Departure(NamedTuple):
    """A skill that is no longer at the address that it was imported from."""

    skill: SkillView
    address: str
    has_local_changes: bool
    # Whether this import takes in all of that address, and so may archive the skill.
    is_covered: bool
    # Whether it was surely removed, and is not merely unreadable or left out of a download.
    is_certain: bool


class Source(NamedTuple):
    """Where skills are imported from."""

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
    """One command of an import, with the place in the source that it is for."""

    place: str
    command: commands.AnyChange
    note: str | None = None


class Importer:
    """With a `dry_run`, the results say what would happen."""

    def __init__(
        self, library: Library, source: Source, options: Options, dry_run: DryRun | None = None
    ) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"An import has no option {min(unknown)!r}.")
        if options.get("approve"):
            library.actor.require("decide", "approve")
        if options.get("allow_secrets"):
            library.actor.require("decide", "allow a credential")
        self.library = library
        self.source = source = source._replace(address=as_unicode(source.address))
        self._reason = options.get("reason")
        self.options: Options = {**options, "reason": options.get("reason") or f"From {source}."}
        self.dry_run = dry_run
        self.scope = library.layout().write_scope
        self._source_digest = library.contents().add_text(source.address)
        self._text = cache(library.contents().text)

    def run(self, skills: Iterable[Incoming], departures: Iterable[Departure]) -> Iterator[ImportResult]:
        """One bad skill never stops the rest."""
        batch: list[Step] = []
        size = 0
        for skill in skills:
            if self.is_synced(skill.place):
                yield ImportResult(skill.name, skill.place, "unchanged")
                continue
            try:
                batch.append(self._step(skill))
            except StoreError:
                raise
            except SkillError as error:
                yield ImportResult(skill.name, skill.place, "failed", message=str(error))
            size += sum(len(file.content) for file in skill.files.values())
            if len(batch) >= BATCH_COMMANDS or size >= _BATCH_BYTES:
                yield from self.commit(batch)
                batch, size = [], 0
        batch += [self._archiving(it) for it in departures if it.is_covered and it.skill.status == "active"]
        yield from self.commit(batch)
        if not self.dry_run:
            # Looking now spares the next reader from reading every new file.
            self.library.check_folders()

    def command_for(self, skill: Incoming, options: Options) -> commands.Import:
        return commands.Import(
            **self.envelope(SkillKey(self.scope, skill.name), options),
            files=dict(skill.files),
            source=as_unicode(skill.address or self.source.address),
            source_version=self.source.version,
        )

    def envelope(self, key: SkillKey, options: Options) -> dict[str, Any]:
        """The fields that every change command has."""
        return {**key._asdict(), **self.library.fields_for(options)}

    def because(self, cause: str) -> Options:
        """A reason of the import's own, and then the one that the person gave."""
        return {"reason": f"{cause} {self._reason}" if self._reason else cause}

    def for_review(self) -> Options:
        return {**self.options, "approve": False, "propose": True}

    def known(self, name: str) -> SkillView | None:
        """The skill that has this name, live or in the archive."""
        known = self.library.views.skills.get(SkillKey(self.scope, name))
        return known if known and known.status in ("active", "archived") else None

    def active(self, name: str) -> SkillView | None:
        known = self.known(name)
        return known if known and known.status == "active" else None

    def origin(self, skill: SkillView) -> str | None:
        """The address that a skill follows, or that it was archived for having left."""
        if skill.source or skill.status == "active":
            return self._address(skill.source)
        archiving = self.library.trail.landed(skill.key)
        return (archiving.details or {}).get("source") if archiving else None

    def origins(self, name: str) -> list[str]:
        """The origin of the skill of this name, and then those of the imports that are pending for it."""
        known = self.known(name)
        addresses = [known and self.origin(known)]
        if name in self._pending_imports:
            pending = self.library.store.event_store.load(SkillKey(self.scope, name)).pending.values()
            addresses += [self._address(it.change.source) for it in pending if it.change.action == "import"]
        return [address for address in addresses if address]

    def followed(self) -> Iterator[tuple[SkillView, str]]:
        """Each skill that follows a source, with its address."""
        views = self.library.views
        for skill in (*views.skills.active(self.scope), *views.skills.archived()):
            if skill.scope == self.scope and (address := self._address(skill.source)):
                yield skill, address

    def has_local_changes(self, skill: SkillView) -> bool:
        """Whether the skill would lose something by coming in afresh under another name."""
        if skill.status == "archived":
            # Once a later skill of its source was let in, a person has had their say on a rename.
            siblings = (
                it for it in self.library.views.skills.active(self.scope) if it.source == skill.source
            )
            return all(
                self.library.trail.revision_entry(it.key, 1).position < skill.position for it in siblings
            )
        self._save_edits(skill.key)
        now = self.known(skill.name) or skill
        return now.tree != now.upstream

    def was_ever_changed(self, skill: SkillView) -> bool:
        return any(it.event != "imported" or it.edited_by for it in self.library.trail.revisions(skill.key))

    def is_synced(self, folder: str) -> bool:
        """Whether a folder is a copy that this store wrote."""
        return bool(self._synced_folders) and os.path.realpath(folder) in self._synced_folders

    def commit(self, steps: Sequence[Step]) -> list[ImportResult]:
        """Runs the steps in one commit, or tries them in a dry run."""
        batch = [step.command for step in steps]
        if self.dry_run:
            outcomes = list(map(self.dry_run.run, batch))
        else:
            outcomes = self.library.execute(batch) if batch else []
        return list(map(self._result, steps, outcomes))

    def _step(self, skill: Incoming) -> Step:
        if skill.problem:
            raise SkillError(skill.problem)
        key = SkillKey(self.scope, skill.name)
        if self.active(skill.name):
            self._save_edits(key)
        elif (holder := occupant(self.library, key)) and not has_exactly(holder, skill.files):
            raise ConflictError(f"{holder} is in the way, with other content; move it away first.")
        options = self.for_review() if skill.caution else self.options
        return Step(skill.place, self.command_for(skill, options), skill.caution)

    def _archiving(self, departure: Departure) -> Step:
        skill, address, has_local_changes, _, is_certain = departure
        options = self.options if is_certain and not has_local_changes else self.for_review()
        fields = self.envelope(skill.key, options | self.because(f"It is gone from {address}."))
        loss = " If it was renamed there, first copy your changes to the new skill." * has_local_changes
        note = f"It is gone from the source; approve to archive it.{loss}"
        return Step(skill.name, commands.Archive(**fields, gone_from=address), note)

    def _address(self, source: str | None) -> str | None:
        # The stored text may be redacted or erased, and its digest still tells.
        return self.source.address if source == self._source_digest else self._text(source)

    def _save_edits(self, key: SkillKey) -> None:
        if not self.dry_run:
            self.library.folders.check_skill(key)

    @cached_property
    def _pending_imports(self) -> set[str]:
        return {view.name for view in self.library.views.proposals.all() if view.action == "import"}

    @cached_property
    def _synced_folders(self) -> set[str]:
        folders = self.library.folders
        return {
            root.folder(name) for root in folders.targets.roots() for name in folders.manifest.names(root)
        }

    def _result(self, step: Step, outcome: Outcome | SkillError) -> ImportResult:
        name = step.command.name
        if isinstance(outcome, SkillError):
            full = isinstance(outcome, QueueFullError)
            return ImportResult(name, step.place, "queue_full" if full else "failed", message=str(outcome))
        if outcome.status == "unchanged":
            return ImportResult(name, step.place, "unchanged", message=outcome.note)
        if outcome.status != "pending":
            status: ImportStatus = "archived" if outcome.action == "archive" else "imported"
            return ImportResult(name, step.place, status, outcome.id)
        if step.command.after:
            # It is stale only until the import that it follows is approved.
            return ImportResult(name, step.place, "pending", outcome.id)
        status = "pending" if outcome.digest else "conflict"
        message = " ".join(filter(None, (outcome.note, step.note))) or None
        return ImportResult(name, step.place, status, outcome.id, message)
