"""Skills that are imported as an installer's copies, and from then on follow the source in its lock."""

import os
from collections.abc import Iterable

from skilltrail.adapters.sources.folders import FoundSkill
from skilltrail.adapters.sources.skills_lock import SkillsLocks, installer_hash
from skilltrail.adapters.sources.tracked_sources import overlap, with_request
from skilltrail.projections.folders.sources import Skipped
from skilltrail.service.delivery.import_items import Incoming
from skilltrail.service.delivery.importer import Importer
from skilltrail.service.delivery.source_tracker import Installation, TrackedSource


class InstalledSkills:
    """Those of one import that a lock names. `remarks` gets each one's source, so that a person sees it."""

    def __init__(self, importer: Importer, skills: Iterable[FoundSkill], remarks: list[Skipped]) -> None:
        self._importer = importer
        self._remarks = remarks
        locks = SkillsLocks(remarks)
        self._locked = {it.name: found for it in skills if (found := locks.find(it.folder, it.name))}
        imported = importer.tracker.skills() if self._locked else ()
        self._imported = {it.keys[0].name: it for it in imported}
        self._requests: list[TrackedSource] = []

    def note(self, skill: Incoming) -> Incoming:
        """Notes the real source of a skill, unless it follows that already."""
        importer, name = self._importer, skill.name
        if skill.problem or not (locked := self._locked.get(name)):
            return skill
        source, copy_address = locked.source, skill.address or importer.source.address
        if (imported := self._imported.get(name)) and overlap(imported.address, source.address):
            tree, audit = importer.tree_of(skill), importer.library.views.audit
            was_here = tree == imported.skill.upstream or any(
                audit.was_revision(it, tree) for it in imported.keys
            )
            return skill._replace(is_known_copy=was_here)
        version = f" at {source.ref}" if source.ref else ""
        self._remarks.append(
            Skipped(skill.place, f"its lock says that updates come from {source.address}{version}")
        )
        installation = Installation(copy_address=importer.tracker.portable(copy_address), hash=locked.hash)
        self._requests.append(
            source.but(
                address=importer.tracker.portable(source.address),
                only=(name,),
                places={} if locked.place is None else {name: locked.place or "."},
                installations={name: installation},
            )
        )
        return skill

    def note_vendored(self, skill: Incoming, source: TrackedSource) -> Incoming:
        """For a skill that a person named in a repository: a copy with its very files follows it from now on.

        That takes a copy which came from a folder, and a reviewer. Of any other, a remark says so.
        """
        importer, name = self._importer, skill.name
        known = None if skill.problem or name in importer.following else importer.active(name)
        if not known or importer.tree_of(skill) != known.tree:
            return skill
        origin = importer.origin(name)
        is_copy = origin and os.path.isabs(origin) and known.tree == known.upstream
        if not (origin and is_copy and importer.library.actor.may("decide")):
            reason = f"'{name}' has these files already, and `update` will not follow this source for it"
            self._remarks.append(Skipped(skill.place, reason))
            return skill
        self._remarks.append(Skipped(skill.place, f"'{name}' has these files, and follows this source now"))
        copy = Installation(copy_address=importer.tracker.portable(origin), hash=installer_hash(skill.files))
        self._requests.append(source.but(only=(name,), installations={name: copy}))
        return skill

    def added_to(self, sources: list[TrackedSource]) -> list[TrackedSource]:
        """The remembered sources, with those that were noted."""
        for request in self._requests:
            sources = with_request(self._importer.tracker, sources, request)
        return sources
