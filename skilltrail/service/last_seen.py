"""What each actor was last handed or shown, and tying their next command to that."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar, cast

from skilltrail.deferred import commands
from skilltrail.domain.actors import Actor
from skilltrail.domain.contents import Contents
from skilltrail.domain.errors import NO_ACCESS, ErasedError, SkillError, StaleError
from skilltrail.domain.results import Outcome
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, document_path, is_document
from skilltrail.projections.audit import AuditTrail, HistoryEntry, Selection
from skilltrail.projections.database import Database, hurrying
from skilltrail.projections.queue import find_proposal
from skilltrail.projections.views import PendingView
from skilltrail.service.ports import Store
from skilltrail.service.previews import PendingProposal

if TYPE_CHECKING:
    from skilltrail.domain.commands import AnyCommand

C = TypeVar("C", bound="AnyCommand")
_TABLE = """CREATE TABLE IF NOT EXISTS last_seen (actor TEXT, subject TEXT, version TEXT,
    PRIMARY KEY (actor, subject)) WITHOUT ROWID"""


class LastSeen:
    """What each actor last saw of each file and proposal.

    It is kept on this machine, so that it lasts from one command to the next. What this process saw comes
    first, since several sessions of an agent share one name.
    """

    def __init__(self, store: Store, owner: Actor) -> None:
        self._store = store
        self._owner = owner.name
        self._session: dict[tuple[str, str], str] = {}
        self._own_changes: set[object] = set()

    def note_files(self, actor: Actor, key: SkillKey, paths: Iterable[str], digest: str) -> None:
        """`digest` is that of the tree that the files are from or, for a source skill's file, its own."""
        self._note(actor, {_subject(key, path): digest for path in paths})

    def note_proposal(self, actor: Actor, proposal: PendingProposal) -> None:
        shown = f"{proposal.id} {proposal.version} {proposal.digest}"
        self._note(actor, {proposal.id: shown, f"@{proposal.name}": shown})

    def note_change(self, outcome: Outcome) -> None:
        if outcome.status != "unchanged":
            self._own_changes.add(outcome.id or (outcome.key, outcome.revision))

    def bind(self, actor: Actor, command: C) -> C:
        """The command, stating what its actor had seen, unless it says so itself."""
        fields: dict[str, object] = {}
        if isinstance(command, commands.FileCommand) and command.base is None:
            fields["base"] = self._base(actor, command.key, getattr(command, "file_path", DOCUMENT))
        elif isinstance(command, commands.ReviewCommand) and command.shown is None:
            with suppress(SkillError):  # The command's handler says what is wrong with its id.
                view = find_proposal(self._store.views, self._trail, command.id)
                fields = {"id": view.id, "shown": self._shown(actor, view, command.id, command.expect)}
        return cast("C", command.model_copy(update=fields))

    def _shown(self, actor: Actor, view: PendingView, called: str, expect: str | None) -> str | None:
        if shown := self._last(actor.name, view.id):
            _, version, digest = shown.split()
            if expect not in (None, digest):
                return None
        else:
            version = None
        if called == view.id or expect or view.actor == actor.name:
            return version
        # A name means the proposal that the person last read under it, until they have decided that one.
        other = (self._last(actor.name, f"@{view.name}") or view.id).split()[0]
        if other != view.id and not self._has_decided(actor, other):
            return other
        before = Selection(name=view.name, scope=view.scope, before=view.position)
        previous = self._trail.entries(before, limit=1, newest_first=True)
        return version or next((entry.id for entry in previous if entry.event == "superseded"), None)

    def _has_decided(self, actor: Actor, proposal_id: str) -> bool:
        entries = self._trail.entries(Selection(id=proposal_id, actor=actor.name))
        return any(entry.event in ("approved", "rejected") for entry in entries)

    def _base(self, actor: Actor, key: SkillKey, path: str) -> int | None:
        """The revision that the actor was last handed, moved past the changes that they have made since."""
        subjects = [_subject(key, path), *([] if key.is_source else [_subject(key, DOCUMENT)])]
        # A manager hands out text in its owner's name, also when its tools then act for an agent.
        asked = [(name, subject) for subject in subjects for name in (actor.name, self._owner)]
        in_session = next(filter(None, map(self._session.get, asked)), None)
        seen = in_session or next(filter(None, (self._last(actor.name, it) for it in subjects)), None)
        skill = self._store.views.skill(key)
        if not skill or skill.status != "active" or not (seen or actor.is_agent):
            return None
        if seen == skill.tree:
            return skill.revision

        def is_own(entry: HistoryEntry) -> bool:
            if entry.actor != actor.name or entry.edited_by or entry.action in ("rollback", "import"):
                return False
            return not in_session or (entry.id or (key, entry.revision)) in self._own_changes

        later: list[HistoryEntry] = []
        for entry in reversed(self._trail.revisions(key)):
            # An agent that was handed nothing knows the skill as it last wrote it.
            wrote = entry.actor == actor.name and entry.action in ("create", "edit")
            if self._has(entry, path, seen) if seen else wrote:
                return max(it.revision or 0 for it in (entry, *takewhile(is_own, reversed(later))))
            later.append(entry)
        if seen and key.is_source:
            raise StaleError(f"{path} of '{key.name}' has changed since you read it; read it again first.")
        return None

    def _has(self, revision: HistoryEntry, path: str, digest: str) -> bool:
        if not revision.key.is_source:
            return revision.digest == digest
        with suppress(ErasedError):
            tree = Contents(self._store.views.blob).tree(revision.digest)
            entry = tree.get(document_path(tree) if is_document(path) else path.removeprefix("./"))
            return entry is not None and entry.digest == digest
        return False

    @property
    def _trail(self) -> AuditTrail:
        return AuditTrail(self._store.views.database, self._store.views.blob)

    def _note(self, actor: Actor, seen: dict[str, str]) -> None:
        news = {
            (actor.name, it): now for it, now in seen.items() if self._session.get((actor.name, it)) != now
        }
        self._session |= news
        # Like a use, this must not stop a reader whose home cannot be written.
        if news:
            with suppress(*NO_ACCESS), hurrying(), (database := self._database()).write(durable=False):
                database.run(_TABLE)
                database.run_many("REPLACE INTO last_seen VALUES (?,?,?)", [(*k, v) for k, v in news.items()])

    def _last(self, actor: str, subject: str) -> str | None:
        if (actor, subject) in self._session:
            return self._session[actor, subject]
        with suppress(*NO_ACCESS):
            database = self._database()
            if database.value("SELECT 1 FROM sqlite_master WHERE name = 'last_seen'"):
                query = "SELECT version FROM last_seen WHERE actor = ? AND subject = ?"
                return str(database.value(query, (actor, subject)) or "") or None
        return None

    def _database(self) -> Database:
        return self._store.usage.database


def _subject(key: SkillKey, path: str) -> str:
    path = path.removeprefix("./")
    return f"{key}/{DOCUMENT if is_document(path) else path}"
