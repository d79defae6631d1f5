"""What each actor was last handed or shown."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from skilltrail.domain.actors import Actor
from skilltrail.domain.errors import NO_ACCESS
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.tree import DOCUMENT, digest_of, is_document
from skilltrail.projections.database import has_table, short_lock_timeout
from skilltrail.projections.usage import UsageLog

if TYPE_CHECKING:
    from skilltrail.domain.results import Outcome
    from skilltrail.projections.entries import HistoryEntry

_TABLE = """CREATE TABLE IF NOT EXISTS last_seen (actor TEXT, subject TEXT, version TEXT,
    PRIMARY KEY (actor, subject)) WITHOUT ROWID"""
# The subject whose version is the position up to which an actor has heard of their proposals.
_FEEDBACK = "feedback"


class ReadFile(NamedTuple):
    """The version of a file that an actor was handed."""

    # Of the tree that it was from or, for a source skill, its own.
    digest: str
    # Whether this process handed it out, rather than an earlier one.
    in_session: bool


class ShownProposal(NamedTuple):
    """A proposal as an actor was shown it."""

    id: str
    version: str
    digest: str


class LastSeen:
    """What each actor last saw of each file and proposal.

    It is kept on this machine, beside the usage log, so that it lasts from one command to the next. What this
    process saw comes first, since several sessions of an agent share one name.
    """

    def __init__(self, usage: UsageLog, owner: Actor) -> None:
        self._usage = usage
        self._owner = owner.name
        self._session: dict[tuple[str, str], str] = {}
        self._own_changes: set[object] = set()
        self._located: dict[str, int] = {}

    def note_files(self, actor: Actor, key: SkillKey, paths: Iterable[str], digest: str) -> None:
        """The actor was handed these files. `digest` is as in `ReadFile`."""
        self._note(actor, {_subject(key, path): digest for path in paths})

    def note_proposal(self, actor: Actor, name: str, shown: ShownProposal) -> None:
        """The actor was shown a proposal for the skill of this name."""
        seen = dict.fromkeys((shown.id, f"@{name}"), " ".join(shown))
        if (last := self.proposal(actor, shown.id)) and last.version != shown.version:
            seen[f"{shown.id}^"] = " ".join(last)
        self._note(actor, seen)

    def note_locations(self, actor: Actor, position: int) -> None:
        """From this position of the history on, the actor can read the skills' files without asking."""
        self._located.setdefault(actor.name, position)

    def located_at(self, actor: Actor) -> int | None:
        """That position, in this process."""
        return self._located.get(actor.name, self._located.get(self._owner))

    def note_change(self, outcome: Outcome) -> None:
        """This process made a change."""
        if outcome.status != "unchanged":
            self._own_changes.add(outcome.id or (outcome.key, outcome.revision))

    def file(self, actor: Actor, key: SkillKey, path: str) -> ReadFile | None:
        """A file that was not read counts as seen in the revision whose SKILL.md was."""
        subjects = [_subject(key, it) for it in ([path] if key.is_source else [path, DOCUMENT])]
        # A manager hands out text in its owner's name, also when its tools then act for an agent.
        asked = ((name, subject) for subject in subjects for name in (actor.name, self._owner))
        if digest := next(filter(None, map(self._session.get, asked)), None):
            return ReadFile(digest, in_session=True)
        stored = filter(None, (self._last(actor, subject) for subject in subjects))
        return next((ReadFile(digest, in_session=False) for digest in stored), None)

    def proposal(self, actor: Actor, proposal_id: str) -> ShownProposal | None:
        """The proposal as the actor last saw it."""
        shown = self._last(actor, proposal_id)
        return ShownProposal(*shown.split()) if shown else None

    def earlier_versions(self, actor: Actor, proposal_id: str) -> list[str]:
        """The last two versions of its content that the actor saw, so that looking again forgets nothing."""
        seen = (self.proposal(actor, subject) for subject in (proposal_id, f"{proposal_id}^"))
        return [shown.version.partition(".")[0] for shown in seen if shown]

    def proposal_of_skill(self, actor: Actor, name: str) -> ShownProposal | None:
        """The last proposal that the actor saw for a skill of this name."""
        return self.proposal(actor, f"@{name}")

    def made(self, revision: HistoryEntry) -> bool:
        """Whether the revision came of a change by this process."""
        return (revision.id or (revision.key, revision.revision)) in self._own_changes

    def advance_feedback(self, actor: Actor, position: int) -> int:
        """The actor is being told of the history up to here. Returns how far they had been told before.

        Of several processes that ask at once, one gets the earlier position.
        """
        if self._stored(actor, _FEEDBACK) == str(position):
            return position
        with short_lock_timeout(), (database := self._usage.database).write(durable=False):
            told = int(self._stored(actor, _FEEDBACK) or 0)
            database.run(_TABLE)
            database.run(
                "REPLACE INTO last_seen VALUES (?,?,?)", (actor.name, _FEEDBACK, str(max(told, position)))
            )
        return told

    def rewind_feedback(self, actor: Actor, position: int) -> None:
        """What came after this position did not reach the actor after all."""
        query = """UPDATE last_seen SET version = min(CAST(version AS INTEGER), ?)
            WHERE actor = ? AND subject = ?"""
        with suppress(*NO_ACCESS), (database := self._usage.database).write(durable=False):
            database.run(query, (position, actor.name, _FEEDBACK))

    def _note(self, actor: Actor, seen: dict[str, str]) -> None:
        news = {
            (actor.name, it): now for it, now in seen.items() if self._session.get((actor.name, it)) != now
        }
        if not news:
            return
        self._session |= news
        # Like a use, this must not stop a reader whose home cannot be written.
        with (
            suppress(*NO_ACCESS),
            short_lock_timeout(),
            (database := self._usage.database).write(durable=False),
        ):
            database.run(_TABLE)
            database.run_many(
                "REPLACE INTO last_seen VALUES (?,?,?)", [(*key, it) for key, it in news.items()]
            )

    def _last(self, actor: Actor, subject: str) -> str | None:
        with suppress(*NO_ACCESS):
            return self._session.get((actor.name, subject)) or self._stored(actor, subject)
        return None

    def _stored(self, actor: Actor, subject: str) -> str | None:
        database = self._usage.database
        query = "SELECT version FROM last_seen WHERE actor = ? AND subject = ?"
        return database.value(query, (actor.name, subject)) if has_table(database, "last_seen") else None


def _subject(key: SkillKey, path: str) -> str:
    """A path stands as its digest, since no purge reaches this table."""
    path = path.removeprefix("./")
    return f"{key}/{DOCUMENT if is_document(path) else digest_of(path.encode(errors='surrogatepass'))}"
