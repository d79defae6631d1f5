"""The copies of a skill that a suspension or a purge does not reach."""

import os
from collections.abc import Iterable, Iterator, Set
from typing import Literal, NamedTuple

from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import counted
from skilltrail.domain.tree import find_document
from skilltrail.projections.folders.atomic import entries_of
from skilltrail.projections.folders.lock import has_lock
from skilltrail.service.audit.holders import Holder, holders
from skilltrail.service.delivery.publisher import repositories_holding
from skilltrail.service.delivery.syncing import pinned_here
from skilltrail.service.library import Library
from skilltrail.service.retired_copies import is_copy_of

CopyKind = Literal["pinned", "published", "offline", "folder"]
_UPDATE = "run `skilltrail sync --update` there, and commit"
_NEXT_CONTACT = "it drops it when Skilltrail next reaches the store from there"
_REMEDIES = {
    "manager": "it drops it before it next hands anything out, if it can reach the store",
    "home": _NEXT_CONTACT,
    "folder": _NEXT_CONTACT,
    "pinned": _UPDATE,
    "copy": "Skilltrail does not write it, so remove it there",
}
# The other kinds of holder drop the skill by themselves.
_NEEDS_A_PERSON: dict[str, CopyKind] = {"pinned": "pinned", "copy": "folder"}
_MOST_NAMED = 3


class Copy(NamedTuple):
    """A place where an agent may still find what was suspended or purged, and what to do about it."""

    kind: CopyKind
    place: str
    advice: str


def unreached_copies(library: Library, name: str) -> list[Copy]:
    """What this machine knows of them. Ask after suspending, when the live folders have lost theirs."""
    key = library.find(name).key
    published = repositories_holding(library, (), [key, *library.trail.earlier_names(key)])
    return [
        *_on_this_machine(library, key),
        *(Copy("published", it, "publish again, and have its clones pull") for it in published),
        *_reported(library, key),
    ]


def reported_copies_holding(library: Library, keys: Iterable[SkillKey], digests: Set[str]) -> Iterator[Copy]:
    """Other machines' pinned folders and copies that held one of these blobs when they last reported."""
    contents = library.contents()
    for it in (it for key in keys for it in holders(library, str(key), own_folders=False)):
        if it.kind in _NEEDS_A_PERSON and it.key and it.revision:
            held = library.trail.recorded_revision(it.key, it.revision)
            if held and held.digest and not digests.isdisjoint(contents.reachable([held.digest])):
                yield _copy_of(it)


def _reported(library: Library, key: SkillKey) -> Iterator[Copy]:
    """The managers, and other machines' folders, that still had the skill when they last reported."""
    try:
        found = holders(library, str(key), own_folders=False)
    except NO_ACCESS:
        yield Copy("offline", "other machines", f"ask again with `skilltrail holders {key.name}`")
        return
    lagging = sorted((it for it in found if it.lags), key=lambda it: it.kind not in _NEEDS_A_PERSON)
    others = sum(it.kind not in _NEEDS_A_PERSON for it in lagging)
    for it in lagging[:-others] if others > _MOST_NAMED else lagging:
        yield _copy_of(it)
    if others > _MOST_NAMED:
        advice = f"each drops it on its next contact; `skilltrail holders {key.name}` lists those left"
        yield Copy("offline", f"{counted(others, 'holder')} not heard from yet", advice)


def _copy_of(holder: Holder) -> Copy:
    return Copy(
        _NEEDS_A_PERSON.get(holder.kind, "offline"),
        f"{holder.place} of {holder.actor} on {holder.machine}",
        f"it had revision {holder.revision} at {holder.reported_at[:19]}Z; {_REMEDIES[holder.kind]}",
    )


def _on_this_machine(library: Library, key: SkillKey) -> Iterator[Copy]:
    folders = library.folders
    roots = [root for root in folders.manifest.roots_of(key.scope) if root.takes(*key) or has_lock(root.path)]
    for root in roots:
        if not folders.keeps(root) and (
            folders.manifest.placed(root, key.name) or folders.targets.is_pinned(root)
        ):
            yield Copy(
                "offline", root.folder(key.name), "it has moved or is gone; run `skilltrail sync` there"
            )
    # A harness reads these whoever wrote them, so a namesake there would take the skill's place.
    parents = [*pinned_here(library), *(default.path for default in library.layout().defaults)]
    parents += (it.path for it in library.reporter.folders.released() if key.scope in it.scopes)
    parents = [it for it in parents if not library.workspace.is_write_path(it)]
    places = [*(root.folder(key.name) for root in roots), *(os.path.join(it, key.name) for it in parents)]
    for earlier in library.trail.earlier_names(key):
        under_it = (os.path.join(it, earlier.name) for it in (*(root.path for root in roots), *parents))
        places += (it for it in under_it if is_copy_of(library.views, library.layout(), earlier, it))
    for folder in dict.fromkeys(map(os.path.realpath, places)):
        if not find_document(entries_of(folder)):
            continue
        if has_lock(os.path.dirname(folder)):
            yield Copy("pinned", folder, _UPDATE)
        else:
            yield Copy("folder", folder, "Skilltrail does not remove it, and a harness may read it")
