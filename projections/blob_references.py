"""The view of which skills name each blob, which says what may be erased."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Protocol

from skilltrail.domain.scopes import SkillKey
from skilltrail.projections.views import Views

if TYPE_CHECKING:
    from skilltrail.domain.records import Record

# Digests land all over the index, so a step rewrites most of it, however few events it takes in.
_STEP = 60_000


class History(Protocol):
    """The event store, as far as this view needs it."""

    def records(self, after: int) -> Iterable[Record]: ...


class BlobReferences:
    """Which skills name each blob.

    Commits and replays never touch this view. Asking brings it up to date, so the answer costs what the
    skill holds plus the events since it was last asked.
    """

    def __init__(self, views: Views, history: History) -> None:
        self._views = views
        self._database = views.database
        self._history = history

    def catch_up(self) -> None:
        """Takes in the new events, in steps. Outside a transaction, others can write between them."""
        while self._take_step(after=self._position()):
            pass

    def content_of(self, key: SkillKey) -> set[str]:
        """A skill's trees and files, less those that anything else in the history names."""
        return self._only_of(key, is_text=False)

    def texts_of(self, key: SkillKey) -> set[str]:
        """Its reasons, sources and candidates, on the same terms."""
        return self._only_of(key, is_text=True)

    def skills_naming(self, digests: Iterable[str]) -> set[str]:
        """Each as `SCOPE/NAME`."""
        query = "SELECT skill FROM holders WHERE digest = ?"
        self.catch_up()
        return {skill for digest in digests for (skill,) in self._database.rows(query, (digest,))}

    def _only_of(self, key: SkillKey, *, is_text: bool) -> set[str]:
        query = """SELECT digest FROM holders AS own WHERE skill = ? AND is_text = ? AND NOT EXISTS (
            SELECT 1 FROM holders WHERE digest = own.digest
            AND (skill != own.skill OR is_text > own.is_text))"""
        self.catch_up()
        return {digest for (digest,) in self._database.rows(query, (str(key), is_text))}

    def _position(self) -> int:
        return self._database.value("SELECT position FROM holders_position") or 0

    def _take_step(self, after: int) -> bool:
        """False if there was nothing to take in."""
        trees: defaultdict[str, set[str]] = defaultdict(set)
        texts: defaultdict[str, set[str]] = defaultdict(set)
        statements: list[tuple[str, tuple[str, ...]]] = []
        count = 0
        for record in islice(self._history.records(after), _STEP):
            skill, count = str(record.key), count + 1
            trees[skill].update(record.trees())
            texts[skill].update(record.texts())
            if record.event.type == "deleted":
                # A deleted skill keeps nothing from being erased with the last one that shares it.
                trees[skill].clear()
                statements.append(("DELETE FROM holders WHERE skill = ? AND is_text = 0", (skill,)))
            elif record.event.type == "moved":
                # Its past goes with it, or erasing it under the new name would spare what the old one had.
                origin = record.event.origin
                trees[skill] |= trees.pop(origin, set())
                texts[skill] |= texts.pop(origin, set())
                statements.append(
                    ("UPDATE OR REPLACE holders SET skill = ? WHERE skill = ?", (skill, origin))
                )
        if not count:
            return False
        rows = [
            (skill, digest, is_text)
            for skill in sorted(trees)
            for is_text, digests in enumerate((self._views.contents().reachable(trees[skill]), texts[skill]))
            for digest in sorted(digests)
        ]
        database = self._database
        with database.write(durable=False), self._views.updating():
            if self._position() == after:  # Else another process was quicker.
                for statement in statements:
                    database.run(*statement)
                database.run_many("INSERT OR IGNORE INTO holders VALUES (?,?,?)", rows)
                database.run(
                    "REPLACE INTO holders_position (rowid, position) VALUES (1, ?)", (after + count,)
                )
        return True
