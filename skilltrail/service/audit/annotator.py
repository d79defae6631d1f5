"""What an entry leaves unsaid, and other parts of the history tell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import orjson

from skilltrail.domain.errors import SkillError
from skilltrail.domain.event_types import CLOSING, TAKING_EFFECT
from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.blob_references import BlobReferences
from skilltrail.projections.entries import HistoryEntry, Selection
from skilltrail.service.audit.provenance import TokenHistory, TokenOrigin
from skilltrail.service.library import Library
from skilltrail.service.review import threads

# "voided": the content changed after it, or its reviewer decided anew. "closed": the proposal never landed.
ApprovalFate = Literal["landed", "waiting", "voided", "closed"]
_THREADS_KEPT = 256
_SETTINGS = {
    "self_approval": "Approving one's own text",
    "locked": "Locked against agents",
    "approvals": "Approvals needed",
    "owners": "Owners",
    "checks": "Required checks",
}


class Approval(NamedTuple):
    """One person's approval, and what became of it."""

    entry: HistoryEntry
    fate: ApprovalFate

    @property
    def evidence(self) -> dict[str, str]:
        """By check, the verdict that counted when it was given."""
        return dict(self.entry.detail("evidence", {}))


class SkillPurge(NamedTuple):
    """A purge, as it touched one skill."""

    entry: HistoryEntry
    # Those that lost a file. Empty if only proposals and reasons were erased.
    revisions: list[int]


class Annotator:
    """Answers for the entries of one list. It keeps what it has looked up, so it misses later events."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._trail = library.trail.as_found()
        self._thread = lru_cache(_THREADS_KEPT)(lambda id_: self._trail.entries(Selection(id=id_)))
        self._last_move = cache(self._trail.last_move)
        self._tokens = TokenHistory(library)

    def issuer(self, entry: HistoryEntry) -> str | None:
        """Who issued the token that an entry names."""
        return self._tokens.issuer(entry.token) if entry.token else None

    def provenance(self, entry: HistoryEntry) -> TokenOrigin:
        """Where an entry's token came from and, for an approval, whether that may be one person twice."""
        if entry.event == "approved" and entry.token:
            return self._tokens.provenance(entry, self._thread(entry.id))
        return TokenOrigin(tuple(filter(None, [self.issuer(entry)])))

    def approval(self, entry: HistoryEntry) -> Approval | None:
        """For an `approved` entry of this history."""
        if entry.event != "approved" or entry.imported:
            return None
        return Approval(entry, self._fate(entry))

    def approvals(self, change: HistoryEntry) -> list[Approval]:
        """Those with which a change landed."""
        found = map(self.approval, self._thread(change.id) if change.id else ())
        return [it for it in found if it and it.fate == "landed"]

    def key_now(self, entry: HistoryEntry) -> SkillKey | None:
        """The name under which an entry's revision is found today. None if another skill has its number."""
        if not (move := self._last_move(entry.key)) or move.position <= entry.position:
            return self._trail.moved_to(entry.key) if entry.event == "moved_away" else entry.key
        arrival = self._trail.last_arrival(entry)
        return arrival.key if arrival != entry and self._last_move(arrival.key) == arrival else None

    def policy_changes(self, entry: HistoryEntry) -> list[str]:
        """What a `policy_set` entry changed, a sentence for each setting."""
        before = self._trail.last(Selection(event="policy_set", before=entry.position))
        try:
            old, new = (dict(_settings(it)) for it in (before, entry))
        except orjson.JSONDecodeError:
            return ["This policy, or the one before it, can no longer be read."]
        changed = (name for name in {**old, **new} if old.get(name) != new.get(name))
        return [f"{name}: {new.get(name, 'default')} (was {old.get(name, 'default')})" for name in changed]

    def purged_skills(self, entry: HistoryEntry) -> list[SkillKey]:
        """The skills that had any of what a `purged` entry erased."""
        store, erased = self._library.store, self.erased_by(entry)
        keys = self._trail.keys_naming(erased)
        # That view needs to write. Without it, the skills that lost only a file are not named.
        with suppress(SkillError):
            keys.update(
                map(SkillKey.parse, BlobReferences(store.views, store.event_store).skills_naming(erased))
            )
        return sorted(key for key in keys if key.name)

    def erased_by(self, entry: HistoryEntry) -> set[str]:
        """The digests of the blobs that an entry erased."""
        query = "SELECT CAST(state AS BLOB) FROM events WHERE rowid = ?"
        with suppress(orjson.JSONDecodeError, KeyError, TypeError):  # Verifying reports such an event.
            state = self._library.store.views.database.value(query, (entry.position,))
            return set(orjson.loads(state)["event"]["erased"])
        return set()

    def purges(self, key: SkillKey) -> list[SkillPurge]:
        """Those that touched a skill, oldest first."""
        if not self._purges:
            return []
        contents, names = self._library.contents(), {key, *self._trail.earlier_names(key)}
        held = [(it, contents.reachable([str(it.digest)])) for it in self._trail.revisions(key)]
        found = []
        for purge in self._purges:
            erased = self.erased_by(purge)
            lost = {it.revision or 0 for it, blobs in held if it.position < purge.position and blobs & erased}
            if lost or not names.isdisjoint(self._trail.as_of(purge.position).keys_naming(erased)):
                found.append(SkillPurge(purge, sorted(lost)))
        return found

    @cached_property
    def _purges(self) -> list[HistoryEntry]:
        return self._trail.entries(Selection(event="purged"))

    def _fate(self, approval: HistoryEntry) -> ApprovalFate:
        for it in self._thread(approval.id):
            if it.position <= approval.position:
                continue
            is_own = it.actor == approval.actor
            if it.event == "revised" or (is_own and it.event in ("approved", "changes_requested")):
                return "voided"
            if it.event in TAKING_EFFECT:
                return "landed" if approval.actor in it.approved_by else "voided"
            if it.event in CLOSING:
                return "closed"
        with suppress(SkillError):  # Only those who may read the proposal learn that.
            if approval.actor in threads.state_of(self._library, str(approval.id)).voided:
                return "voided"
        return "waiting"


def _settings(entry: HistoryEntry | None) -> Iterator[tuple[str, str]]:
    """Each setting that a policy states, in words."""
    policy: Mapping[str, Any] = orjson.loads(str(entry.detail("value"))) if entry else {}
    for field, value in policy.items():
        title = _SETTINGS.get(field, field)
        if isinstance(value, bool):
            yield title, "allowed" if value else "refused"
        elif isinstance(value, list):
            yield from ((f"{title} for {pattern}", "yes") for pattern in value)
        elif isinstance(value, dict):
            for pattern, it in value.items():
                yield f"{title} for {pattern}", ", ".join(it) if isinstance(it, list) else str(it)
