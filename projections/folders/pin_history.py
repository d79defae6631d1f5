"""What the history says of a lock and its pins."""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress

from skilltrail.domain.errors import NotFoundError
from skilltrail.domain.scopes import SkillKey
from skilltrail.lazy import orjson
from skilltrail.projections.entries import HistoryEntry
from skilltrail.projections.folders.lock import Difference, Lock, Pin, sound_lock
from skilltrail.projections.rolled_back import is_rolled_back
from skilltrail.projections.served import ServedSkills
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views


def history_id(views: Views) -> str:
    """What names a history in all its copies: the start of its first hash. Empty while there is none."""
    state = views.database.value("SELECT CAST(state AS BLOB) FROM events ORDER BY rowid LIMIT 1")
    return str(orjson.loads(state)["hash"][:16]) if state else ""


def own_lock(views: Views, folder: str) -> Lock | None:
    """A folder's lock, if that is sound and this history made it. The history then answers for its copies."""
    lock = sound_lock(folder)
    return lock if lock and lock.history == history_id(views) else None


def landed_revision(views: Views, key: SkillKey, revision: int) -> HistoryEntry | None:
    """The entry that made a revision live. None unless it is of the skill that had this name last."""
    with suppress(NotFoundError):
        if (entry := views.audit.revision_entry(key, revision)).name == key.name:
            entry = entry._replace(scope=key.scope)  # The skill may have moved since.
            return None if is_name_reused(views, entry) else entry
    return None


def is_name_reused(views: Views, entry: HistoryEntry) -> bool:
    """Whether a revision's name has had a fresh start since: a skill was created, imported or moved there."""
    skill = views.skills.get(entry.key)
    if skill and skill.revision == entry.revision:
        return False
    return views.audit.is_name_reused(entry)


def recorded_entry(views: Views, pin: Pin) -> HistoryEntry | None:
    """The entry that a pin was made from, whichever skill has its name now."""
    entry = entry_of(views, pin) or views.audit.recorded_revision(pin.key, pin.revision)
    return entry if entry and entry.digest == pin.digest else None


def entry_of(views: Views, pin: Pin) -> HistoryEntry | None:
    """The entry that bears a pin out, if the history has one."""
    entry = landed_revision(views, pin.key, pin.revision)
    return entry if entry and entry.digest == pin.digest else None


def pinned_skill(views: Views, key: SkillKey, revision: int) -> SkillView | None:
    """A served skill as it was at a revision, unless that never was live or is erased."""
    if not (skill := ServedSkills(views.skills).get(key)):
        return None
    if skill.revision == revision:
        return skill
    if not (entry := landed_revision(views, key, revision)):
        return None
    then = views.skills.described(
        SkillView(*key, "active", revision, str(entry.digest), position=entry.position)
    )
    return then if then.document else None


def erased_blobs(views: Views) -> set[str]:
    """What was erased, and not stored again since."""
    return {digest for digest in views.erasures.all() if not views.has_blob(digest)}


def objection_to(views: Views, pin: Pin, erased: Set[str]) -> str | None:
    """Why the history does not stand behind a pin."""
    entry, skill = entry_of(views, pin), views.skills.get(pin.key)
    if not entry and recorded_entry(views, pin):
        return f"is pinned at revision {pin.revision}, which is of an earlier skill of that name"
    if not (entry and skill):
        return f"is pinned at revision {pin.revision}, which the store does not know as approved"
    if skill.status == "moved" and (key := views.audit.moved_to(pin.key)):
        return f"is moved to '{key}'"
    if skill.status != "active":
        return f"is {skill.status}"
    if skill.suspended:
        return "is suspended"
    if not erased.isdisjoint((pin.digest, *(it.digest for it in pin.files.values()))):
        return f"is pinned at revision {pin.revision}, which was purged"
    if skill.tree != pin.digest and is_rolled_back(views.audit, pin.key, entry):
        return f"is pinned at revision {pin.revision}, which was rolled back"
    if entry.approved_by != pin.approved_by:
        return "has other approvers in the lock than in the history"
    return None


def objections(views: Views, pins: Iterable[Pin]) -> Iterator[Difference]:
    """Those of the pins that the history does not stand behind."""
    erased = erased_blobs(views)
    for pin in pins:
        if problem := objection_to(views, pin, erased):
            yield Difference(pin.key.name, pin.key.name, problem)
