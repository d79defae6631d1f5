"""Bringing skills from a source into a library, the first time and again."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, cast

from skilltrail.domain import commands
from skilltrail.domain.errors import ConflictError, QueueFullError, SkillError, StoreError
from skilltrail.domain.limits import MAX_REASON_LENGTH
from skilltrail.domain.moves import renamed
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import as_unicode
from skilltrail.domain.tree import File, Files, find_document
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.projections.folders.lock import has_lock
from skilltrail.projections.folders.pin_history import own_lock
from skilltrail.projections.folders.scan import has_exactly
from skilltrail.projections.skills import SkillView
from skilltrail.service.changes import occupant
from skilltrail.service.delivery.import_items import (
    Departure,
    ImportChange,
    ImportResult,
    ImportStatus,
    Incoming,
    Source,
)
from skilltrail.service.delivery.source_tracker import ImportedSkill, Tracker, is_relative
from skilltrail.service.dry_run import DryRun
from skilltrail.service.library import Library, Options
from skilltrail.service.review.precedents import with_words

# One commit holds this much, so that memory stays small and other writers get their turn.
BATCH_COMMANDS = 200
_BATCH_BYTES = 16 * 2**20

_LANDED: dict[str, ImportStatus] = {"archive": "archived", "move": "moved"}


class Step(NamedTuple):
    """One command of an import, with the place in the source that it is for."""

    place: str
    command: commands.AnyChange
    note: str | None = None
    change: ImportChange | None = None


def check_options(library: Library, options: Options) -> None:
    """Refuses an option that an import does not have, or that the actor may not use."""
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"An import has no option {min(unknown)!r}.")
    if options.get("approve"):
        library.actor.require("decide", "approve")
    if options.get("allow_secrets"):
        library.actor.require("decide", "allow a credential")


class Importer:
    """One import from one source.

    With a `dry_run`, the results say what would happen. A name is always the one that the source uses.
    """

    def __init__(
        self,
        library: Library,
        source: Source,
        options: Options,
        dry_run: DryRun | None = None,
        *,
        scope: str | None = None,
        include_rejected: bool = False,
    ) -> None:
        check_options(library, options)
        self.library = library
        self.source = source = source._replace(address=as_unicode(source.address))
        self._reason = options.get("reason")
        self.options: Options = {**options, "reason": options.get("reason") or f"From {source}."}
        self.dry_run = dry_run
        self.scope = scope or library.layout().write_scope
        self.tracker = Tracker(library, self.scope)
        self._portable = cache(self.tracker.portable)
        # The skills of this source, which may have another name or scope here.
        self.following: dict[str, ImportedSkill] = {}
        self.include_rejected = include_rejected
        self._source_digest = library.contents().add_text(source.address)
        self._text = cache(library.contents().text)
        # Several questions are asked of each skill's folder, and of the few that hold them.
        self.real_path: Callable[[str], str] = cache(os.path.realpath)
        self._has_lock = cache(has_lock)
        self.own_lock = cache(partial(own_lock, library.store.views))

    def run(self, skills: Iterable[Incoming], departures: Iterable[Departure]) -> Iterator[ImportResult]:
        """One bad skill never stops the rest."""
        batch: list[Step] = []
        keys: list[SkillKey] = []
        size = 0
        for skill in skills:
            try:
                step = self._step(skill)
            except StoreError:
                raise
            except SkillError as error:
                step = ImportResult(skill.name, skill.place, "failed", message=str(error))
            if isinstance(step, ImportResult):
                yield step
                continue
            batch.append(step)
            keys.append(step.command.key)
            size += sum(len(file.content) for file in skill.files.values())
            if len(batch) >= BATCH_COMMANDS or size >= _BATCH_BYTES:
                yield from self.commit(batch)
                batch, size = [], 0
        gone = [it for it in departures if it.is_covered and it.skill.status == "active"]
        batch += [self._archiving(it) for it in gone if not self._rejected(it.skill.key, "archive")]
        yield from self.commit(batch)
        if not self.dry_run:
            self.library.folders.check_written(keys)

    def rename(self, departure: Departure, successor: Incoming, *, is_news: bool) -> ImportResult:
        """Moves a skill to the name that its source now gives it. Its new version is a step of its own."""
        key, name = departure.skill.key, successor.name
        if not is_news and (rejection := self._rejected(key, "move")):
            return _held_back(key.name, successor.place, rejection)
        options = self.for_review() if successor.caution else self.options
        cause = self.because(f"{self.source} renamed '{departure.name}' to '{name}'.")
        fields = self.envelope(key, _with_subjects(options | cause, successor.subjects))
        command = commands.Move(**fields, destination=str(key._replace(name=name)))
        note = f"Approving renames it to '{name}' with your changes; the next update brings its new version."
        note = " ".join(filter(None, (successor.caution, note)))
        (result,) = self.commit([Step(successor.place, command, note, "renamed")])
        moved = self.library.views.skills.get(key._replace(name=name))
        if result.status == "moved" and moved and not self.dry_run:
            was = self.following.pop(departure.name)
            self.following[name] = was._replace(skill=moved, keys=(*was.keys, moved.key))
        return result._replace(to=name)

    def command_for(self, skill: Incoming, options: Options) -> commands.Import:
        key = self.key_of(skill.name)
        return commands.Import(
            **self.envelope(key, _with_subjects(options, skill.subjects)),
            files=self.as_named_here(skill.name, skill.files),
            source=self._spelling(key, as_unicode(skill.address or self.source.address)),
            source_version=self.source.version,
            ancestor=dict(skill.ancestor) if skill.ancestor else None,
        )

    def key_of(self, name: str) -> SkillKey:
        return self.following[name].skill.key if name in self.following else SkillKey(self.scope, name)

    def as_named_here(self, name: str, files: Files) -> dict[str, File]:
        """A skill's files with the name that it was moved to, if it was."""
        here = self.key_of(name).name
        return dict(files) if here == name else with_name(files, here)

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
        known = self.library.views.skills.get(self.key_of(name))
        return known if known and known.status in ("active", "archived") else None

    def active(self, name: str) -> SkillView | None:
        known = self.known(name)
        return known if known and known.status == "active" else None

    def origin(self, name: str) -> str | None:
        """The address that a skill follows, or that it was archived for having left."""
        if name in self.following:
            return self.following[name].address
        if not (skill := self.known(name)):
            return None
        if skill.source or skill.status == "active":
            return self._address(skill.source)
        archiving = self.library.trail.landed(skill.key)
        address = archiving.detail("source") if archiving else None
        return address and self.tracker.resolved(address)

    def origins(self, name: str) -> list[str]:
        """The origin of the skill of this name, and then those of the imports that are pending for it."""
        addresses = (self.origin(name), *map(self._address, self._pending_sources.get(self.key_of(name), ())))
        return [address for address in addresses if address]

    def is_recorded_at(self, skill: SkillView, address: str) -> bool:
        return self._address(skill.source) == address

    def last_version(self, name: str) -> str | None:
        """The source's version from which a skill was last imported."""
        keys = self.following[name].keys if name in self.following else ()
        for key in reversed(keys):
            selection = Selection(name=key.name, scope=key.scope, event="imported")
            if entry := self.library.views.audit.last(selection):
                return cast("str | None", entry.detail("source_version"))
        return None

    def tree_of(self, skill: Incoming) -> str:
        """The digest that its files would have here."""
        return self.library.contents().add_files(self.as_named_here(skill.name, skill.files))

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
        now = self.library.views.skills.get(skill.key) or skill
        return now.tree != now.upstream

    def was_ever_changed(self, skill: SkillView) -> bool:
        revisions = self.library.views.audit.revisions(skill.key)
        return any(it.event not in ("imported", "moved") or it.edited_by for it in revisions)

    def is_synced(self, folder: str) -> bool:
        """Whether a folder is a copy that this store wrote."""
        parent, name = os.path.split(real := self.real_path(folder))
        return real in self._synced_folders or bool((lock := self.own_lock(parent)) and name in lock.pins)

    def is_pinned(self, folder: str) -> bool:
        """Whether a skill's folder is in one that is pinned from this store, where `sync` proposes edits."""
        parent = os.path.dirname(self.real_path(folder))
        return self._has_lock(parent) and (
            parent in self._targets or is_relative(self.tracker.portable(parent))
        )

    def commit(self, steps: Sequence[Step]) -> list[ImportResult]:
        """Runs the steps in one commit, or tries them in a dry run."""
        batch = [step.command for step in steps]
        outcomes = list(map(self.dry_run.run, batch)) if self.dry_run else self.library.execute(batch)
        return list(map(self._result, steps, outcomes))

    def _step(self, skill: Incoming) -> Step | ImportResult:
        key, known = self.key_of(skill.name), self.known(skill.name)
        if skill.is_known_copy or self.is_synced(skill.place):
            return ImportResult(key.name, skill.place, "unchanged")
        if skill.problem:
            raise SkillError(skill.problem)
        if self.is_pinned(skill.place) and self.library.views.audit.was_revision(key, self.tree_of(skill)):
            return ImportResult(key.name, skill.place, "unchanged")
        if known and known.status == "active":
            self._save_edits(key)
        elif (holder := occupant(self.library, key)) and not has_exactly(holder, skill.files):
            raise ConflictError(f"{holder} is in the way, with other content; move it away first.")
        command = self.command_for(skill, self.for_review() if skill.caution else self.options)
        if key in self._ever_rejected and (rejection := self._rejected(key, "import", command)):
            return _held_back(key.name, skill.place, rejection)
        return Step(skill.place, command, skill.caution, "changed" if known else "new")

    def _archiving(self, departure: Departure) -> Step:
        _, skill, address, has_local_changes, _, is_certain = departure
        options = self.options if is_certain and not has_local_changes else self.for_review()
        fields = self.envelope(skill.key, options | self.because(f"It is gone from {address}."))
        loss = " If it was renamed there, first copy your changes to the new skill." * has_local_changes
        note = f"It is gone from the source; approving archives it.{loss}"
        command = commands.Archive(**fields, gone_from=self._spelling(skill.key, address))
        return Step(skill.name, command, note, "removed")

    def _rejected(
        self, key: SkillKey, action: str, command: commands.Import | None = None
    ) -> HistoryEntry | None:
        """The rejection of such a proposal, unless the skill's source has offered something else since."""
        if key not in self._ever_rejected:
            return None
        audit = self.library.views.audit
        tree = command and self.library.contents().add_files(command.files)
        for entry in audit.entries(Selection(name=key.name, scope=key.scope), newest_first=True):
            if entry.event == "imported":
                break
            is_from_source = entry.action == "move" or entry.detail("source") is not None
            if entry.event == "proposed" and is_from_source:
                verdict = audit.verdict(str(entry.id))
                is_same = entry.action == action and tree in (None, entry.digest)
                return verdict if is_same and verdict and verdict.event == "rejected" else None
        return None

    def _spelling(self, key: SkillKey, address: str) -> str:
        """An address as it is to be recorded. Only the spelling that a skill has already continues it."""
        skill = self.library.views.skills.get(key)
        recorded = map(self._text, (skill and skill.source, *self._pending_sources.get(key, ())))
        return address if address in recorded else self._portable(address)

    def _address(self, source: str | None) -> str | None:
        # The stored text may be redacted or erased, and its digest still tells.
        address = self.source.address if source == self._source_digest else self._text(source)
        return address and self.tracker.resolved(address)

    def _save_edits(self, key: SkillKey) -> None:
        if not self.dry_run:
            self.library.folders.check_skill(key)

    @cached_property
    def _pending_sources(self) -> dict[SkillKey, list[str | None]]:
        sources: dict[SkillKey, list[str | None]] = {}
        for view in self.library.views.proposals.all():
            if view.action == "import":
                sources.setdefault(view.key, []).append(view.source)
        return sources

    @cached_property
    def _ever_rejected(self) -> set[SkillKey]:
        return set() if self.include_rejected else self.library.views.audit.keys_with("rejected")

    @cached_property
    def _targets(self) -> set[str]:
        return {root.path for root in self.library.folders.targets.roots()}

    @cached_property
    def _synced_folders(self) -> set[str]:
        folders = self.library.folders
        return {
            root.folder(name) for root in folders.targets.roots() for name in folders.manifest.names(root)
        }

    def _result(self, step: Step, outcome: Outcome | SkillError) -> ImportResult:
        result = ImportResult(step.command.name, step.place, "pending", change=step.change)
        if isinstance(outcome, SkillError):
            full = isinstance(outcome, QueueFullError)
            return result._replace(status="queue_full" if full else "failed", message=str(outcome))
        if outcome.status == "unchanged":
            return result._replace(status="unchanged", message=outcome.note, change=None)
        if outcome.status != "pending":
            return result._replace(status=_LANDED.get(outcome.action, "imported"), id=outcome.id)
        if step.command.after:
            # It is stale only until the import that it follows is approved.
            return result._replace(id=outcome.id)
        message = " ".join(filter(None, (outcome.note, step.note))) or None
        return result._replace(
            status="pending" if outcome.digest else "conflict", id=outcome.id, message=message
        )


def with_name(files: Files, name: str) -> dict[str, File]:
    """A skill's files, with this name in SKILL.md."""
    if not (path := find_document(files)):
        return dict(files)
    return {**files, path: files[path]._replace(content=renamed(files[path].content, name))}


def _held_back(name: str, place: str, rejection: HistoryEntry) -> ImportResult:
    said = f"{rejection.actor} rejected this as {rejection.id}{with_words(rejection)}"
    message = f"{said} --include-rejected proposes it again."
    return ImportResult(name, place, "rejected", message=message)


def _with_subjects(options: Options, subjects: Sequence[str]) -> Options:
    """Puts the source's commits under the reason, where every view of a proposal shows them."""
    if not subjects:
        return options
    reason = options.get("reason") or ""
    commits = "".join(("\nUpstream commits:", *(f"\n- {subject}" for subject in subjects)))
    return {**options, "reason": reason + commits[: max(MAX_REASON_LENGTH - len(reason), 0)]}
