"""Which skill of the library each skill of a source continues. Only the record says so, never likeness.

A skill's record is the address that it was imported from. A folder continues the skill if importing that
address again would find it under the skill's name, and no other. A rename is taken from git's record. Where
there is none, likeness can suggest one, which then waits for a person.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Set
from contextlib import suppress
from functools import cache

from skilltrail.adapters.sources.folders import FolderOfSkills, FoundSkill, checkout_of, stated_name
from skilltrail.adapters.sources.provenance import Provenance
from skilltrail.adapters.sources.source import OpenedSource
from skilltrail.domain.contents import ERASED
from skilltrail.domain.errors import ErasedError, InvalidInputError, NotFoundError, SkillError
from skilltrail.domain.names import MAX_NAME_LENGTH, is_name
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import Tree, document_path
from skilltrail.projections.folders.atomic import is_or_holds
from skilltrail.projections.folders.sources import Skipped
from skilltrail.projections.skills import SkillView
from skilltrail.service.delivery.import_items import Departure, Incoming
from skilltrail.service.delivery.importer import Importer
from skilltrail.service.delivery.refusals import Refusals
from skilltrail.service.delivery.source_tracker import ImportedSkill, Rename, names_in_source


class Matcher:
    """Matches the skills under `folder`, which is in the opened source, to those of the library."""

    def __init__(
        self, importer: Importer, opened: OpenedSource, folder: str, *, is_version_guessed: bool = False
    ) -> None:
        self._importer = importer
        self._opened = opened
        self._folder = folder
        self._scans: dict[str, FolderOfSkills] = {}
        self._located: dict[str, str | None] = {importer.source.address: opened.folder}
        # It is asked of every imported skill, and most of those share an address.
        self._in_source = cache(self._folder_in_source)
        self.skills = self._scan(self._folder)
        self.remarks = list(self.skills.remarks)
        sources = importer.tracker.sources
        folders = (self._in_source(importer.tracker.resolved(it.address)) for it in sources)
        # What is remembered of this source under any of its addresses, and where each of those leads.
        self.tracked = [(it, folder) for it, folder in zip(sources, folders, strict=True) if folder]
        self.provenance = Provenance(importer, opened, self.tracked, is_version_guessed=is_version_guessed)
        self._refusals = Refusals(
            importer.library, self._may_be_source, include_rejected=importer.include_rejected
        )
        # The folder that was chosen for each name.
        self.chosen: dict[str, str] = {}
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
            if not picked and self._refusals.was_deleted(self._importer.key_of(name)):
                advice = "to bring it back, name it with --skill"
                self.remarks.append(Skipped(best.folder, f"it was deleted here; {advice}"))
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
        known = self._importer.known(skill.name)
        last = self._last_version(known)
        incoming = skill.read(self._top_for(skill, recorded), self.remarks, leave_out, last)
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
        incoming = incoming._replace(address=address, caution=self.refusal(skill.name) or caution)
        if incoming.problem or not (known and known.status == "active" and record):
            return incoming
        try:
            is_followed = skill.name in self._importer.following
            return self.provenance.as_update(incoming, known, record) if is_followed else incoming
        except (InvalidInputError, NotFoundError) as error:
            return incoming._replace(problem=str(error))

    def _last_version(self, known: SkillView | None) -> Tree:
        with suppress(ErasedError):
            return self._importer.library.contents().tree(known and (known.upstream or known.tree))
        return {}

    def refusal(self, name: str) -> str | None:
        """Why a skill's next version must wait for a person, if one before it was rejected or purged."""
        imported = self._importer.following.get(name)
        return self._refusals.caution(imported.keys if imported else (self._importer.key_of(name),))

    def successor(self, departure: Departure, *, may_guess: bool) -> tuple[FoundSkill, str | None] | None:
        """The skill that one was renamed to, and any reason for a person to look first."""
        taken = self._importer.following
        arrivals = [it for it, *_ in self.skills.by_name.values() if not (it.problem or it.name in taken)]
        return self.provenance.successor(departure, arrivals, may_guess=may_guess)

    def note_rename(self, old: str, rename: Rename) -> None:
        """From here on, the skill is expected where its successor is."""
        self.provenance.renames[old] = rename
        self.provenance.places[rename.to] = self.skills.by_name[rename.to][0].folder
        if rename.to in self._importer.following:
            self._widen(rename.to)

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
            if self._importer.own_lock(self._importer.real_path(folder)):
                continue  # A pinned folder follows the history, and may hold only a selection.
            # What came from a wider folder may have lain beside this one.
            is_covered = is_or_holds(self._opened.folder, folder) and may_archive(name)
            is_readable = os.path.isdir(folder) and not any(skill.problem for skill in there)
            is_certain = self._opened.has_identity and is_readable
            is_certain = is_certain and not self.provenance.may_be_older(name)
            has_local_changes = self._importer.has_local_changes(known)
            yield Departure(name, known, address, has_local_changes, is_covered, is_certain)

    def locate(self, address: str) -> str | None:
        if address not in self._located:
            self._located[address] = self._opened.locate(address)
        return self._located[address]

    def _folder_in_source(self, address: str) -> str | None:
        folder = self.locate(address)
        return (
            folder if folder and (is_or_holds(self._opened.top, folder) or self._overlaps(folder)) else None
        )

    def _may_be_source(self, recorded: str) -> bool:
        return recorded == ERASED or bool(self._in_source(self._importer.tracker.resolved(recorded)))

    def _follow(self, imported: ImportedSkill) -> None:
        """Tells the importer what this source calls a skill, if it is one of this source."""
        tracker = self._importer.tracker
        if (installed := tracker.installation_of(imported)) and self._in_source(
            tracker.resolved(installed[0].address)
        ):
            imported = imported._replace(address=tracker.resolved(installed[0].address))
        if not self._in_source(imported.address):
            return
        names = names_in_source(imported, self.provenance.renames)
        name = next((it for it in names if it in self.skills.by_name), names[0])
        if name != names[0] and names[0] in self.provenance.places:
            self.provenance.places[name] = self.provenance.places[names[0]]
        self._importer.following[name] = imported
        self._followed_keys.add(imported.skill.key)
        self._widen(name)

    def _widen(self, name: str) -> None:
        """Lets a skill that was imported by its own path go on under a new name, and so at a new path."""
        imported = self._importer.following[name]
        is_renamed = any(it.to == name for it in self.provenance.renames.values())
        if is_renamed and name not in self._scan(self.locate(imported.address) or "").by_name:
            self._importer.following[name] = imported._replace(address=self._importer.source.address)

    def _rank(self, skill: FoundSkill) -> tuple[bool, bool, bool]:
        is_elsewhere = skill.folder != self.provenance.places.get(skill.name)
        return self._importer.is_synced(skill.folder), not self._record_of(skill), is_elsewhere

    def _overlaps(self, folder: str) -> bool:
        return is_or_holds(self._folder, folder) or is_or_holds(folder, self._folder)

    def _record_of(self, skill: FoundSkill) -> str | None:
        """The address, as it was recorded, of the skill or the pending import that this folder continues."""
        real = self._importer.real_path(skill.folder)
        for address in self._importer.origins(skill.name):
            namesakes = (
                self._scan(folder).by_name.get(skill.name, ()) if (folder := self.locate(address)) else ()
            )
            if any(self._importer.real_path(other.folder) == real for other in namesakes):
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
        real = self._importer.real_path(skill.folder)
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


def _plain_name(folder_name: str) -> str:
    if is_name(folder_name):
        return folder_name
    letters = unicodedata.normalize("NFKD", folder_name).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters))[:MAX_NAME_LENGTH]
