"""How things stand: what waits for a person, and where the store and the folders are."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from typing import NamedTuple

from skilltrail.domain.actors import DISK
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.workshop import SET_ASIDE
from skilltrail.projections.views import SkillView
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal
from skilltrail.service.syncing import Synced, describe


class Shadowed(NamedTuple):
    """Of two skills with one name, the place of the one that is used and of the one that is not."""

    name: str
    used: str
    hidden: str


class Unreviewed(NamedTuple):
    name: str
    folder: str


class Overview(NamedTuple):
    home: str
    write_folder: str
    write_approval: bool
    approved: int
    archived: int
    pending: list[PendingProposal]
    shadowed: list[Shadowed]
    # Skills that the history does not know, in folders that Skilltrail writes to.
    unreviewed: list[Unreviewed]
    set_aside: list[str]
    # Folders that cannot be written.
    failures: list[Notice]
    synced: list[Synced]

    @property
    def stale(self) -> list[PendingProposal]:
        return [proposal for proposal in self.pending if proposal.stale]

    @property
    def edited(self) -> list[PendingProposal]:
        return [proposal for proposal in self.pending if proposal.actor == DISK]


def overview(library: Library, personal: str) -> Overview:
    """Saves what was edited on disk first, so that it shows. `personal` is Claude Code's own folder."""
    notices = library.check_folders()
    layout = library.layout()
    synced = [describe(library, root, notices) for root in library.folders.targets.roots()]
    occupied = [
        Shadowed(notice.name, notice.folder, "the approved skill")
        for notice in notices
        if notice.kind == "occupied"
    ]
    written = (*layout.libraries.values(), *(target.folder for target in synced))
    set_aside = os.path.join(library.workspace.home, SET_ASIDE)
    approved = library.active()
    hidden = list(_hidden_in_claude_code(synced, personal))
    winners = {shadowed.used for shadowed in hidden}
    sources = [it for it in _shadowed_sources(library, approved, written) if it.hidden not in winners]
    return Overview(
        home=library.workspace.home,
        write_folder=layout.libraries[layout.write_scope],
        write_approval=library.write_approval,
        approved=len(approved),
        archived=len(library.archived()),
        pending=library.pending(),
        shadowed=[*occupied, *_shadowed_scopes(library), *hidden, *sources],
        unreviewed=[
            Unreviewed(name, skill.folder)
            for folder in written
            for name, skill in library.discovery.look_in(folder).items()
        ],
        set_aside=[os.path.join(set_aside, name) for name in _names_in(set_aside)],
        failures=[notice for notice in notices if notice.kind == "failed"],
        synced=synced,
    )


def _shadowed_scopes(library: Library) -> Iterator[Shadowed]:
    first: dict[str, str] = {}
    libraries = library.layout().libraries
    for scope, folder in libraries.items() if len(libraries) > 1 else ():
        for skill in library.views.active(scope):
            if (used := first.setdefault(skill.name, folder)) != folder:
                yield Shadowed(skill.name, os.path.join(used, skill.name), os.path.join(folder, skill.name))


def _shadowed_sources(
    library: Library, approved: list[SkillView], written: Container[str]
) -> Iterator[Shadowed]:
    """People's own folders that lose to an approved skill, or to one another, in a SkillManager."""
    first: dict[str, str] = {}
    keys = {skill.name: skill.key for skill in approved}
    for path in library.discovery.default_paths():
        if os.path.realpath(path) in written:
            continue
        for name, skill in library.discovery.look_in(path).items():
            used = (name in keys and library.folder_of(keys[name])) or first.setdefault(name, skill.folder)
            if os.path.realpath(used) != os.path.realpath(skill.folder):
                yield Shadowed(name, used, skill.folder)


def _hidden_in_claude_code(synced: list[Synced], personal: str) -> Iterator[Shadowed]:
    """It lets a personal skill win over a project's."""
    theirs = set(_names_in(personal)).difference(*(it.skills for it in synced if it.folder == personal))
    for target in synced:
        if target.folder.endswith(os.path.join(".claude", "skills")) and target.folder != personal:
            for name in sorted(theirs.intersection(target.skills)):
                yield Shadowed(name, os.path.join(personal, name), os.path.join(target.folder, name))


def _names_in(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
