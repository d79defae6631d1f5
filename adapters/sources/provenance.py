"""Which version of a source each of its skills here came from, and what the source has done to it since."""

import os
import posixpath
from collections.abc import Sequence
from contextlib import suppress

from skilltrail.adapters.sources.folders import FoundSkill
from skilltrail.adapters.sources.skills_lock import NOT_INSTALLED, installer_hash
from skilltrail.adapters.sources.source import OpenedSource
from skilltrail.adapters.sources.source_history import SourceHistory, most_alike
from skilltrail.domain.errors import SkillError
from skilltrail.domain.names import skill_name_for
from skilltrail.domain.tree import Files, find_document
from skilltrail.projections.skills import SkillView
from skilltrail.service.delivery.import_items import Departure, Incoming
from skilltrail.service.delivery.importer import Importer, with_name
from skilltrail.service.delivery.source_tracker import TrackedSource

_NO_ANCESTOR = "The version that it began as is not to be found, so this would replace any edits."
_OTHER_FOLDER = "It is in another folder of the source now, and may be another skill."
_OTHER_BRANCH = "It came from a commit that this branch of the source does not have."


class Provenance:
    """Reads what is remembered of a source together with its commits. A name is the one in the source.

    `tracked` has each remembered address of the source with its folder, the latest last. `is_version_guessed`
    says that nobody named the opened version, so it may be older than the skills here.
    """

    def __init__(
        self,
        importer: Importer,
        opened: OpenedSource,
        tracked: Sequence[tuple[TrackedSource, str]],
        *,
        is_version_guessed: bool,
    ) -> None:
        self._importer = importer
        self._opened = opened
        self._is_version_guessed = is_version_guessed
        self._tracked = [source for source, _ in tracked]
        self.history = SourceHistory(opened)
        self.renames = {old: new for it in self._tracked for old, new in it.renames.items()}
        self.remembered_commit = next((it.commit for it in reversed(self._tracked) if it.commit), None)
        # Where each skill was last seen.
        self.places = {
            name: os.path.normpath(os.path.join(folder, place))
            for source, folder in tracked
            for name, place in source.places.items()
            if place
        }
        self._originals: dict[tuple[str, str], tuple[str, Files] | None] = {}

    def as_update(self, incoming: Incoming, known: SkillView, record: str) -> Incoming:
        """A skill's next version, with its commits, what to merge it from, and any reason to look first."""
        name, importer = incoming.name, self._importer
        if not importer.is_recorded_at(known, record):
            ancestor = self._ancestor(incoming, known)
            incoming = incoming._replace(
                ancestor=ancestor, caution=incoming.caution if ancestor else _NO_ANCESTOR
            )
        if importer.tree_of(incoming) == known.upstream:
            return incoming
        caution = incoming.caution
        if not caution and self._may_be_another(incoming, known):
            caution = _OTHER_FOLDER
        if not caution and self.may_be_older(name):
            caution = _OTHER_BRANCH
        return incoming._replace(caution=caution, subjects=self.subjects(name, incoming.place))

    def subjects(self, name: str, folder: str) -> list[str]:
        """Those of the commits to a skill since it was last imported."""
        return self.history.since(self._earlier_commit(name)).subjects(folder)

    def may_be_older(self, name: str) -> bool:
        """Whether the opened version may be from before the one that a skill came from."""
        earlier = self._is_version_guessed and self.history.commit and self._earlier_commit(name)
        return bool(earlier and not self.history.continues(earlier))

    def successor(
        self, departure: Departure, arrivals: Sequence[FoundSkill], *, may_guess: bool
    ) -> tuple[FoundSkill, str | None] | None:
        """The one of `arrivals` that a skill was renamed to, and any reason for a person to look first."""
        name, earlier = departure.name, self._earlier_commit(departure.name)
        folder = self._folder_now(name, self.history.since(earlier).renames())
        if self._opened.has_identity and (
            found := next((it for it in arrivals if it.folder == folder), None)
        ):
            return found, None
        if not may_guess or (self._opened.git and self.history.continues(earlier)):
            return None
        proposed = self.renames[name].to if name in self.renames else None
        new = [it for it in arrivals if it.name == proposed or it.name not in self.places]
        documents = {it: _document(it.read(it.folder, []).files) for it in new}
        if found := most_alike(self._last_document(departure.skill), documents):
            return found, f"It is gone from the source, where '{found.name}' looks like it."
        return None

    def _folder_now(self, name: str, moves: dict[str, str]) -> str | None:
        """Where git says that a skill's folder went, or else where it was last seen."""
        place = self.places.get(name)
        if place in moves:
            return moves[place]
        # It may have followed an earlier rename, and have had no import since.
        names = {key.name for key in self._importer.following[name].keys} & self.renames.keys()
        names = names - {name} if place else names | {name}
        return next(
            (new for old, new in moves.items() if skill_name_for(os.path.basename(old)) in names), place
        )

    def _may_be_another(self, incoming: Incoming, known: SkillView) -> bool:
        name, place = incoming.name, self.places.get(incoming.name)
        if place == incoming.place:
            return False
        if _document(self._importer.as_named_here(name, incoming.files)) == self._last_document(known):
            return False
        was_added = self.history.was_added(incoming.place, self._earlier_commit(name))
        return bool(place) if was_added is None else was_added

    def _earlier_commit(self, name: str) -> str | None:
        if original := self._original(name):
            return original[0]
        return self._importer.last_version(name) or self.remembered_commit

    def _last_document(self, known: SkillView) -> bytes:
        """The source's SKILL.md as it was last imported, unless that was erased."""
        with suppress(SkillError):
            return self._importer.library.contents().document(known.upstream or known.tree)
        return b""

    def _ancestor(self, incoming: Incoming, known: SkillView) -> Files | None:
        """The source's own version of what a skill was imported as. None if that is not to be found."""
        name, importer = incoming.name, self._importer
        try:
            imported = importer.library.contents().files(known.upstream)
        except SkillError:
            return None
        if not (installed := self._installation(name)):
            return imported
        called, wanted = installed
        if installer_hash(incoming.files) == wanted:
            return importer.as_named_here(name, incoming.files)
        if not (original := self._original(name)):
            return imported if installer_hash(imported) == wanted else None
        files = {
            path: file
            for path, file in original[1].items()
            if path in imported or posixpath.basename(path) != NOT_INSTALLED
        }
        return files if called == known.name else with_name(files, known.name)

    def _installation(self, name: str) -> tuple[str, str] | None:
        """The name and the hash under which a skill was installed, while its record names that copy."""
        imported = self._importer.following.get(name)
        if not imported or self._importer.is_recorded_at(imported.skill, imported.address):
            return None
        for source in reversed(self._tracked):
            for key in imported.keys:
                if installation := source.installations.get(key.name):
                    return key.name, installation.hash
        return None

    def _original(self, name: str) -> tuple[str, Files] | None:
        """The commit and the files that an installed copy was made from."""
        if not (installed := self._installation(name)):
            return None
        if installed not in self._originals:
            called, wanted = installed
            self._originals[installed] = self.history.installed_version(
                called, self.places.get(called), wanted
            )
        return self._originals[installed]


def _document(files: Files) -> bytes:
    return files[path].content if (path := find_document(files)) else b""
