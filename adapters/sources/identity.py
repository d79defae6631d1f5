"""Which skill of the library each skill of a source continues. Only the record says so, never likeness.

A skill's record is the address that it was imported from. A folder continues the skill if importing that
address again would find it under the skill's name, and no other. A rename is taken from git's record. Where
there is none, likeness can suggest one, which then waits for a person.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Set
from contextlib import suppress

from skilltrail.adapters.sources.folders import FolderOfSkills, FoundSkill, checkout_of, stated_name
from skilltrail.adapters.sources.skills_lock import NOT_INSTALLED, installer_hash
from skilltrail.adapters.sources.source import OpenedSource
from skilltrail.adapters.sources.source_history import SourceHistory, most_alike
from skilltrail.domain.errors import SkillError
from skilltrail.domain.names import MAX_NAME_LENGTH, is_name, skill_name_for
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Files, document_path, find_document
from skilltrail.projections.folders.sources import Skipped
from skilltrail.projections.skills import SkillView
from skilltrail.service.delivery.importer import Departure, Importer, Incoming, with_name
from skilltrail.service.delivery.tracking import ImportedSkill, Rename, TrackedSource, names_in_source
from skilltrail.service.discovery import is_or_holds


class Matcher:
    """Matches the skills under `folder`, which is in the opened source, to those of the library."""

    def __init__(
        self, importer: Importer, opened: OpenedSource, folder: str, *, is_version_guessed: bool = False
    ) -> None:
        self._is_version_guessed = is_version_guessed
        self._importer = importer
        self._opened = opened
        self._folder = folder
        self._scans: dict[str, FolderOfSkills] = {}
        self._located: dict[str, str | None] = {importer.source.address: opened.folder}
        self.skills = self._scan(self._folder)
        self.remarks = list(self.skills.remarks)
        self.history = SourceHistory(opened)
        # What is remembered of this source under any of its addresses, the latest last.
        self.tracked = [it for it in importer.tracker.sources if self.folder_of(it)]
        self.renames = {old: new for it in self.tracked for old, new in it.renames.items()}
        # Where each skill was last seen.
        self.places = {
            name: os.path.normpath(os.path.join(self.folder_of(it) or "", place))
            for it in self.tracked
            for name, place in it.places.items()
            if place
        }
        # The folder that was chosen for each name.
        self.chosen: dict[str, str] = {}
        # For a skill whose record names an edited copy: the commit and the files that the copy was made from.
        self._originals: dict[str, tuple[str, Files] | None] = {}
        self._followed_keys: set[SkillKey] = set()
        for imported in importer.tracker.skills():
            self._follow(imported)

    def choose(self, picked: Set[str], takes: Callable[[str], bool]) -> list[FoundSkill]:
        """One folder for each name that is taken, or picked. Those that are left out go to `remarks`."""
        self.remarks = [
            it
            for it in self.remarks
            if (name := os.path.basename(it.path)) in picked or (takes(name) and not picked)
        ]
        # A folder's name picks a skill only if no skill has that name.
        spelt = picked - self.skills.by_name.keys()
        chosen = []
        for name, namesakes in self.skills.by_name.items():
            is_taken = name in picked if picked else takes(name)
            asked = [it for it in namesakes if is_taken or (spelt and spelt & it.spellings())]
            if not asked:
                continue
            best = min(asked, key=self._rank) if len(asked) > 1 else asked[0]
            if best.optional and not picked and not self._record_of(best):
                advice = "to import it, name it with --skill or give its path"
                self.remarks += [Skipped(it.folder, f"{it.optional}; {advice}") for it in asked]
                continue
            chosen.append(best)
            self.chosen[name] = best.folder
            self.remarks += [
                Skipped(it.folder, it.problem or f"'{name}' is also the name of {best.folder}")
                for it in asked
                if it is not best and not self._importer.is_synced(it.folder)
            ]
        return chosen

    def read(self, skill: FoundSkill, departures: list[Departure], leave_out: Container[str]) -> Incoming:
        """The skill's files, the address to record, and any reason for a person to look first."""
        record = self._record_of(skill)
        recorded = self.locate(record) if record else None
        incoming = skill.read(self._top_for(skill, recorded), self.remarks, leave_out)
        known = self._importer.known(skill.name)
        if known and skill.name not in self._importer.following and known.key in self._followed_keys:
            return incoming._replace(problem=f"another of its skills was moved to '{skill.name}' here")
        rivals = self._rivals_of(skill, recorded or self._folder)
        # A folder's own address tells it from its namesakes, also once they are all that is left.
        address = record or (self._opened.address_of(skill.folder) if rivals or skill.optional else None)
        rival = next((other for other in rivals if skill.optional or not other.optional), None)
        if rival and known and known.status == "active" and known.tree == known.upstream:
            # With no local change to merge, approving can settle which of them the skill follows.
            address = self._opened.address_of(skill.folder)
        caution = None
        if not known:
            if renamed := next((it.skill.name for it in departures if it.has_local_changes), None):
                caution = (
                    f"It may be '{renamed}' under a new name, and lacks what was decided about that here."
                )
        elif not record or record != self._importer.origin(skill.name):
            caution = f"'{skill.name}' is another skill here, so replacing it needs a look at the diff."
        elif rival:
            caution = (
                f"{self._opened.shown(rival.folder)} has this name too; check that this is the right one."
            )
        elif not known.source and self._importer.was_ever_changed(known):
            caution = "It is back in the source, and lacks the changes that were made to it here."
        incoming = incoming._replace(address=address, caution=caution)
        if known and known.status == "active" and skill.name in self._importer.following and record:
            with suppress(SkillError):  # The import itself says what is wrong with it.
                return self._as_update(incoming, known, record)
        return incoming

    def successor(self, departure: Departure, *, may_guess: bool) -> tuple[FoundSkill, str | None] | None:
        """The skill that one was renamed to, and any reason for a person to look first."""
        name, taken = departure.name, self._importer.following
        arrivals = [it for it, *_ in self.skills.by_name.values() if not (it.problem or it.name in taken)]
        place = self.places.get(name)
        moves = self.history.since(self.earlier_commit(name)).renames()
        place = place or next((it for it in moves if skill_name_for(os.path.basename(it)) == name), None)
        found = next((it for it in arrivals if it.folder == moves.get(place or "", place)), None)
        if found and self._opened.has_identity:
            return found, None
        if not may_guess or (self.history.continues(self.earlier_commit(name)) and self._opened.git):
            return None
        proposed = self.renames[name].to if name in self.renames else None
        new = [it for it in arrivals if it.name == proposed or it.name not in self.places]
        with suppress(SkillError):
            document = self._importer.library.contents().document(departure.skill.upstream or "")
            if found := most_alike(document, {it: _document(it.read(it.folder, []).files) for it in new}):
                return found, f"It is gone from the source, where '{found.name}' looks like it."
        return None

    def note_rename(self, old: str, rename: Rename) -> None:
        """From here on, the skill is expected where its successor is."""
        self.renames[old] = rename
        self.places[rename.to] = self.skills.by_name[rename.to][0].folder
        if rename.to in self._importer.following:
            self._widen(rename.to)
        if old in self._originals:
            self._originals[rename.to] = self._originals[old]

    def earlier_commit(self, name: str) -> str | None:
        """The commit of the source that a skill was last level with."""
        if original := self._original(name):
            return original[0]
        remembered = (it.commit for it in reversed(self.tracked) if it.commit)
        return self._importer.last_version(name) or next(remembered, None)

    def folder_of(self, tracked: TrackedSource) -> str | None:
        """Where a remembered address is in this source, if it is of this source."""
        return self._in_source(self._importer.tracker.resolved(tracked.address))

    def read_archived(self, skill: FoundSkill, leave_out: Container[str]) -> Incoming:
        """A skill that the source keeps in an archive of its own."""
        incoming = skill.read(skill.folder, self.remarks, leave_out)
        known = self._importer.known(skill.name)
        origin = self._importer.origin(skill.name)
        folder = origin and self.locate(origin)
        if known and not (folder and self._overlaps(folder)):
            return incoming._replace(caution=f"'{skill.name}' is another skill in the archive here.")
        return incoming._replace(address=origin or None)

    def departures(self, may_archive: Callable[[str], bool]) -> Iterator[Departure]:
        """The skills that came from this source, and are no longer where they came from."""
        for name, (known, address, _) in self._importer.following.items():
            folder = self.locate(address) or ""
            there = self._scan(folder)
            if name in there.by_name or name in self.skills.by_name:
                continue
            # What came from a wider folder may have lain beside this one.
            is_covered = is_or_holds(self._opened.folder, folder) and may_archive(name)
            is_readable = os.path.isdir(folder) and not any(skill.problem for skill in there)
            is_certain = self._opened.has_identity and is_readable
            has_local_changes = self._importer.has_local_changes(known)
            yield Departure(name, known, address, has_local_changes, is_covered, is_certain)

    def locate(self, address: str) -> str | None:
        if address not in self._located:
            self._located[address] = self._opened.locate(address)
        return self._located[address]

    def _in_source(self, address: str) -> str | None:
        folder = self.locate(address)
        return (
            folder if folder and (is_or_holds(self._opened.top, folder) or self._overlaps(folder)) else None
        )

    def _follow(self, imported: ImportedSkill) -> None:
        """Tells the importer what this source calls a skill, if it is one of this source."""
        tracker = self._importer.tracker
        if (installed := tracker.installation_of(imported)) and installed[0] in self.tracked:
            imported = imported._replace(address=tracker.resolved(installed[0].address))
        if not self._in_source(imported.address):
            return
        names = names_in_source(imported, self.renames)
        name = next((it for it in names if it in self.skills.by_name), names[0])
        if name != names[0] and names[0] in self.places:
            self.places[name] = self.places[names[0]]
        self._importer.following[name] = imported
        self._followed_keys.add(imported.skill.key)
        self._widen(name)

    def _widen(self, name: str) -> None:
        """Lets a skill that was imported by its own path go on under a new name, and so at a new path."""
        imported = self._importer.following[name]
        is_renamed = any(it.to == name for it in self.renames.values())
        if is_renamed and name not in self._scan(self.locate(imported.address) or "").by_name:
            self._importer.following[name] = imported._replace(address=self._importer.source.address)

    def _as_update(self, incoming: Incoming, known: SkillView, record: str) -> Incoming:
        """Adds what the source's past says of a skill's next version."""
        name, importer, contents = incoming.name, self._importer, self._importer.library.contents()
        caution = incoming.caution
        if not importer.is_recorded_at(known, record):
            ancestor = self._ancestor(incoming, known)
            incoming = incoming._replace(ancestor=ancestor)
            if not ancestor:
                caution = (
                    "No version in the source is the one that was installed, so this would replace any edits."
                )
        if importer.tree_of(incoming) == known.upstream:
            return incoming
        earlier, place = self.earlier_commit(name), self.places.get(name)
        is_same_text = _document(importer.as_named_here(name, incoming.files)) == contents.document(
            str(known.upstream)
        )
        if place != incoming.place and not is_same_text:
            was_added = self.history.was_added(incoming.place, earlier)
            if was_added or (was_added is None and place):
                caution = caution or "It is in another folder of the source now, and may be another skill."
        if self._is_version_guessed and earlier and not self.history.continues(earlier):
            caution = (
                caution or "It was imported from a commit that the source's default branch does not have."
            )
        return incoming._replace(
            caution=caution, subjects=self.history.since(earlier).subjects(incoming.place)
        )

    def _ancestor(self, incoming: Incoming, known: SkillView) -> Files | None:
        """The source's own version of what a skill was imported as. None if that is not to be found."""
        name, importer = incoming.name, self._importer
        imported = importer.library.contents().files(known.upstream)
        if not (installed := self._installation(name)):
            return imported
        if installer_hash(incoming.files) == installed[1]:
            return importer.as_named_here(name, incoming.files)
        if not (original := self._original(name)):
            is_unedited = installer_hash(imported) == installed[1]
            return imported if is_unedited else None
        files = {
            path: file
            for path, file in original[1].items()
            if path in imported or posixpath.basename(path) != NOT_INSTALLED
        }
        return with_name(files, known.name) if installed[0] != known.name else files

    def _installation(self, name: str) -> tuple[str, str] | None:
        """The name and the hash under which a skill was installed, while its record names that copy."""
        imported = self._importer.following.get(name)
        if not imported or self._importer.is_recorded_at(imported.skill, imported.address):
            return None
        found = (
            (key.name, it.installations.get(key.name))
            for it in reversed(self.tracked)
            for key in imported.keys
        )
        return next(((called, it.hash) for called, it in found if it), None)

    def _original(self, name: str) -> tuple[str, Files] | None:
        if name not in self._originals and (installed := self._installation(name)):
            called, wanted = installed
            self._originals[name] = self.history.installed_version(called, self.places.get(called), wanted)
        return self._originals.get(name)

    def _rank(self, skill: FoundSkill) -> tuple[bool, bool, bool]:
        is_elsewhere = skill.folder != self.places.get(skill.name)
        return self._importer.is_synced(skill.folder), not self._record_of(skill), is_elsewhere

    def _overlaps(self, folder: str) -> bool:
        return is_or_holds(self._folder, folder) or is_or_holds(folder, self._folder)

    def _record_of(self, skill: FoundSkill) -> str | None:
        """The address, as it was recorded, of the skill or the pending import that this folder continues."""
        real = os.path.realpath(skill.folder)
        for address in self._importer.origins(skill.name):
            namesakes = (
                self._scan(folder).by_name.get(skill.name, ()) if (folder := self.locate(address)) else ()
            )
            if any(os.path.realpath(other.folder) == real for other in namesakes):
                return address
        return None

    def _rivals_of(self, skill: FoundSkill, folder: str) -> list[FoundSkill]:
        """The other skills of this name under `folder`. Copies of the skill are none."""
        namesakes = self._scan(folder).by_name[skill.name]
        return [
            it for it in namesakes if it.digest != skill.digest and not self._importer.is_synced(it.folder)
        ]

    def _top_for(self, skill: FoundSkill, recorded: str | None) -> str:
        """The widest folder that is known to be the skill's source."""
        if self._opened.is_scratch:
            return self._opened.top
        real = os.path.realpath(skill.folder)
        around = [it for it in (recorded, self._folder, real) if it and is_or_holds(it, real)]
        return checkout_of(real) or min(around, key=len)

    def _scan(self, folder: str) -> FolderOfSkills:
        if folder not in self._scans:
            skills = self._scans[folder] = FolderOfSkills(folder)
            self._keep_plain_names(skills)
        return self._scans[folder]

    def _keep_plain_names(self, skills: FolderOfSkills) -> None:
        """A skill that is on record under its folder's ASCII letters alone, with no hash, keeps that name."""
        claims: dict[str, list[FoundSkill]] = {}
        for skill in skills:
            name = _plain_name(skill.folder_name)
            if is_name(skill.stated_name) or name in skills.by_name or self._importer.known(skill.name):
                continue
            known = self._importer.known(name)
            origin = self._importer.origin(name)
            if known and origin and self.locate(origin) and self._stated_name(known) == skill.stated_name:
                claims.setdefault(name, []).append(skill)
        for name, (skill, *others) in claims.items():
            if not others and skills.by_name[skill.name] == [skill]:
                del skills.by_name[skill.name]
                skills.by_name[name] = [skill._replace(name=name)]

    def _stated_name(self, known: SkillView) -> str | None:
        contents, tree = self._importer.library.contents(), known.upstream or known.tree
        with suppress(SkillError):
            return stated_name(contents.read(contents.tree(tree)[document_path(contents.tree(tree))].digest))
        return None


def _document(files: Files) -> bytes:
    return files[path].content if (path := find_document(files)) else b""


def _plain_name(folder_name: str) -> str:
    if is_name(folder_name):
        return folder_name
    letters = unicodedata.normalize("NFKD", folder_name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_NAME_LENGTH]
