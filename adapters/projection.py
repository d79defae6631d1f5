"""A user's own projection, kept in an SQLite file of theirs together with its position."""

from __future__ import annotations

import os
import sqlite3
import time
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from typing import TYPE_CHECKING, Self

from skilltrail.domain.errors import UnreachableError

if TYPE_CHECKING:
    from skilltrail.repository import SkillRepository
    from skilltrail.types import Message, PathLike

_BATCH = 500
_POLL_SECONDS = 0.1
_CURSORS = "CREATE TABLE IF NOT EXISTS skilltrail_cursors (name TEXT PRIMARY KEY, cursor TEXT)"


class Projection:
    """A view of your own of the events. Subclass it with a `schema` and an `apply`.

    What `apply` writes to `db` is committed with the position, so each event counts exactly once, through
    crashes and with several processes. To start again, delete the file.
    """

    # Run on every open, so write it with IF NOT EXISTS.
    schema = ""
    pattern = "skill:*"

    def __init__(self, repository: SkillRepository, path: PathLike) -> None:
        self._repository = repository
        self._name = type(self).__qualname__
        self.db = sqlite3.connect(os.path.abspath(os.path.expanduser(path)), timeout=30, isolation_level=None)
        self.db.executescript(f"{_CURSORS}; {self.schema}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def apply(self, event: Message) -> None:
        """Takes in one event, without committing. If it raises, the event comes again next time."""
        raise NotImplementedError(f"{self._name} needs an apply method.")

    @property
    def cursor(self) -> str:
        """That of the last event that was taken in."""
        row = self.db.execute("SELECT cursor FROM skilltrail_cursors WHERE name = ?", [self._name]).fetchone()
        return row[0] if row else "0:0"

    def catch_up(self) -> int:
        """Applies the events that it has not seen, and returns their number."""
        applied = 0
        while True:
            with self.db:
                self.db.execute("BEGIN IMMEDIATE")
                events = list(islice(self._repository.follow(self.cursor).poll(), _BATCH))
                if not events:
                    return applied
                for event in events:
                    if fnmatchcase(event["type"], self.pattern):
                        self.apply(event)
                        applied += 1
                self.db.execute(
                    "REPLACE INTO skilltrail_cursors VALUES (?, ?)", (self._name, events[-1]["cursor"])
                )

    def run(self) -> None:
        """Keeps up, until interrupted. It waits out an outage of a shared store."""
        while True:
            with suppress(UnreachableError):
                self.catch_up()
            time.sleep(_POLL_SECONDS)
