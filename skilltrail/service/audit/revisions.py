"""Naming revisions, and what changed between them."""

from __future__ import annotations

from itertools import chain
from typing import NamedTuple

from skilltrail.domain.contents import ERASED, Contents
from skilltrail.domain.errors import ConflictError, ErasedError, InvalidInputError, NotFoundError
from skilltrail.domain.event_types import EVENT_TYPES, LANDING, OFFERING, POINTING, REVISING, TAKING_EFFECT
from skilltrail.domain.results import REMOVALS
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.diff import unified
from skilltrail.domain.tree import DOCUMENT, File, changed_paths, existing_path
from skilltrail.projections.audit import AuditTrail
from skilltrail.projections.entries import WITHHELD, HistoryEntry, Selection
from skilltrail.projections.skills import SkillView
from skilltrail.service.disclosure import is_outside_channel, may_see_proposal, may_see_tree
from skilltrail.service.library import Library


class Reference(NamedTuple):
    """`NAME`, or `NAME@REV` where REV is a revision's number or the start of its digest."""

    name: str
    revision: str | None = None

    @classmethod
    def parse(cls, text: str) -> Reference:
        """Splits a reference as someone typed it."""
        # An agent's scope can hold an @ too, and a skill's name cannot.
        scope, slash, rest = text.rpartition("/")
        name, at, revision = rest.partition("@")
        return cls(scope + slash + name, revision.strip().lower() if at else None)


class RevisionDiff(NamedTuple):
    """The entries that made two revisions, and the unified diff between them."""

    before: HistoryEntry
    after: HistoryEntry
    text: str


def key_of(library: Library, name: str) -> SkillKey:
    """The skill that a name means here or, for a person, the only one of that name anywhere."""
    try:
        return library.find(name).key
    except NotFoundError:
        elsewhere = [] if library.actor.is_agent else library.views.skills.named(name)
        if len(elsewhere) > 1:
            keys = ", ".join(str(skill.key) for skill in elsewhere[:5])
            raise ConflictError(f"Several scopes have a '{name}'; name one of {keys}.") from None
        if elsewhere:
            return elsewhere[0].key
        raise


def resolve(library: Library, reference: Reference) -> HistoryEntry:
    """The entry that made the revision, or else the one that is served. It names author and approvers."""
    key, trail, wanted = key_of(library, reference.name), library.trail, reference.revision
    skill = library.views.skills.get(key) or SkillView(*key)
    library.check_not_suspended(skill)
    if wanted is None:
        library.check_not_moved(skill)
        skill = library.in_channel(skill, by_name="/" not in reference.name)
        return trail.revision_entry(skill.key, skill.revision)
    library.check_may_choose(key, entry := _named_revision(trail, key, wanted))
    return entry


def _named_revision(trail: AuditTrail, key: SkillKey, wanted: str) -> HistoryEntry:
    if wanted.isdecimal() and len(wanted) < 8:
        return trail.revision_entry(key, int(wanted))
    if len(wanted) < 8:
        raise InvalidInputError(f"Write a revision as {key.name}@3, or with 8 or more digits of its digest.")
    under_its_name = (it for it in trail.stream(Selection(key.name, key.scope)) if it.event in LANDING)
    for entry in chain(reversed(trail.revisions(key)), under_its_name):
        if str(entry.digest).startswith(wanted):
            return entry
    raise NotFoundError(
        f"'{key.name}' has no revision {wanted[:64]}; `skilltrail log {key.name}` lists them."
    )


def file_of(library: Library, entry: HistoryEntry, path: str = DOCUMENT) -> tuple[str, File]:
    """One file of a revision, with its path as the tree spells it."""
    contents = library.contents()
    path = existing_path(contents.tree(entry.digest), path, f"{entry.name}@{entry.revision}")
    return path, contents.files(entry.digest, [path])[path]


def diff_revisions(library: Library, old: str, new: str | None) -> RevisionDiff:
    """Compares two references. The second defaults to the latest, and can be just `@REV`."""
    first = Reference.parse(old)
    second = Reference.parse(new or first.name)
    before, after = resolve(library, first), resolve(library, second._replace(name=second.name or first.name))
    return RevisionDiff(before, after, _diff_trees(library.contents(), before.digest, after.digest))


def _diff_trees(contents: Contents, before: str | None, after: str | None) -> str:
    """A unified diff of two trees. A file that was erased on either side is named, and not compared."""
    old, new = contents.tree(before), contents.tree(after)
    parts = []
    for path in changed_paths(old, new):
        try:
            parts.append(unified(contents.files(before, [path]), contents.files(after, [path])))
        except ErasedError:
            parts.append(f"{path}: {ERASED}\n")
    return "".join(parts)


def diff_of(library: Library, entry: HistoryEntry) -> str | None:
    """What a change did, or what a proposal asked for. None for an event that has no content."""
    if entry.digest is None or entry.event not in (*OFFERING, *TAKING_EFFECT, *REVISING):
        return None
    is_open = entry.event in TAKING_EFFECT or may_see_proposal(
        library.actor, library.store.views, str(entry.id)
    )
    if not is_open or library.is_withheld(entry.key) or (entry.commit and library.actor.is_agent):
        return f"{WITHHELD}\n"
    trees = trees_of(library, entry)
    if any(is_outside_channel(library.actor, library.store.views.audit, entry.key, it) for it in trees):
        return f"{WITHHELD}\n"
    try:
        return _diff_trees(library.contents(), *trees)
    except ErasedError:
        return f"{ERASED}\n"


def trees_of(library: Library, entry: HistoryEntry) -> tuple[str | None, str | None]:
    """The trees before and after a change that landed, or a proposal's own base and tree."""
    if entry.action in REMOVALS:
        return entry.digest, None
    if entry.event in POINTING:
        served = library.trail.recorded_revision(entry.key, entry.detail("previous", 0))
        return served and served.digest, entry.digest
    if entry.event in LANDING:
        origin = entry.detail("origin")
        prior = library.trail.as_of(entry.position - 1).landed(
            SkillKey.parse(origin) if origin else entry.key
        )
        was_there = prior and (origin or EVENT_TYPES[prior.event].status == "active")
        return prior.digest if prior and was_there else None, entry.digest
    base = None if entry.action == "restore" else entry.detail("base")
    return base if may_see_tree(library.actor, library.trail, entry.key, base) else None, entry.digest
