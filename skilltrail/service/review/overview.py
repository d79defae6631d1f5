"""How things stand: what waits for a person, and where the store and the folders are."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skilltrail.domain.actors import DISK
from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.notices import Notice
from skilltrail.projections.folders.staging import SET_ASIDE
from skilltrail.service.delivery.syncing import Synced, describe
from skilltrail.service.discovery import Discovery
from skilltrail.service.library import Library
from skilltrail.service.previews import PendingProposal, pending
from skilltrail.service.serving.catalog import Catalog
from skilltrail.service.serving.report import Shadowed, shadowed


class Unreviewed(NamedTuple):
    """A skill on the disk that the history does not know."""

    name: str
    folder: str


class Overview(NamedTuple):
    """What `skilltrail status` shows."""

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
    # Skills that git tracks, and people-only skills that a synced folder must not hold.
    tracked: list[Notice]
    left_out: list[Notice]
    synced: list[Synced]
    # By agent, the uses that have not reached a shared store.
    waiting_uses: dict[str, int]

    @property
    def stale(self) -> list[PendingProposal]:
        return [proposal for proposal in self.pending if proposal.stale]

    @property
    def edited(self) -> list[PendingProposal]:
        return [
            proposal for proposal in self.pending if proposal.actor == DISK and proposal.action != "import"
        ]


def overview(library: Library) -> Overview:
    """How things stand, after saving what was edited on disk."""
    notices = library.check_folders()
    layout = library.layout()
    synced = [describe(library, root, notices) for root in library.folders.targets.roots()]
    of_pinned = (it for target in synced if target.pinned for it in target.notices if it not in notices)
    written = (*layout.libraries.values(), *(target.folder for target in synced))
    apart = library.acting_as(library.actor)
    apart.discovery = library.discovery.another(enabled=library.discovery.enabled)
    apart.discovery.gated = False  # What is not served must be listed too.
    apart.discovery.scan()
    set_aside = os.path.join(library.workspace.home, SET_ASIDE)
    return Overview(
        home=library.workspace.home,
        write_folder=layout.libraries[layout.write_scope],
        write_approval=library.write_approval,
        approved=library.views.skills.count_active(library.scopes()),
        archived=len(library.archived()),
        pending=pending(library),
        shadowed=_shadowed(apart, synced),
        unreviewed=list(dict.fromkeys((*_unreviewed(apart.discovery, written), *_edited_pins(synced)))),
        set_aside=[os.path.join(set_aside, name) for name in sorted(entries_of(set_aside))],
        failures=[it for it in (*notices, *of_pinned) if it.kind in ("failed", "lock")],
        tracked=[notice for notice in notices if notice.kind == "tracked"],
        left_out=[notice for target in synced for notice in target.notices if notice.kind == "left_out"],
        synced=synced,
        waiting_uses=library.store.usage.waiting(),
    )


def _unreviewed(discovery: Discovery, folders: Iterable[str]) -> Iterator[Unreviewed]:
    scanned = {folder.path: folder.skills for folder in discovery.defaults()}
    for folder in folders:
        skills = scanned[folder] if folder in scanned else discovery.look_in(folder)
        yield from (Unreviewed(name, skill.folder) for name, skill in skills.items())


def _edited_pins(synced: list[Synced]) -> Iterator[Unreviewed]:
    notices = (notice for target in synced for notice in target.notices)
    return (Unreviewed(notice.name, notice.folder) for notice in notices if notice.kind == "unreviewed")


def _shadowed(library: Library, synced: list[Synced]) -> list[Shadowed]:
    """In a synced folder the harness decides which skill is used. Elsewhere a SkillManager does."""
    occupied = (notice for target in synced for notice in target.notices if notice.kind == "occupied")
    for_harnesses = [Shadowed(notice.name, "the approved skill", notice.folder) for notice in occupied]
    if len(library.scopes()) == 1 and not any(folder.skills for folder in library.discovery.defaults()):
        return for_harnesses  # A clash takes two places.
    winners = {it.by for it in for_harnesses}
    return [*for_harnesses, *(it for it in shadowed(Catalog(library)) if it.path not in winners)]
