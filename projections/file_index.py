"""The words of every text file of the active and archived skills, in every scope."""

import sqlite3
import threading
import weakref
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from skilltrail.domain.errors import ErasedError
from skilltrail.domain.scopes import SkillKey
from skilltrail.domain.text.display import readable_text
from skilltrail.domain.tree import is_document
from skilltrail.projections.search.terms import words
from skilltrail.projections.skills import SkillView
from skilltrail.projections.views import Views

# `words` has done the splitting, so the tokenizer only has to cut at spaces. No text is kept.
_SCHEMA = """
    CREATE VIRTUAL TABLE terms USING fts5 (text, content='', detail=none, columnsize=0, tokenize=ascii);
    CREATE TABLE blobs (id INTEGER PRIMARY KEY, digest TEXT UNIQUE);
    CREATE TABLE files (blob INTEGER, scope TEXT, name TEXT, archived INTEGER, support INTEGER, path TEXT);
    CREATE INDEX files_by_blob ON files (blob);
    CREATE INDEX files_by_skill ON files (name, scope);
"""
# With min(), SQLite takes the other columns from the row that has the minimum.
_MATCHING = """SELECT scope, name, path, archived, min(support) AS in_support
    FROM terms JOIN files ON blob = terms.rowid WHERE terms MATCH ?
    GROUP BY name, scope ORDER BY in_support, name, scope"""


class FileMatch(NamedTuple):
    """A skill, and a file of it that has the words."""

    key: SkillKey
    path: str
    is_archived: bool


class FileIndex:
    """An index that reads only what has changed since it was last asked. It is safe across threads.

    It is kept in memory, so that it leaves nothing on the disk for a purge to find.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._position = self._erased_at = 0
        weakref.finalize(self, self._database.close)

    def matching(self, views: Views, terms: Collection[str]) -> list[FileMatch]:
        """The skills with a file that has all of these `words`, by name. Those with them in SKILL.md lead."""
        with self._lock:
            self._follow(views)
            query = " ".join(f'"{term}"' for term in terms)
            rows = self._database.execute(_MATCHING, (query,)).fetchall() if terms else []
        return [
            FileMatch(SkillKey(scope, name), path, bool(archived)) for scope, name, path, archived, _ in rows
        ]

    def _follow(self, views: Views) -> None:
        position, erased_at = views.position(), views.erasures.last_position()
        with self._database as database:
            if is_outdated := erased_at != self._erased_at:
                database.execute("INSERT INTO terms (terms) VALUES ('delete-all')")
                database.execute("DELETE FROM blobs")
                database.execute("DELETE FROM files")
            for skill in views.skills.changed_since(0 if is_outdated else self._position):
                database.execute("DELETE FROM files WHERE scope = ? AND name = ?", skill.key)
                if skill.status in ("active", "archived"):
                    with suppress(ErasedError):
                        self._add(skill, views)
        self._position, self._erased_at = position, erased_at

    def _add(self, skill: SkillView, views: Views) -> None:
        for path, entry in views.contents().tree(skill.tree).items():
            if blob := self._blob(entry.digest, views):
                row = (blob, *skill.key, skill.status == "archived", not is_document(path), path)
                self._database.execute("INSERT INTO files VALUES (?,?,?,?,?,?)", row)

    def _blob(self, digest: str, views: Views) -> int | None:
        """The number under which a file's words are kept. None for one that was erased."""
        database = self._database
        if known := database.execute("SELECT id FROM blobs WHERE digest = ?", (digest,)).fetchone():
            return int(known[0])
        if (content := views.contents().find(digest)) is None:
            return None
        number = database.execute("INSERT INTO blobs (digest) VALUES (?)", (digest,)).lastrowid
        # Most of a text is repetition, which is quicker to drop than to stem.
        distinct = " ".join(set((readable_text(content) or "").split()))
        database.execute(
            "INSERT INTO terms (rowid, text) VALUES (?, ?)", (number, " ".join(set(words(distinct))))
        )
        return number
